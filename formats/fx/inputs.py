"""What the inputs and outputs of a graph stand for. To FX they are all just arguments."""

import re

from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.frames import Compilation
from irdump.formats.fx.printed import read_inputs
from irdump.model import Graph, Operand, Value, byte_size
from irdump.model.index import present
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# Dynamo spells out where it found each: `L_self_modules_layers_modules_0_parameters_weight_`.
_STORED = re.compile(r"(?!.{1000})[LG]_(.+?)((?:_modules_.+)?)_(parameters|buffers)_(.+)_")
_LOCAL = re.compile(r"L_(\w+)_")
_STATIC = re.compile(r"static_input_indices=\[([0-9,\s]*)\]")
_ROLES = {"PARAMETER": "parameter", "BUFFER": "state", "CONSTANT_TENSOR": "constant"}
_ROLES |= {"CUSTOM_OBJ": "state", "parameters": "parameter", "buffers": "state"}
_SPECS = (
    re.compile(r"(?m)^\s*+(?P<name>\S+): (?P<kind>[A-Z_]++)(?: target='(?P<target>[^']*+)')?"),
    # Up to torch 2.6.
    re.compile(
        r"Spec\(kind=<\w++\.(?P<kind>\w++): [0-9]++>, arg=\w++\(name='(?P<name>\w*+)'[^()]*+\),"
        r" target=(?:None|'(?P<target>[^']*+)')"
    ),
)
_RANGES = re.compile(r"Range constraints: \{(.*)\}")
_RANGE = re.compile(r"(\w++): VR\[(-?\w{1,18}), (-?\w{1,18})\]")


def name_dynamo_inputs(graph: Graph) -> None:
    """Give the parameters and buffers their roles and paths, and each argument its own name."""
    inputs = _inputs(graph)
    stored = {
        operand.id: parts for operand in inputs if (parts := _STORED.fullmatch(operand.name or ""))
    }
    # `self` goes without saying, unless weights come from other objects too.
    has_one_root = len({parts[1] for parts in stored.values()}) == 1
    for operand in inputs:
        if parts := stored.get(operand.id):
            root, modules, kind, name = parts.groups()
            path = [root, *modules.split("_modules_")[1:], name]
            _rename(operand, ".".join(path[1:] if has_one_root else path), _ROLES[kind])
        elif local := _LOCAL.fullmatch(operand.name or ""):
            _rename(operand, local[1], "input")


def name_lowered_inputs(graph: Graph, frame: Compilation, source: Source) -> None:
    """Name `primals_1` and the rest after Dynamo's, whose inputs are in the same order.

    Without Dynamo's graph, AOTAutograd's notes still tell which are the module's own.
    """
    inputs = [operand for operand in _inputs(graph) if not str(operand.name).startswith("tangents")]
    if dynamo := frame.only("dynamo"):
        named = read_inputs(dynamo.parts[0].text(), source)
        name_dynamo_inputs(named)
        if len(named.operands) == len(inputs) and all(
            operand.shape in (None, original.shape)
            for operand, original in zip(inputs, named.operands, strict=True)
        ):
            for operand, original in zip(inputs, named.operands, strict=True):
                _rename(operand, original.name, original.role)
            return
    if aot := frame.only("aot"):
        for position in _static_positions(aot.parts[0]):
            if position < len(inputs):
                inputs[position].role = "parameter"


def _static_positions(forward: Excerpt) -> list[int]:
    """Return the positions of the module's own inputs, from the notes just before the graph."""
    text = forward.open().text
    at = text.rfind("static_input_indices=", 0, forward.start)
    if at < 0 or text.find("def forward(", at, forward.start) >= 0:
        return []
    listed = _STATIC.match(text, at)
    return [int(number) for number in re.findall("[0-9]{1,9}", listed[1] if listed else "")]


def apply_signature(graph: Graph, text: str, source: Source) -> None:
    """Take the signature and the ranges that follow the graph of an `ExportedProgram`."""
    start = text.rfind("Graph signature:")
    if start < 0 or not (ranges := _RANGES.search(text, start)):
        source.warn("the program's signature is cut short, so weights may show as inputs")
    else:
        bounds: dict[str, Value] = {
            symbol: [int(end) if re.fullmatch("-?[0-9]+", end) else None for end in ends]
            for symbol, *ends in _RANGE.findall(ranges[1])
        }
        graph.attrs |= {"ranges": bounds} if bounds else {}
    by_name = {operand.name: operand for operand in graph.operands}
    by_target = dict(by_name)
    specs = [
        spec for form in _SPECS for spec in form.finditer(text, start if start > 0 else len(text))
    ]
    for spec in specs:
        kind, target, operand = spec["kind"], spec["target"], by_name.get(spec["name"])
        if operand is None:
            continue
        if kind in _ROLES and target:
            _rename(operand, target, _ROLES[kind])
            by_target[target] = operand
        elif kind == "LOSS_OUTPUT" and operand.id in graph.outputs:
            graph.attrs["loss_output"] = graph.outputs.index(operand.id)
        elif kind.endswith("_MUTATION") or kind.startswith("GRADIENT_TO_"):
            if not (other := by_target.get(target)):
                source.warn_once(
                    "target", f"the signature names {quote(str(target))}, and no input does"
                )
            elif kind.endswith("_MUTATION"):
                operand.updates = other.id
            else:
                operand.gradient_of = other.id


def set_ends_apart(graph: Graph) -> None:
    """Take the stored tensors out of the inputs, as no caller of the model passes them."""
    for operand in graph.operands:
        if operand.role in ("parameter", "state", "constant") and operand.value is None:
            size = byte_size(operand)
            operand.size = size if size is not None and size.bit_length() < 64 else None
    _mark_sizes_as_needed(graph)
    graph.inputs = [operand.id for operand in _inputs(graph) if operand.role == "input"]
    # Torch names an output after the node that happens to compute it.
    for output in present(graph.outputs):
        graph.operands[output].role = graph.operands[output].role or "temporary"


def _mark_sizes_as_needed(graph: Graph) -> None:
    """Make the first node need each size such as `s0` that none reads, as shapes rest on it."""
    sizes = [operand.id for operand in _inputs(graph) if "equals" in operand.notes]
    if sizes and graph.operations:
        read = {given for operation in graph.operations for given in operation.inputs}
        graph.operations[0].dependencies += [size for size in sizes if size not in read]


def _inputs(graph: Graph) -> list[Operand]:
    return [graph.operands[given] for given in present(graph.inputs)]


def _rename(operand: Operand, name: str | None, role: str | None) -> None:
    if name != operand.name:
        operand.printed_name = operand.printed_name or operand.name
    operand.name, operand.role = name, role
