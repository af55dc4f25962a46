"""Read and write tables, and decide the types of their columns."""
