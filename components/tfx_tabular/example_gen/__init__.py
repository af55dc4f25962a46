"""TabularExampleGen: tables in, a standard Examples artifact out."""
