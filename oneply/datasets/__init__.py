"""Reading and writing labelled positions, games, puzzles and tables."""
