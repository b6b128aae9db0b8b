"""What several adapters know of one framework. It is no adapter, and any may import it."""
