"""What every stage shares: encoding, values, PGN, engines, stored data and errors."""
