"""The Beam engine."""
