"""A model as a tree of blocks, from its scopes or from its structure alone."""
