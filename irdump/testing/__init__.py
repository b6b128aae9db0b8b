"""The pytest plugin, and the golden files that it keeps."""
