"""PyTorch's element types as its files number them, and its tensors in memory."""

from typing import Any

from irdump.decoding.ties import Place
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, set_contents
from irdump.model import Operand, dtype_name

# Each type with its number in torch.export's schema and in c10's ScalarType, which ExecuTorch uses.
_SCALAR_TYPES = (
    ("u8", 1, 0),
    ("i8", 2, 1),
    ("i16", 3, 2),
    ("i32", 4, 3),
    ("i64", 5, 4),
    ("f16", 6, 5),
    ("f32", 7, 6),
    ("f64", 8, 7),
    ("c32", 9, 8),
    ("c64", 10, 9),
    ("c128", 11, 10),
    ("bool", 12, 11),
    ("i8", None, 12),
    ("u8", None, 13),
    ("i32", None, 14),
    ("bf16", 13, 15),
    ("quint4x2", None, 16),
    ("quint2x4", None, 17),
    ("bits16", None, 22),
    ("f8e5m2", 30, 23),
    ("f8e4m3fn", 29, 24),
    ("f8e5m2fnuz", 32, 25),
    ("f8e4m3fnuz", 31, 26),
    ("u16", 28, 27),
    ("u32", 34, 28),
    ("u64", 35, 29),
    ("f8e8m0", 33, 44),
)
EXPORT_DTYPES = {number: dtype for dtype, number, _ in _SCALAR_TYPES if number is not None}
RUNTIME_DTYPES = {number: dtype for dtype, _, number in _SCALAR_TYPES}
QUANTIZED_TYPES = (12, 13, 14)
"""The runtime's numbers for qint8, quint8 and qint32."""


def torch_dtype_name(dtype: object) -> str:
    """Return `f32` for `torch.float32`."""
    return dtype_name(str(dtype).removeprefix("torch."))


def set_live_contents(operand: Operand, tensor: Any, digests: bool) -> None:
    """Fill in a typed operand from a tensor, whose bytes are touched only where they are needed."""
    size = tensor.numel() * tensor.element_size()
    if not (digests or tensor.numel() <= MAX_KEPT_ELEMENTS) or not _has_plain_bytes(tensor):
        operand.size = size
        return
    import ctypes

    # None of these copies a tensor that is already packed in main memory.
    packed = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    data = memoryview((ctypes.c_char * size).from_address(packed.data_ptr()) if size else b"")
    set_contents(operand, data, 0, size, digests)


def live_place(tensor: Any) -> Place:
    """Return where the tensor lies in memory, which shows the weights that are tied."""
    if not (_has_plain_bytes(tensor) and tensor.numel()):
        return Place(id(tensor))
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    span = 1 + sum((size - 1) * stride for size, stride in axes)
    start, end = tensor.data_ptr(), tensor.data_ptr() + span * tensor.element_size()
    return Place(str(tensor.device), start, end, span > tensor.numel())


def _has_plain_bytes(tensor: Any) -> bool:
    """Return False for fake and meta tensors, and for those with a layout of their own."""
    is_dense = str(tensor.layout) == "torch.strided" and not tensor.is_quantized
    return is_dense and not tensor.is_meta and type(tensor.data).__name__ == "Tensor"
