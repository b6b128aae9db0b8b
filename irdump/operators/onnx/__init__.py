"""The operators of ONNX and of onnxruntime's own domains.

The adapters import dtypes.py for every file, so the dialect itself loads only when asked for.
"""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "DIALECT":
        raise AttributeError(name)
    from irdump.operators.onnx.dialect import Onnx

    return Onnx
