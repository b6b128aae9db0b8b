"""One emitter for each output format."""
