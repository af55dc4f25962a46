"""What the TFX components share: artifact properties, and the bases of their drivers and executors."""
