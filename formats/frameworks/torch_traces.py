"""The stack traces that PyTorch keeps for each node, which its exporters pass on."""

import re
from collections.abc import Iterable
from functools import lru_cache

Origin = tuple[str | None, tuple[str, ...]]
"""An operation's `location` and `stack`."""

_FRAME = re.compile(r'^ *File "([^"\n]*)", line ([0-9]+)', re.MULTILINE)
_TORCHSCRIPT_FRAME = re.compile(r"^(\S[^\n]{0,999}?\.py)\(([0-9]+)\): ", re.MULTILINE)
# A folder called `torch` may be the user's too, so it takes one of torch's own names after it.
# Hugging Face's `kernels` wraps functions, and its wrapper is then the last frame that torch keeps.
_TORCH_FILE = re.compile(
    r"(?:^|-packages[/\\])(?:torch|executorch[/\\]exir|kernels[/\\]_internals)[/\\]|^<eval_with_key>"
    r"|[/\\]torch[/\\](?:(?:_\w+|amp|ao|autograd|export|fx|nn|onnx)[/\\]|(?:_\w+|functional)\.py)"
)


def origin_of_frames(frames: Iterable[str]) -> Origin:
    """Return the innermost `file:line` that is not torch's, and all of them if there are more."""
    stack = tuple(frames)
    location = next((frame for frame in reversed(stack) if not _TORCH_FILE.search(frame)), None)
    return location, () if stack == (location,) else stack


@lru_cache(maxsize=1 << 12)
def origin_of_trace(trace: str) -> Origin:
    """Return the origin in a traceback as Python prints it: `File "net.py", line 7, in forward`.

    TorchScript writes `net.py(7): forward`, with the innermost frame first.
    """
    frames = _FRAME.findall(trace) or _TORCHSCRIPT_FRAME.findall(trace)[::-1]
    return origin_of_frames(f"{file}:{line}" for file, line in frames)
