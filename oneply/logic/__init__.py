"""Tactics as logic rules: reading them, and finding the moves that they fit."""
