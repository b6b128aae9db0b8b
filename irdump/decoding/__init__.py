"""Readers of protobuf, FlatBuffers, zip, JSON, grammars and weights, which know no format."""
