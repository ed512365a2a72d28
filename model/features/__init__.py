"""The shared form's fixed features. They are read off the tokens: no move is played, and nothing is learned."""
