"""Further labels from the student itself, made on the device while it trains."""
