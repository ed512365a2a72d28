"""Driving UCI engines, and finding or installing Stockfish."""
