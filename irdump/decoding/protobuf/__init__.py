"""Reads any protobuf format from a short schema, and leaves its large fields on the disk."""
