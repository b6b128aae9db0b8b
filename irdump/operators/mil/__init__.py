"""The arguments of MIL's operators. The adapter imports this file, and needs no meanings."""

from functools import cache


def argument_names(operator: str) -> tuple[str, ...]:
    """Return an operator's arguments in the order of its declaration, which inputs follow."""
    return operators().get(operator, ())


@cache
def operators() -> dict[str, tuple[str, ...]]:
    """Return the arguments of every operator."""
    from importlib.resources import files

    lines = files(__name__).joinpath("arguments.txt").read_text(encoding="ascii").splitlines()
    return {operator: tuple(arguments) for operator, *arguments in map(str.split, lines)}
