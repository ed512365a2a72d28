"""Learning from games against itself, as AlphaZero does."""
