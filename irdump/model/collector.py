"""Keeps the garbage collector out of bulk work."""

import gc
from _thread import allocate_lock
from collections.abc import Iterator
from contextlib import contextmanager

_lock = allocate_lock()
_pauses: list[bool] = []
"""For each pause under way in any thread, whether the collector ran before the first of them."""


@contextmanager
def paused_collector() -> Iterator[None]:
    """A graph is millions of objects with no cycles, and scanning them triples the time."""
    with _lock:
        _pauses.append(_pauses[0] if _pauses else gc.isenabled())
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            if _pauses.pop() and not _pauses:
                gc.enable()
