"""What each dialect's operators mean, behind one lookup, so that analyses name none.

A dialect is separate from a container: `.pt2` and `.pte` files share one. Each module below has a
`DIALECT`, and is imported only when a module of its format is asked about.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from irdump.model import Module

if TYPE_CHECKING:
    from irdump.operators.dialect import Dialect

_DIALECTS = {
    "atb": "atb",
    "chainerx": "chainerx",
    "circle": "tflite",
    "coreml": "mil",
    "executorch": "aten",
    "megengine": "megengine",
    "mlir": "mlir",
    "onert": "onert",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "openvino": "openvino",
    "pt2": "aten",
    "tensorrt": "tensorrt",
    "tflite": "tflite",
    "xla": "hlo",
}


def dialect_of(module: Module) -> "Dialect":
    """Return the facts about the module's operators. For an unlisted format, none is known."""
    # Adapters import parts of this package for every file, and need no dialect.
    from irdump.operators.dialect import Dialect

    name = _DIALECTS.get(module.format or "")
    kind: type[Dialect] = import_module(f"{__name__}.{name}").DIALECT if name else Dialect
    return kind(module)
