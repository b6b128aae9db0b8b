"""The calls that join the layers: `load`, `dump`, `check`, detection and the registry."""
