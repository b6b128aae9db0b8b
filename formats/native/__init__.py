"""What the readers of irdump's own formats share. It is no adapter, and any may import it."""
