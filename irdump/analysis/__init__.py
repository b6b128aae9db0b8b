"""Questions and rewrites on the model. Nothing here knows a source format."""
