"""Export a fitted plan as a TensorFlow graph. Only plain TensorFlow is needed."""
