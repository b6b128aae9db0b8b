"""The operators of ONNX and of onnxruntime's own domains.

The adapters import this and dtypes.py for every file, so the dialect is in a file of its own.
"""

STANDARD_DOMAIN = "ai.onnx"

UNIMPORTED = "unimported_domains"
"""The fault of a function that uses domains which it does not import itself."""
