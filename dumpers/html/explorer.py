"""The facts of the page for one module."""

from collections.abc import Sequence
from dataclasses import replace

from irdump.dumpers.html.charts import charts
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.layouts import LAYOUT_SECONDS, Layouts
from irdump.dumpers.html.ranges import weight_ranges
from irdump.dumpers.html.records import Records
from irdump.dumpers.html.scenes import Scenes
from irdump.dumpers.pictures.numbering import Numbering
from irdump.model import Graph, Module
from irdump.model.paths import ShortPaths
from irdump.notation.literals import printable
from irdump.plugin.interfaces import Finding
from irdump.structure.blocks.trees import block_trees


def facts(
    module: Module, title: str, findings: Sequence[Finding], seconds: float = LAYOUT_SECONDS
) -> Facts:
    """Return all that the page shows. Graphviz gets that many seconds."""
    paths = ShortPaths(module)
    module = paths.module(module) if module.graphs else replace(module, graphs=[Graph()])
    numbering = Numbering(module, block_trees(module))
    ranges = weight_ranges(numbering.costs.dialect)
    records = Records(numbering, ranges or {})
    layouts = _add_scenes(numbering, records)
    model = records.facts(title) | layouts.facts(seconds)
    if ranges is None:
        model["remarks"] = [("weight ranges", "left out, for their number; see irdump weights")]
    model["charts"] = charts(numbering)
    errors_first = sorted(findings, key=lambda finding: finding.severity != "error")
    model["findings"] = [_finding(finding, numbering, paths) for finding in errors_first]
    return {"models": [model]}


def _add_scenes(numbering: Numbering, records: Records) -> Layouts:
    """Give each closed part its picture. Those that the reader meets first are laid out first."""
    faces = list(records.faces)
    pictures = []
    for name, numbered in numbering.graphs.items():
        for scene, picture, sketch in Scenes(numbered, records, faces).pictures():
            records.parts[numbered.parts[scene.part]]["scene"] = picture
            pictures.append((scene.depth + 2 * (name in numbering.callers), picture, sketch))
    layouts = Layouts()
    for _, picture, sketch in sorted(pictures, key=lambda entry: entry[0]):
        picture["layout"] = layouts.add(sketch)
    return layouts


def _finding(finding: Finding, numbering: Numbering, paths: ShortPaths) -> Facts:
    numbered = numbering.graphs.get(finding.graph)
    return {
        "rule": printable(finding.rule),
        "severity": printable(finding.severity),
        "message": printable(paths.text(finding.message)),
        "target": numbered.target(finding.operation, finding.operand) if numbered else "b0",
    }
