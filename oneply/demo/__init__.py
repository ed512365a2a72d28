"""The whole path in a few minutes."""
