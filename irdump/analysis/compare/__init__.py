"""Comparing graphs by structure: `diff`, and the canonical form."""
