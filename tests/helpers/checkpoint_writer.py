"""Writes safetensors files, sound or not."""

import json

import numpy as np

_NAMES = {"f": "F", "i": "I", "u": "U"}


def with_header(header, content=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + content


def safetensors(tensors):
    """Each tensor is an array, or a dtype, a shape and bytes."""
    header, content = {}, b""
    for name, tensor in tensors.items():
        if isinstance(tensor, np.ndarray):
            dtype = f"{_NAMES[tensor.dtype.kind]}{8 * tensor.itemsize}"
            tensor = dtype, tensor.shape, tensor.tobytes()
        offsets = [len(content), len(content) + len(tensor[2])]
        header[name] = {"dtype": tensor[0], "shape": tensor[1], "data_offsets": offsets}
        content += tensor[2]
    return with_header(header, content)
