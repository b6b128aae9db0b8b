"""PyTorch's tensors in memory, for the adapters that take live objects."""

import ctypes
from typing import Any

from irdump.decoding.weights import MAX_KEPT_ELEMENTS, set_contents
from irdump.model import Operand, dtype_name


def torch_dtype_name(dtype: object) -> str:
    """Return `f32` for `torch.float32`."""
    return dtype_name(str(dtype).removeprefix("torch."))


def set_live_contents(operand: Operand, tensor: Any, digests: bool) -> None:
    """Fill in a typed operand from a tensor, whose bytes are touched only where they are needed."""
    size = tensor.numel() * tensor.element_size()
    if not (digests or tensor.numel() <= MAX_KEPT_ELEMENTS) or not _has_plain_bytes(tensor):
        operand.size = size
        return
    # None of these copies a tensor that is already packed in main memory.
    packed = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    data = memoryview((ctypes.c_char * size).from_address(packed.data_ptr()) if size else b"")
    set_contents(operand, data, 0, size, digests)


def _has_plain_bytes(tensor: Any) -> bool:
    """Fake and meta tensors have no bytes, and sparse tensors and subclasses lay out their own."""
    is_dense = str(tensor.layout) == "torch.strided" and not tensor.is_quantized
    return is_dense and not tensor.is_meta and type(tensor.data).__name__ == "Tensor"
