"""Players, tree search and the UCI engine."""
