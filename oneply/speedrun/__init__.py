"""From games and puzzles to a rated model in a given time, on a machine that may have no network."""
