"""Players and the UCI engine."""
