"""Which pass did that? The timeline of a compiler's dumps, and the history of an operation."""
