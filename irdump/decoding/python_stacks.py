"""The frames of a Python stack that an exporter recorded as text."""

import re
from functools import lru_cache

_TRACEBACK_FRAME = re.compile(r'^ *File "([^"\n]+)", line ([0-9]{1,9})\b', re.MULTILINE)
_TORCHSCRIPT_FRAME = re.compile(r"^(\S[^\n]{0,999}?\.py)\(([0-9]{1,9})\): ", re.MULTILINE)
# The framework's own files, and code that it generates, such as `<eval_with_key>.3`.
_FRAMEWORK = re.compile(r"(?:^|[/\\])(?:torch|executorch|jax)[/\\]|^<(?!stdin|string|ipython)")


@lru_cache(maxsize=1 << 12)
def location_and_stack(trace: str) -> tuple[str | None, tuple[str, ...]]:
    """Return an operation's `location` and `stack`, from a traceback or TorchScript's form of one.

    The first has lines like `File "model.py", line 7, in forward`, and the second has
    `model.py(7): forward` with the innermost frame first.
    """
    frames = _TRACEBACK_FRAME.findall(trace) or _TORCHSCRIPT_FRAME.findall(trace)[::-1]
    stack = tuple([f"{file}:{line}" for file, line in frames])
    location = next((frame for frame in reversed(stack) if not _FRAMEWORK.search(frame)), None)
    return location, () if stack == (location,) else stack
