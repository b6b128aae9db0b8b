"""Golden files of graphs, on top of pytest-regressions."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from irdump.analysis.compare.canonical import canonical
from irdump.analysis.compare.diff import diff
from irdump.analysis.compare.fields import ignored_names
from irdump.api.reading import load
from irdump.api.writing import dumps
from irdump.errors import ReadError
from irdump.model import Module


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
            if not result.equal:
                raise AssertionError(f"the graph differs from {kept}\n\n{result}\n{advice}")
            # Earlier releases gave a folded constant no digest.
            excused = sum(
                operand.digest is None and (operand.name or "").startswith("fuse(")
                for graph in expected.graphs
                for operand in graph.operands
            )
            lacking = result.weights_not_compared - excused
            if lacking > 0 and lacking > diff(module, module, ignore=ignored).weights_not_compared:
                raise AssertionError(f"{kept} lacks the digests of the weights.\n{advice}")

        self._files.check(
            dumps(canonical(module, ignore=ignored)),
            encoding="utf-8",
            newline="\n",
            basename=basename,
            fullpath=fullpath,
            check_fn=compare,
        )
