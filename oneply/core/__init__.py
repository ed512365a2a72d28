"""Errors, progress and settings, which every other folder uses."""
