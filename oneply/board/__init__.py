"""Chess as oneply sees it: tokens, values, FEN, PGN and exact endgames."""
