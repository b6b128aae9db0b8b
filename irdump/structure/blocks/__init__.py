"""The blocks of a graph, which outlines and pictures show and `--scope` selects."""
