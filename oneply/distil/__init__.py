"""Improving a model in rounds: choose positions, label them, train, and score."""
