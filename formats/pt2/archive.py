"""Where a `.pt2` archive keeps its programs and their weights."""

import re
from functools import partial
from typing import Any

from irdump.decoding.json_fields import optional, required, typed
from irdump.decoding.ties import Ties
from irdump.decoding.zip import Members
from irdump.errors import ReadError
from irdump.formats.pt2.program import Program, parse_json
from irdump.formats.pt2.storage import set_stored_contents
from irdump.model import Operand, add_fault
from irdump.model.contents import Absent
from irdump.notation.literals import counted, printable, quote
from irdump.plugin.source import Source

# Up to torch 2.7 there is no top folder, one program, and pickles for the weights.
_OLD_PROGRAM = "serialized_exported_program.json"
_MARKER = r"([^/]*/)?archive_format"


def is_archive(source: Source) -> bool:
    """Return whether a zip is a `.pt2` archive, in whatever order its members are."""
    try:
        names = Members(source).entries
    except ReadError:
        return False
    return _OLD_PROGRAM in names or any(re.fullmatch(_MARKER, name) for name in names)


def archived_programs(source: Source, ties: Ties) -> list[Program]:
    members = Members(source)
    if _OLD_PROGRAM in members.entries:
        document = parse_json(members.read(_OLD_PROGRAM), _OLD_PROGRAM)
        return [Program(document, _OLD_PROGRAM, fill=partial(_set_absent, source))]
    markers = [name for name in members.entries if re.fullmatch(_MARKER, name)]
    if len(markers) > 1:
        raise ReadError("holds several torch.export archives; zip each on its own")
    if not markers or members.read(markers[0]).strip() != b"pt2":
        raise ReadError('is a zip, but has no member "archive_format" that says "pt2"')
    top = markers[0].removesuffix("archive_format")
    program_path = re.compile(rf"{re.escape(top)}models/([^/]+)\.json")
    names = [match[1] for match in map(program_path.fullmatch, members.entries) if match]
    if not names:
        raise ReadError(
            "holds no exported program (an AOTInductor package has only compiled code);"
            " save the program with torch.export.save"
        )
    programs = []
    for name in sorted(names, key=lambda name: (name != "model", name)):
        path = f"models/{name}.json"
        document = parse_json(members.read(top + path), printable(path))
        weights = Weights(source, members, ties, top, name)
        programs.append(Program(document, printable(path), name, weights.fill))
    return programs


class Weights:
    """The stored tensors of one program. Torch 2.8 lists none, for it pickles them all."""

    def __init__(
        self, source: Source, members: Members, ties: Ties, top: str, program: str
    ) -> None:
        self.source = source
        self.members = members
        self.ties = ties
        self.missing: set[str] = set()
        self.raw: dict[str, tuple[str, dict[str, Any]]] = {}
        for kind in ("constants", "weights"):
            folder = f"{top}data/{kind}/"
            for name, entry, place in self._listed(f"{folder}{program}_{kind}_config.json"):
                path = folder + required(entry, "path_name", str, place)
                if path not in members.entries:
                    self.missing.add(name)
                elif not optional(entry, "use_pickle", bool, place):
                    self.raw[name] = (path, required(entry, "tensor_meta", dict, place))
        if self.missing:
            count = counted(len(self.missing), "weight")
            source.warn(f"lacks the bytes of {count}, such as {quote(min(self.missing))}")
        order = f"{top}byteorder"
        if self.raw and order in members.entries and members.read(order).strip() == b"big":
            source.warn("left out the values of the weights, which are big-endian")
            self.raw = {}

    def _listed(self, path: str) -> list[tuple[str, dict[str, Any], str]]:
        if path not in self.members.entries:
            return []
        place = printable(path)
        config = required(parse_json(self.members.read(path), place), "config", dict, place)
        places = {name: f"{place}: {quote(name)}" for name in config}
        return [(name, typed(config[name], dict, at), at) for name, at in places.items()]

    def fill(self, operand: Operand, name: str) -> None:
        if name in self.missing:
            add_fault(operand, "weight_file", "is missing")
        elif name in self.raw:
            path, meta = self.raw[name]
            if place := set_stored_contents(operand, self.members, path, meta, self.source):
                self.ties.add(operand, place)
        if operand.contents is None and operand.value is None:
            _set_absent(self.source, operand, name)


def _set_absent(source: Source, operand: Operand, name: str) -> None:
    problem = "is pickled, missing or in a form that irdump does not read"
    operand.contents = Absent(f"{source.name}: the weight {quote(name)} {problem}")
