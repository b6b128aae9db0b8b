"""One adapter for each input format, and the low-level readers that several share."""
