"""ONNX files: writing one from a model, and playing with one without JAX."""
