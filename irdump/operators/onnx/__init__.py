"""The operators of ONNX and of onnxruntime's own domains.

The adapters import this and dtypes.py for every file, so the dialect loads only when asked for.
"""

from typing import Any

STANDARD_DOMAIN = "ai.onnx"

INFERENCE_ERROR = "inference_error"
"""The fault of an operation at which shape inference failed."""

UNIMPORTED = "unimported_domains"
"""The fault of a function that uses domains which it does not import itself."""


def __getattr__(name: str) -> Any:
    if name != "DIALECT":
        raise AttributeError(name)
    from irdump.operators.onnx.dialect import Onnx

    return Onnx
