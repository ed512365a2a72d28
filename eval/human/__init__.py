"""How well players and models foresee the moves that people make."""
