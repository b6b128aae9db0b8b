"""ONNX's numbers for element types: `TensorProto.DataType` of `onnx/onnx.proto`, in onnx 1.24."""

from irdump.model import Value

_NAMES = """f32 u8 i8 u16 i16 i32 i64 string bool f16 f64 u32 u64 c64 c128 bf16 f8e4m3fn
    f8e4m3fnuz f8e5m2 f8e5m2fnuz u4 i4 f4e2m1 f8e8m0 u2 i2 f6e2m3 f6e3m2"""
DTYPES = dict(enumerate(_NAMES.split(), start=1))

DTYPE_ATTRIBUTES = frozenset(
    (
        "dtype",
        "output_datatype",
        "output_dtype",
        "output_type",
        "precision",
        "softmax_precision",
        "stash_type",
        "to",
    )
)
"""The integer attributes of the standard operators that name an element type."""


def dtype_of(number: int) -> str | None:
    """Return `f16` for 10, None for 0, and `type_99` for a type that is newer than the table."""
    return DTYPES.get(number, f"type_{number}") if number else None


def named_dtype(name: str, value: Value) -> Value:
    """Return `f16` for 10 if an attribute of that name holds an element type, or else the value."""
    return DTYPES.get(value, value) if name in DTYPE_ATTRIBUTES and type(value) is int else value
