"""`generate --positions N`: choosing the positions to label, from the input, a student's games and endgames."""
