"""An `ExportedProgram` in memory, read through the JSON that torch would save for it."""

from importlib import import_module
from inspect import signature
from typing import Any

from irdump.decoding.ties import Ties
from irdump.errors import ReadError
from irdump.formats.frameworks.torch_tensors import live_place, set_live_contents
from irdump.formats.pt2.program import Program, parse_json
from irdump.model import Operand
from irdump.plugin.source import Source

# What the serializer would pickle beside the JSON. Older versions cannot be told not to.
_PICKLED = ("serialize_state_dict", "serialize_constants", "serialize_example_inputs")


def live_program(source: Source, ties: Ties) -> Program:
    if not source.holds("torch.export", "ExportedProgram"):
        raise ReadError("is not a torch.export.ExportedProgram")
    program: Any = source.live
    tensors = {**program.constants, **program.state_dict}

    def fill(operand: Operand, name: str) -> None:
        if name in tensors:
            set_live_contents(operand, source, tensors[name])
            ties.add(operand, live_place(tensors[name]))

    serialize = import_module("torch._export.serde.serialize").serialize
    switches = {key: False for key in _PICKLED if key in signature(serialize).parameters}
    try:
        artifact = serialize(program, **switches)
    except Exception as error:  # It has no error class that covers all that it refuses.
        raise ReadError(f"torch cannot serialize this program: {error!s:.500}") from error
    return Program(parse_json(artifact.exported_program, ""), fill=fill)
