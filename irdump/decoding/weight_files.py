"""The files beside a model that hold its weights."""

from functools import lru_cache

from irdump.errors import MissingFileError
from irdump.model import Operand, add_fault
from irdump.model.contents import Absent
from irdump.notation.literals import quote
from irdump.plugin.source import Source


class WeightFiles:
    """Opens them in the model's folder alone. A fault gives a warning, and is kept for `check`."""

    def __init__(self, source: Source, loss: str = "the graph is read without it") -> None:
        """`loss` tells what follows where a file is missing."""
        self.source, self._loss = source, loss
        # A model may have a file for each tensor, and each one that is kept stays open.
        self._opened = lru_cache(maxsize=8)(self._open)

    def file(self, location: str, weight: Operand) -> Source | None:
        """Return a weight's file by its relative path, or else record the reason in its faults."""
        opened = self._opened(location)
        if isinstance(opened, Source):
            return opened
        self._set_absent(weight, location, opened)
        if self.source.path is not None:
            add_fault(weight, "weight_file", opened)
        return None

    def note_shortage(self, location: str, held: int, weight: Operand) -> None:
        """Say that the file has only that many of a weight's bytes."""
        add_fault(weight, "stored_bytes", max(held, 0))
        problem = "does not hold all the bytes that the model places in it"
        self._set_absent(weight, location, problem)
        self._warn(location, problem)

    def _set_absent(self, weight: Operand, location: str, problem: str) -> None:
        weight.contents = Absent(f"{self.source.name}: the weight file {quote(location)} {problem}")

    def _open(self, location: str) -> Source | str:
        try:
            return self.source.sibling(location)
        except MissingFileError as error:
            # A stream has no folder, which matters only where the bytes are wanted.
            if self.source.path is not None or self.source.digests:
                ending = f"; {self._loss}" * (error.cause == "is missing")
                self._warn(location, error.cause + ending)
            return error.cause

    def _warn(self, location: str, problem: str) -> None:
        self.source.warn_once(problem, f"the weight file {quote(location)} {problem}")
