"""From the JSON of exported programs to a module."""

from collections import deque
from typing import Any, NamedTuple

from irdump.decoding.json_fields import items, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.torch_arguments import number_steps
from irdump.formats.pt2.arguments import Nested
from irdump.formats.pt2.graphs import GraphReader
from irdump.formats.pt2.signature import Fill, Signature
from irdump.formats.pt2.tensors import Types
from irdump.model import Module, UniqueNames, Value
from irdump.plugin.source import Source

_SCHEMA_MAJOR = 8
_DEFAULT_NAME = "model"


class Program(NamedTuple):
    document: dict[str, Any]
    member: str = ""
    name: str = _DEFAULT_NAME
    fill: Fill | None = None


def parse_json(content: bytes, member: str) -> dict[str, Any]:
    try:
        return Source(content).read_json()
    except ReadError as error:
        raise _in_member(error, member) from None


def _in_member(error: ReadError, member: str) -> ReadError:
    error.place = ": ".join(part for part in (member, error.place) if part) or None
    return error


def read_programs(programs: list[Program], source: Source) -> Module:
    module = Module("pt2")
    readers: list[GraphReader] = []
    types, names = Types(source), UniqueNames()
    mains = [
        names.take("main" if program.name == _DEFAULT_NAME else program.name)
        for program in programs
    ]
    for program, name in zip(programs, mains, strict=True):
        try:
            _add_header(module, program.document)
            readers += _read_graphs(program, name, types, names)
        except ReadError as error:
            raise _in_member(error, program.member) from None
    module.graphs = [reader.graph for reader in readers]
    number_steps(module.graphs, {reader.graph.name for reader in readers if reader.has_effects})
    return module


def _add_header(module: Module, document: dict[str, Any]) -> None:
    version = document.get("schema_version")
    major = typed(version.get("major") if type(version) is dict else version, int, "schema_version")
    if major != _SCHEMA_MAJOR:
        is_newer = major > _SCHEMA_MAJOR
        remedy = "upgrade irdump" if is_newer else "export the model again with torch 2.6 or later"
        cause = f"has version {major} of torch.export's schema, and irdump reads {_SCHEMA_MAJOR}"
        raise ReadError(f"{cause}; {remedy}")
    if torch_version := optional(document, "torch_version", str, ""):
        module.producer = f"torch {torch_version}"
    if opsets := optional(document, "opset_version", dict, ""):
        module.attrs["opsets"] = {key: typed(opsets[key], int, "opset_version") for key in opsets}


def _read_graphs(
    program: Program, name: str, types: Types, names: UniqueNames
) -> list[GraphReader]:
    waiting: deque[tuple[dict[str, Any], str, str]] = deque()

    def enqueue(nested: Nested, place: str) -> str:
        waiting.append((nested.graph, names.take(nested.name), place))
        return waiting[-1][1]

    top = required(program.document, "graph_module", dict, "")
    record = required(top, "graph", dict, "graph_module")
    main = GraphReader(types, record, name, "graph_module.graph", enqueue)
    signature = required(top, "signature", dict, "graph_module")
    Signature(main, signature, "graph_module.signature").apply(program.fill)
    if ranges := _ranges(program.document):
        main.graph.attrs["ranges"] = ranges
    for note, key in (("dialects", "verifiers"), ("guards", "guards_code")):
        if texts := items(program.document, key, str, ""):
            main.graph.notes[note] = texts
    readers = [main]
    while waiting:
        readers.append(GraphReader(types, *waiting.popleft(), enqueue))
    return readers


def _ranges(document: dict[str, Any]) -> dict[str, Value]:
    """Return the least and greatest value of each symbol, with None for no bound."""
    place = "range_constraints"
    ranges: dict[str, Value] = {}
    for symbol, entry in (optional(document, place, dict, "") or {}).items():
        bounds = typed(entry, dict, place)
        ends = [optional(bounds, key, int, place) for key in ("min_val", "max_val")]
        ranges[symbol.replace(" ", "")] = ends
    return ranges
