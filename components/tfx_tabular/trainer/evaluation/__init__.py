"""What runs on Beam workers for the release gate. It imports no TFX."""
