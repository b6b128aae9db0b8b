"""The commands. Each is a thin layer over a library call."""
