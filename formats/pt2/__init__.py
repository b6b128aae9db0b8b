"""torch.export programs: a `.pt2` archive, the JSON out of one, or a live `ExportedProgram`."""

import re

from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Runtime
from irdump.plugin.source import Source

_ZIP = b"PK\x03\x04"
# The first member's name gives away even an archive that has lost its directory.
_FIRST_MEMBER = (
    rb"(?s).{30}(serialized_exported_program\.json"
    rb"|[^/\x00]*/(archive_format|data/aotinductor/"
    rb"|data/weights/(weight_\d|\w+_weights_config\.json|model\.pt)))"
)


def detect(source: Source) -> bool:
    if source.live is not None:
        return source.holds("torch.export", "ExportedProgram")
    if not source.head.startswith(_ZIP):
        return "graph_module" in source.json and "schema_version" in source.json
    from irdump.formats.pt2.archive import is_archive

    return bool(re.match(_FIRST_MEMBER, source.head)) or is_archive(source)


def read(source: Source) -> Module:
    from irdump.decoding.ties import Ties
    from irdump.formats.pt2.program import Program, read_programs

    ties = Ties()
    if source.live is not None:
        from irdump.formats.pt2.live import live_program

        programs = [live_program(source, ties)]
    elif source.head.startswith(_ZIP) or source.is_binary:
        from irdump.formats.pt2.archive import archived_programs

        programs = archived_programs(source, ties)
    else:
        programs = [Program(source.read_json())]
    module = read_programs(programs, source)
    ties.name_shared(module)
    return module


ADAPTER = Adapter(
    "torch.export programs (.pt2), or a live ExportedProgram",
    detect,
    read,
    runtime=Runtime("PyTorch", "torch", "pytorch", "irdump.formats.pt2.runtime"),
)
