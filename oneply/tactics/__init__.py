"""Tactics as logic rules: running them, scoring them and learning them."""
