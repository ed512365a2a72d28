"""Puzzles, metrics, tournaments, ratings and analysis."""
