"""Each takes a module and returns an answer. Nothing here knows a source format."""
