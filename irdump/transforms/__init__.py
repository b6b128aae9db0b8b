"""Each takes a module and returns a new one, which shares the records that stay the same."""
