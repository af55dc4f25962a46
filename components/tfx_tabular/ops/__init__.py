"""The steps of a plan, one module a family. Each step has its Arrow and its TensorFlow side next to each other."""
