"""One page to explore a module, or a diff, in a browser.

Python computes every fact and lays out every block. The scripts in assets/ only show them.
Every `-o` imports this file, so the rest is imported when a page is written.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter

if TYPE_CHECKING:
    from irdump.analysis.compare.diff import Diff
    from irdump.analysis.numbers.divergence import RunDiff


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    from irdump.dumpers.html import document, explorer

    title = options.title or (module.main.name if module.graphs else "irdump")
    yield document.page(title, explorer.facts(module, title, options.findings))


def diff_page(
    result: "Diff", titles: tuple[str, str] = ("A", "B"), numbers: "RunDiff | None" = None
) -> Iterator[str]:
    """Yield the page of a diff, with the `numbers` of two runs. The titles name its sides."""
    from irdump.dumpers.html import comparison, document

    sides = comparison.sides_of(result)
    facts = comparison.facts(result, sides, titles)
    if numbers:
        from irdump.dumpers.html.errors import add_errors

        add_errors(facts, sides, numbers)
    yield document.page(" → ".join(titles), facts)


def notebook_frame(module: Module, options: DumpOptions) -> str:
    """Return the page in a frame that keeps its scripts and styles apart from the notebook's."""
    from html import escape

    return (
        '<iframe title="irdump" sandbox="allow-scripts" style="width: 100%; height: 640px;'
        f' border: 1px solid #8884" srcdoc="{escape("".join(write(module, options)))}"></iframe>'
    )


EMITTER = Emitter(
    "a page to explore in a browser",
    write,
    (".html", ".htm"),
    wants_findings=True,
    wants_shapes=True,
)
