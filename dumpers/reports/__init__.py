"""The output of `check`, `diff`, `summary` and `memory`."""
