"""Golden files of graphs, on top of pytest-regressions."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from irdump.analysis.compare.canonical import canonical
from irdump.analysis.compare.diff import diff_of_readable
from irdump.analysis.compare.released import as_loaded_then, with_nothing_incidental
from irdump.api.reading import load
from irdump.api.writing import dumps
from irdump.errors import IrdumpWarning, ReadError
from irdump.model import Module
from irdump.structure.fields import folded_parts, ignored_names, without
from irdump.transforms.digests import absences

_REGENERATE = "If this is intended, run pytest with --force-regen."
_AT_RANDOM = 'If the test draws its weights at random, pass ignore=["weights"].'
# Ends a golden file that was written while weights could not be read, and keeps it from passing.
_INCOMPLETE = "// Some weights could not be read.\n"


class IrRegression:
    def __init__(self, file_regression: Any) -> None:
        self._files = file_regression

    def check(
        self,
        source: object,
        *,
        ignore: str | Iterable[str] | None = None,
        basename: str | None = None,
        fullpath: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        """Fail unless the graph equals the golden file, which the first run writes.

        `source` is a module, or anything that `load` takes, with `options`. `ignore` is as for
        `diff`. `basename` and `fullpath` name the file, as in pytest-regressions.
        """
        __tracebackhide__ = True
        ignored = ignored_names(ignore or ())
        digests = "weights" not in ignored
        module = source if isinstance(source, Module) else load(source, digests=digests, **options)
        current = canonical(module, ignore=ignored)
        unread = absences(module) if digests else []

        def compare(obtained: Path, golden: Path) -> None:
            __tracebackhide__ = True
            # pytest-regressions compares with a temporary copy.
            kept = fullpath or self._files.original_datadir / golden.name
            try:
                expected = load(golden, "text")
            except ReadError as error:
                message = f"the golden file is unreadable: {error}\n{_REGENERATE}"
                raise AssertionError(message) from None
            is_lacking = digests and _lacks_weights(expected, current)
            # Earlier releases left weights out by default, so their tests may draw them anew.
            is_bare = is_lacking and ignore is None and without(expected, {"weights"}) == expected
            _assert_equal(expected, module, ignored | {"weights"} if is_bare else ignored, kept)
            is_incomplete = golden.read_text("utf-8").endswith(_INCOMPLETE)
            if unread and (is_incomplete or _lacks_weights(current, expected)):
                raise AssertionError(f'{unread[0]}\nTo compare the rest, pass ignore=["weights"].')
            if not (is_lacking or unread):
                return
            lack = f"{kept} lacks the digests of the weights"
            if is_incomplete or (
                ignore is not None
                and _lacks_weights(expected, canonical(as_loaded_then(module), ignore=ignored))
            ):
                raise AssertionError(f"{lack}.\n{_REGENERATE}")
            _warn(f"{lack}, so they are not compared. --regen-all records them. {_AT_RANDOM}")

        self._files.check(
            dumps(current) + _INCOMPLETE * bool(unread),
            encoding="utf-8",
            newline="\n",
            basename=basename,
            fullpath=fullpath,
            check_fn=compare,
        )


def _assert_equal(golden: Module, module: Module, ignored: set[str], path: object) -> None:
    __tracebackhide__ = True
    result = diff_of_readable(golden, module, ignored)
    if result.equal or diff_of_readable(golden, with_nothing_incidental(module), ignored).equal:
        return
    advice = _REGENERATE
    if "weights" not in ignored and {"digest", "value"} & {each.field for each in result.changes}:
        advice += f"\n{_AT_RANDOM}"
    raise AssertionError(f"the graph differs from {path}\n\n{result}\n{advice}")


def _warn(message: str) -> None:
    """Warn, though never as an error, since the golden files of earlier releases must pass."""
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.warn(message, IrdumpWarning, stacklevel=1)


def _lacks_weights(golden: Module, current: Module) -> bool:
    """Return whether the golden file leaves out weights that the current one would record."""
    (stored, bare), (stored_now, bare_now) = _weight_counts(golden), _weight_counts(current)
    return stored < stored_now or bare > bare_now


def _weight_counts(module: Module) -> tuple[int, int]:
    """Return how many stored constants have contents, and how many folded ones omit weights."""
    stored = bare = 0
    for graph in module.graphs:
        for operand in graph.operands:
            if parts := folded_parts(operand.digest):
                bare += "weights" not in parts
            else:
                stored += operand.digest is not None or operand.value is not None
    return stored, bare
