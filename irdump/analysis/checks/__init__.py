"""The rules of `check` that hold for every format."""
