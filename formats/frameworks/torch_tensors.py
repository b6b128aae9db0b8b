"""PyTorch's element types as its files number them, and its tensors in memory."""

from collections.abc import Iterator
from typing import Any

from irdump.decoding.ties import Place
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, set_contents, set_value
from irdump.errors import ReadError
from irdump.model import Contents, Operand, dtype_name
from irdump.model.contents import CHUNK
from irdump.plugin.source import Source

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


class LiveTensor(Contents):
    """The elements of a tensor in memory, which it keeps alive and does not copy."""

    __slots__ = ("state", "tensor")

    def __init__(self, dtype: str | None, tensor: Any) -> None:
        super().__init__(dtype, tensor.numel())
        self.tensor = tensor.detach()
        self.state = self._state()

    def _state(self) -> int:
        """Return torch's count of the writes in place. It keeps none in inference mode."""
        return 0 if self.tensor.is_inference() else int(self.tensor._version)

    def stored(self) -> Iterator[bytes]:
        import ctypes

        if self._state() != self.state:
            raise ReadError("a tensor has changed since it was loaded; load with digests=True")
        # None of these copies a tensor that is already packed in main memory.
        packed = self.tensor.cpu().resolve_conj().resolve_neg().contiguous()
        size = packed.numel() * packed.element_size()
        for offset in range(0, size, CHUNK):
            yield ctypes.string_at(packed.data_ptr() + offset, min(CHUNK, size - offset))


def set_live_contents(operand: Operand, source: Source, tensor: Any) -> None:
    """Fill in a typed operand from a tensor, whose bytes are touched only where they are needed."""
    operand.size = tensor.numel() * tensor.element_size()
    if not _has_plain_bytes(tensor):
        return
    contents = LiveTensor(operand.dtype, tensor)
    is_small = tensor.numel() <= MAX_KEPT_ELEMENTS
    if not (is_small and set_value(operand, source, b"".join(contents.stored()))):
        set_contents(operand, source, contents)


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
