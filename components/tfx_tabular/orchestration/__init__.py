"""Whole pipelines: the builder, the release gate, and what ML Metadata knows of a run."""
