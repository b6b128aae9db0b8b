"""An operation's arguments by the names in its schema, whichever container they came in.

A `.pt2` file names its literals and a `.pte` file numbers them. Both list the tensors in order,
and so does a Core ML program.
"""

from collections.abc import Callable

from irdump.model import Ref, Value
from irdump.operators.calls import Call, Input, Integer, Integers, Scalar, integers
from irdump.operators.meanings import Meaning


class Arguments:
    """Each accessor returns the default for an argument that is left out or None."""

    def __init__(self, call: Call, names: list[str]) -> None:
        self.call = call
        attrs = call.operation.attrs
        referred = {
            part.target
            for value in attrs.values()
            for part in (value if isinstance(value, list) else [value])
            if isinstance(part, Ref)
        }
        self.unnamed = [at for at in range(len(call.operation.inputs)) if at not in referred]
        """The positions of the inputs that no attribute refers to."""
        self.values: dict[str, Value] = {}
        waiting = self.unnamed[::-1]
        for position, name in enumerate(names):
            key = name.rstrip("*") if name.rstrip("*") in attrs else f"arg{position}"
            if key in attrs:
                self.values[name] = call.peek(key)
            elif name.endswith("*"):
                # A list of tensors takes all the inputs, but for those that follow it.
                count = max(len(waiting) - (names[position + 1 :][:1] == ["values"]), 0)
                self.values[name] = [Ref(waiting.pop()) for _ in range(count)]
            elif waiting and call.operation.inputs[at := waiting.pop()] is not None:
                self.values[name] = Ref(at)

    def tensor(self, name: str) -> int | None:
        """Return the position of that input, or None."""
        return _position(self.values.get(name))

    def tensors(self, name: str) -> tuple[int | None, ...]:
        """Return the positions of a list of inputs, with None for each gap in it."""
        value = self.values.get(f"{name}*", self.call.peek(name))
        return tuple(map(_position, value)) if isinstance(value, list) else ()

    def scalar(self, name: str, default: Scalar = None) -> Scalar:
        value = self.values.get(name)
        if (position := _position(value)) is not None:
            return Input(position)
        return default if value is None else value if isinstance(value, int | float) else None

    def number(self, name: str, default: float | None = None) -> float | None:
        value = self.scalar(name, default)
        return None if isinstance(value, Input) else value

    def integer(self, name: str, default: Integer = None) -> Integer:
        value = self.scalar(name, default)
        return None if isinstance(value, float) else value

    def axis(self, name: str = "dim", default: int | None = None) -> int | None:
        value = self.integer(name, default)
        return None if isinstance(value, Input) else value

    def integers(self, name: str, default: Integers = None) -> Integers:
        """Return a list, or one number as a list. Its entries may be inputs."""
        value = self.values.get(name)
        if value is None:
            return default
        entries: list[int | Input] = []
        for entry in value if isinstance(value, list) else [value]:
            if (position := _position(entry)) is not None:
                entries.append(Input(position))
            elif type(entry) is int:
                entries.append(entry)
            else:
                return None
        return tuple(entries)

    def spatial(self, name: str, rank: int) -> tuple[int, ...] | None:
        """Return a number for each of that many axes, of which one may stand for all."""
        value = self.values.get(name)
        numbers = () if value is None else integers(value)
        return numbers * rank if numbers and len(numbers) == 1 else numbers

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.values.get(name)
        return default if value is None else bool(value)

    def word(self, name: str, default: str | None = None) -> str | None:
        value = self.values.get(name)
        return value if isinstance(value, str) else default


def takes(names: str, read: Callable[[Arguments], Meaning]) -> Callable[[Call], Meaning]:
    """Return the rule for an operator whose schema begins with those arguments.

    A name that ends in `*` is a list of tensors. One that `read` does not ask for must change no
    number, since all of them count as looked at.
    """
    listed = names.split()
    return lambda call: read(Arguments(call, listed))


def _position(value: Value) -> int | None:
    return value.target if isinstance(value, Ref) and type(value.target) is int else None
