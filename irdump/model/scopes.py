"""Scopes: the path of modules in the source that an operation came from."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

Scope = tuple[str, ...]

# A dot parts two modules, except that an index stays with its list: `layers.3`.
_DOT = re.compile(r"\.(?![0-9]+(?:\.|$))")
_NUMBER = re.compile(r"([0-9]{1,18})")


@lru_cache(maxsize=1 << 16)
def module_path(dotted: str) -> Scope:
    """Return `("model", "layers.3", "mlp")` for PyTorch's `model.layers.3.mlp`."""
    return tuple(filter(None, _DOT.split(dotted)))


def scope_of_name(name: str | None) -> Scope:
    """Return `("encoder", "layer.0")` for `/encoder/layer.0/MatMul`: all but the last part."""
    return _slashed(name.rpartition("/")[0]) if name and "/" in name else ()


@lru_cache(maxsize=1 << 16)
def _slashed(path: str) -> Scope:
    return tuple(filter(None, path.split("/")))


def shared_scope(scopes: Iterable[Scope]) -> Scope:
    """Return the innermost scope that holds all of these."""
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False))
    return tuple(names[0] for names in levels)


def scope_text(scope: Scope) -> str:
    """Return `encoder/layer.0`, as reports write a scope."""
    return "/".join(scope)


def folded_names(names: Iterable[str]) -> list[str]:
    """Return the names with those that differ in one number told as one: `layer.{0..3,5}/mlp`."""
    families: dict[tuple[str, ...], list[list[str]]] = {}
    for name in dict.fromkeys(names):
        parts = _NUMBER.split(name)
        families.setdefault(tuple(parts[::2]), []).append(parts)
    folded = []
    for members in families.values():
        counts = [len(set(column)) for column in zip(*members, strict=True)]
        varying = counts.index(max(counts))
        numbers: dict[tuple[str, str], list[str]] = {}
        for parts in members:
            around = "".join(parts[:varying]), "".join(parts[varying + 1 :])
            numbers.setdefault(around, []).append(parts[varying])
        folded += [f"{head}{_ranges(run)}{tail}" for (head, tail), run in numbers.items()]
    return folded


def _ranges(numbers: list[str]) -> str:
    """Return `{0..3,5}`, or a single number as it is."""
    if len(numbers) == 1:
        return numbers[0]
    runs: list[list[str]] = []
    for number in sorted(numbers, key=int):
        if runs and int(number) == int(runs[-1][-1]) + 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return f"{{{','.join('..'.join(run) for run in runs)}}}"
