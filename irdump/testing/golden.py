"""Golden files of graphs, on top of pytest-regressions."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from irdump.analysis.compare.canonical import canonical
from irdump.analysis.compare.diff import diff
from irdump.analysis.compare.released import with_former_digests, with_nothing_incidental
from irdump.api.reading import load
from irdump.api.writing import dumps
from irdump.errors import ReadError
from irdump.model import Module
from irdump.structure.fields import folded_parts, ignored_names


class IrRegression:
    def __init__(self, file_regression: Any) -> None:
        self._files = file_regression

    def check(
        self,
        source: object,
        *,
        ignore: str | Iterable[str] = ("weights",),
        basename: str | None = None,
        fullpath: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        """Fail unless the graph equals the golden file, which the first run writes.

        `source` is a module, or anything that `load` takes, with `options`. `ignore` is as for
        `diff`. It replaces the default, which leaves weights out because tests often draw them at
        random. `basename` and `fullpath` name the file, as in pytest-regressions.
        """
        __tracebackhide__ = True
        ignored = ignored_names(ignore)
        digests = "weights" not in ignored
        module = source if isinstance(source, Module) else load(source, digests=digests, **options)
        current = canonical(module, ignore=ignored)

        def compare(obtained: Path, golden: Path) -> None:
            __tracebackhide__ = True
            # pytest-regressions compares with a temporary copy.
            kept = fullpath or self._files.original_datadir / golden.name
            advice = "If this is intended, run pytest with --force-regen."
            try:
                expected = load(golden, "text")
            except ReadError as error:
                raise AssertionError(f"the golden file is unreadable: {error}\n{advice}") from None
            result = diff(expected, module, ignore=ignored)
            if not (
                result.equal
                or diff(expected, with_nothing_incidental(module), ignore=ignored).equal
            ):
                raise AssertionError(f"the graph differs from {kept}\n\n{result}\n{advice}")
            is_lacking = digests and _lacks_weights(expected, current)
            if is_lacking and _lacks_weights(expected, with_former_digests(current)):
                raise AssertionError(f"{kept} lacks the digests of the weights.\n{advice}")

        self._files.check(
            dumps(current),
            encoding="utf-8",
            newline="\n",
            basename=basename,
            fullpath=fullpath,
            check_fn=compare,
        )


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
