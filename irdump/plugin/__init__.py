"""What an adapter or emitter is, and what it is given."""
