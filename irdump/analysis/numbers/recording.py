"""The arrays of one run, tied to the operands of the model that ran."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from irdump.analysis.numbers.real import Array, RealWeight, decoded, widened
from irdump.decoding.arrays import numbers
from irdump.decoding.weights import MAX_KEPT_ELEMENTS
from irdump.errors import EncodingError, UsageError
from irdump.model import Graph, Module, Operand, Operation, Shape, element_count
from irdump.model.contents import digest_of
from irdump.model.dtypes import code_bits, is_float
from irdump.model.index import CONSTANT_ROLES
from irdump.notation.literals import format_type, quote
from irdump.operators import dialect_of
from irdump.operators.codings import codings
from irdump.transforms.digests import with_digests

_STAMP = b"irdump model "


def array_names(graph: Graph) -> dict[int, str]:
    """Return the name of each operand's array: its own, or `%7` where that would not tell it."""
    uses = Counter(operand.name for operand in graph.operands)

    def name_of(operand: Operand) -> str:
        name = operand.name or ""
        is_usable = uses[name] == 1 and name.isprintable() and name[:1] != "%" and len(name) < 9999
        return name if name and is_usable else f"%{operand.id}"

    return {operand.id: name_of(operand) for operand in graph.operands}


def keys_in(graph: Graph, keys: Mapping[str, object]) -> dict[int, str]:
    """Return the key of each operand that has one, by its id.

    A file's name cannot hold every character, so all but letters and digits count as alike.
    """
    names = array_names(graph)
    known = {
        number: key for number in names for key in (f"%{number}", names[number]) if key in keys
    }
    taken = set(known.values())
    spare: dict[str, list[str]] = {}
    for key in keys:
        if key not in taken:
            spare.setdefault(_plain(key), []).append(key)
    rest = {number: _plain(names[number]) for number in names if spare and number not in known}
    uses = Counter(rest.values())
    for number, plain in rest.items():
        if uses[plain] == len(spare.get(plain, ())) == 1 and names[number][0] != "%":
            known[number] = spare[plain][0]
    return known


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_")


def fits(shape: Shape | None, sizes: tuple[int, ...]) -> bool:
    """Return whether an operand of that shape can have those sizes."""
    if shape is None:
        return True
    pairs = zip(shape, sizes, strict=False)
    return len(shape) == len(sizes) and all(type(one) is not int or one == n for one, n in pairs)


def stamp_of(module: Module) -> bytes:
    """Return a hash of the main graph's operations and, if they are at hand, one of its weights."""
    graph = with_digests(replace(module, graphs=[module.main])).main
    steps = [
        (step.type, step.inputs, step.outputs, _plain_attrs(step)) for step in graph.operations
    ]
    stored = [operand for operand in graph.operands if operand.role in CONSTANT_ROLES]
    large = [each for each in stored if (element_count(each.shape) or 0) > MAX_KEPT_ELEMENTS]
    small = [each.value for each in stored if each.value is not None and not each.external]
    digests = [operand.digest for operand in large]
    parts: list[object] = [(steps, small, [each.dtype for each in stored])]
    parts += [] if None in digests else [digests]
    return _STAMP + " ".join(digest_of([ascii(part).encode()]) for part in parts).encode()


def _plain_attrs(step: Operation) -> list[str]:
    return sorted(
        repr(item) for item in step.attrs.items() if isinstance(item[1], int | float | str)
    )


class Recording:
    """Gives the real numbers of any operand of the main graph, recorded or stored."""

    def __init__(self, module: Module, arrays: Mapping[str, Array]) -> None:
        self.module, self.graph, self.arrays = module, module.main, arrays
        self.keys = keys_in(self.graph, arrays)
        self.dialect = dialect_of(module)
        self.codings = codings(self.graph, self.dialect)
        self.dtypes = self.dialect.dtypes(self.graph)

    def verify(self, name: str, stamp: bytes) -> None:
        """Raise `UsageError` if the arrays, which are in the file of that name, are another's."""
        if problem := self._misfit(stamp):
            raise UsageError(f"{name}: is from another model: {problem}")

    def _misfit(self, stamp: bytes) -> str | None:
        taken = set(self.keys.values())
        strangers = [key for key in self.arrays if key not in taken]
        if len(strangers) > len(taken):
            counts = f"{len(strangers):,} of its {len(self.arrays):,} arrays"
            return f"no operand is named for {counts}, such as {quote(strangers[0])}"
        if stamp.startswith(_STAMP):
            hashes = (each.removeprefix(_STAMP).split() for each in (stamp, stamp_of(self.module)))
            parts = zip(("operations or constants", "weights"), *hashes, strict=False)
            return next((f"that had other {what}" for what, old, new in parts if old != new), None)
        for operand in self.graph.operands:
            if operand.id in self.keys and not fits(operand.shape, self.held(operand).shape):
                given = format_type(None, self.held(operand).shape)
                stated = format_type(None, operand.shape)
                return f"{quote(self.keys[operand.id])} is {given}, and not {stated}"
        return None

    def operand(self, operand_id: int) -> Operand:
        return self.graph.operand(operand_id) or Operand(operand_id)

    def held(self, operand: Operand) -> Array:
        """Return the elements as the runtime or the file has them, or raise `IrdumpError`."""
        if operand.id not in self.keys:
            return numbers(operand)
        array = np.asarray(self.arrays[self.keys[operand.id]])
        # A device's dump is often flat, and a scalar often has an axis.
        if array.ndim == 1 and array.size == element_count(operand.shape):
            return array.reshape([size for size in operand.shape or () if type(size) is int])
        return array

    def real(self, operand_id: int | None) -> Array | None:
        """Return the real numbers, or None where they are not at hand."""
        operand = None if operand_id is None else self.graph.operand(operand_id)
        if operand is None:
            return None
        coding = self.codings.get(operand.id)
        try:
            if operand.id not in self.keys:
                return RealWeight(operand, coding).array()
            array = widened(self.held(operand))
            # A device may give an integer tensor's real numbers in place of its codes.
            is_coded = array.dtype.kind in "iu" or is_float(self.dtypes.get(operand.id))
            return decoded(array, coding, self.held) if coding and is_coded else array
        except (EncodingError, UsageError):
            return None

    def limits(self, operand_id: int | None) -> tuple[float, float] | None:
        """Return the least and greatest numbers that an operand with one scale can stand for."""
        coding, dtype = self.codings.get(operand_id), self.dtypes.get(operand_id) or ""
        bits = code_bits(dtype)
        if not (coding and coding.is_per_tensor and bits and bits <= 16) or is_float(dtype):
            return None
        least = 0 if "u" in dtype else -(1 << (bits - 1))
        try:
            low, high = decoded(np.array([least, least + (1 << bits) - 1]), coding, self.held)
        except (EncodingError, UsageError):
            return None
        return (float(low), float(high)) if low < high < np.inf else None
