"""The files of `--xla_dump_to=FOLDER --xla_dump_hlo_pass_re=.*`, in the order of the passes.

    module_0000.jit_f.before_optimizations.txt
    module_0000.jit_f.0012.PIPELINE.after_PASS.before_NEXT.txt
    module_0000.jit_f.0046.PASS.after_STEP.txt
    module_0000.jit_f.cpu_after_optimizations.txt

XLA writes one where a pipeline starts, and after each pass that reports a change.
"""

import re
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

from irdump.plugin.dumps import Dump
from irdump.plugin.source import Source

_FILE = re.compile(
    r"(?P<module>(?:[0-9]+\.)?module_[0-9]+.*?)\.(?:"
    r"(?P<number>[0-9]{4,9})\.(?P<pipeline>.+?)\.after_(?P<after>.+?)(?:\.before_(?P<before>.+))?"
    r"|(?P<end>before_optimizations|(?:sm_[0-9.]+\w*|[^.]*)after_optimizations))"
    r"\.(?:txt|hlo)(?:\.gz)?"
)
_START = "pipeline-start"


class _File(NamedTuple):
    module: str
    stage: int
    """0 before the passes, 1 among them, and 2 after them."""
    number: int
    name: str
    parts: dict[str, str]


def in_folder(source: Source) -> list[Dump] | None:
    """Return the dumps of every module in a folder, or that of one such file."""
    if source.path is None:
        return None
    if not source.is_folder and not _parsed(source.path.name):
        return None
    # A single file still needs its neighbours, which tell what ran its pipeline.
    folder = source.path if source.is_folder else source.path.parent
    files = sorted(filter(None, (_parsed(path.name) for path in folder.iterdir())))
    dumps = []
    for _, group in groupby(files, key=lambda file: file.module):
        of_module = list(group)
        dumps += [
            _dump(source, of_module, position)
            for position, file in enumerate(of_module)
            if source.is_folder or file.name == source.path.name
        ]
    return dumps or None


@lru_cache(maxsize=1 << 16)
def _parsed(name: str) -> _File | None:
    if not (match := _FILE.fullmatch(name)):
        return None
    stage = 1 if match["number"] else 0 if match["end"].startswith("before") else 2
    return _File(match["module"], stage, int(match["number"] or 0), name, match.groupdict(""))


def _dump(source: Source, files: list[_File], position: int) -> Dump:
    file = files[position]
    parts = file.parts
    is_step = parts["number"] and not parts["before"]
    return Dump(
        parts["end"] or parts["pipeline" if is_step else "after"],
        partial(_opened, source, file.name),
        label=parts["number"] or "-",
        file=str(source.path / file.name if source.path and source.is_folder else source.path),
        module=file.module,
        rank=(file.stage, file.number),
        step=parts["after"] if is_step else None,
        changed_by=_enclosing_pass(files, position) if parts["after"] == _START else None,
    )


def _opened(source: Source, name: str) -> Source:
    """Return the file without its path, so that no memory plan is read in with the last one."""
    file = source.sibling(name).unpacked() if source.is_folder else source
    return Source(file.data, file.name, digests=file.digests)


def _enclosing_pass(files: list[_File], position: int) -> str:
    """Return the pass that started this pipeline. It is named when an outer pipeline goes on."""
    pipeline = files[position].parts["pipeline"]
    outer = {file.parts["pipeline"] for file in files[:position]} - {pipeline, ""}
    for file in files[position + 1 :]:
        if file.parts["after"] == _START:
            outer.discard(file.parts["pipeline"])
        elif file.parts["pipeline"] in outer and file.parts["before"]:
            return file.parts["after"]
    return f"(before {pipeline})"
