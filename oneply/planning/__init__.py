"""What a run will cost, before there is any data or any device."""
