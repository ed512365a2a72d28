"""The input pipeline, the losses and the training loop."""
