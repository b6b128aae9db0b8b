"""The records in a folder: `torch_compile_debug/` or any folder in it, or that of `TORCH_TRACE`.

run_2026_04_12-pid_77/torchdynamo/debug.log
run_2026_04_12-pid_77/torchinductor/model__0_forward_1.0/fx_graph_readable.py
run_2026_04_12-pid_77/torchinductor/model__0_backward_3.1/fx_graph_readable.py
"""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.records import PROVENANCE, Record, records
from irdump.plugin.source import Source

_GRAPH = "fx_graph_readable.py"
_FILES = {
    _GRAPH: "aot",
    "fx_graph_transformed.py": "post_grad",
    "ir_pre_fusion.txt": "pre_fusion",
    "ir_post_fusion.txt": "post_fusion",
    "output_code.py": "kernels",
    "inductor_provenance_tracking_node_mappings.json": PROVENANCE,
}
_DEPTHS = ("", "*_*.*/", "torchinductor/*/", "*/torchinductor/*/")
_MODEL = re.compile(r"(.*?[0-9]+)_(?:forward|backward|inference)_.*\.([0-9]{1,9})")
_SHAPE = re.compile(r': "(\w+\[[^\]]*\]|Sym)')


def in_folder(source: Source) -> Iterator[Record]:
    root = source.path or Path()
    for path in sorted(root.glob("dedicated_log_torch_trace*")):
        logged = records(source.sibling(path.name).unpacked(), path.name)
        yield from (record._replace(process=path.name) for record in logged)
    runs: dict[Path, list[Path]] = {}
    for depth in _DEPTHS:
        for path in sorted(root.glob(depth + _GRAPH)):
            model = path.parent.relative_to(root)
            runs.setdefault(model.parent.parent, []).append(model)
    for run, models in runs.items():
        label = f"{run.name}." if len(runs) > 1 else ""
        for record in _in_run(source, root, run, models):
            yield record._replace(frame=label + record.frame, process=str(run))


def _in_run(source: Source, root: Path, run: Path, models: list[Path]) -> Iterator[Record]:
    def opened(path: Path) -> Source:
        return source.sibling(str(path)).unpacked()

    log = run / "torchdynamo/debug.log"
    waiting = _by_graph(records(opened(log), str(log))) if (root / log).is_file() else []
    places = {model: _MODEL.fullmatch((root / model).resolve().name) for model in models}
    seen = set()
    numbers = {model: int(place[2]) if place else 0 for model, place in places.items()}
    for model in sorted(models, key=numbers.__getitem__):
        frame = place[1] if (place := places[model]) else model.name or "model"
        files = [
            Record(kind, Excerpt(cache(partial(opened, model / name)), file=str(model / name)))
            for name, kind in _FILES.items()
            if (root / model / name).is_file()
        ]
        # Dynamo's log names no frames. Its graphs come in order, and have the same inputs.
        if waiting and files and frame not in seen:
            shapes = _input_shapes(files[0])
            fitting = (group for group in waiting if _input_shapes(group[-1]) == shapes)
            if group := next(fitting, None):
                waiting.remove(group)
                files = group + files
        seen.add(frame)
        yield from (record._replace(frame=frame) for record in files)
    for number, group in enumerate(waiting):
        yield from (record._replace(frame=f"dynamo__{number}") for record in group)


def _by_graph(logged: list[Record]) -> list[list[Record]]:
    """Return each of Dynamo's graphs with the messages that led up to it."""
    groups: list[list[Record]] = []
    for record in logged:
        if not groups or groups[-1][-1].kind == "dynamo":
            groups.append([])
        groups[-1].append(record)
    return groups


def _input_shapes(record: Record) -> list[str]:
    text = record.excerpt.open().text
    start = text.find("def forward(", record.excerpt.start, record.excerpt.end)
    return _SHAPE.findall(text[start : text.find("):\n", start)]) if start >= 0 else [""]
