"""TabularTransform: Examples in, a standard TransformGraph and transformed Examples out."""
