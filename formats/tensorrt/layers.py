"""An engine's layers, as `IEngineInspector` of TensorRT 8 to 10.16 lists them."""

import re
from typing import Any, NamedTuple

from irdump.decoding.json_fields import kept, optional, required, typed
from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_names import Scopes
from irdump.formats.tensorrt import REMEDY, engine_of
from irdump.formats.tensorrt.tensors import Tensor, Tensors, dtype_in, read_tensors
from irdump.model import UNKNOWN_TYPE, Graph, Module, Operand, Operation, UniqueNames
from irdump.model.index import CONSTANT_ROLES, present
from irdump.model.scopes import Scope, shared_scope
from irdump.plugin.profiles import Profile
from irdump.plugin.source import Source

# They change from build to build.
_NOTES = ("LayerType", "TacticName", "TacticValue", "ConvolutionTacticIndex")
_FIELDS = ("Name", "Inputs", "Outputs", "ParameterType", "StreamId", "Metadata")

_PROFILE_MARK = re.compile(r" ?\[profile {1,8}([0-9]{1,9})\]")
_REFORMAT = "Reformatting CopyNode for "
_BETWEEN_PARTS = re.compile(
    rf" \+ | \|\| |, |\.\.\.|PWN\(|\{{ForeignNode\["
    rf"|^{_REFORMAT}\w+ Tensor \d+ to |^reshape_(?:before|after)_"
)


class Layer(NamedTuple):
    stated: dict[str, Any]
    place: str
    inputs: list[Tensor]
    outputs: list[Tensor]


def read_engine(source: Source) -> Module:
    engine = engine_of(source.read_json())
    if engine is None:
        raise ReadError('lacks the list "Layers" that the engine inspector writes')
    layers = [_layer(stated, f"Layers[{step}]") for step, stated in enumerate(engine["Layers"])]
    if any(isinstance(stated, str) for stated in engine["Layers"]):
        source.warn(f"has only the names of its layers; for their types and edges, {REMEDY}")
    by_profile: dict[int, list[Layer]] = {} if layers else {0: []}
    for layer in layers:
        name = required(layer.stated, "Name", str, layer.place)
        by_profile.setdefault(_profile_of(name), []).append(layer)
    bindings = _bindings(engine)
    graphs = [_graph(number, by_profile[number], bindings) for number in sorted(by_profile)]
    if graphs[1:]:
        for graph in graphs:
            _share_weights(graph)
    # Only an edge tells an input from an output.
    used = {tensor.name for layer in layers for tensor in (*layer.inputs, *layer.outputs)}
    if idle := [name for name in bindings or () if name not in used]:
        graphs[0].notes["bindings"] = idle
    known = ("Layers", "Bindings", "I/O Tensors")
    notes = {key: kept(engine[key], key) for key in engine if key not in known}
    return Module("tensorrt", graphs=graphs, notes=notes)


def _profile_of(name: str) -> int:
    """Return the number of the optimisation profile that a layer is for. The first has no mark."""
    mark = _PROFILE_MARK.search(name)
    return int(mark[1]) if mark else 0


def _graph(profile: int, layers: list[Layer], bindings: dict[str, int] | None) -> Graph:
    """Return the graph of one optimisation profile. Without bindings, loose ends stand for them."""
    graph = Graph(kind="lowered")
    if profile:
        graph.name, graph.attrs["optimization_profile"] = f"profile {profile}", profile
    reads = [tensor for layer in layers for tensor in layer.inputs]
    tensors = Tensors(graph, reads, [tensor for layer in layers for tensor in layer.outputs])
    if bindings is None:
        ends = [name for name in tensors.reads if name not in tensors.writes]
        ends += [name for name in tensors.writes if name not in tensors.reads]
    else:
        names = filter(bindings.__contains__, tensors.reads | tensors.writes)
        ends = sorted(names, key=bindings.__getitem__)
    for name in ends:
        if name not in tensors.writes:
            tensors.whole(name).role = "input"
            graph.inputs.append(tensors.whole(name).id)
    scopes = Scopes()
    written: set[str] = set()
    for step, layer in enumerate(layers):
        operation = _operation(step, layer, scopes)
        _connect(operation, layer, tensors, written)
        _add_attributes(operation, layer, graph)
        graph.operations.append(operation)
    graph.outputs = [tensors.whole(name).id for name in ends if name in tensors.writes]
    return graph


def _share_weights(graph: Graph) -> None:
    """Give each weight a `storage` that its layer's copies in the other profiles give theirs."""
    unique = UniqueNames()
    for operation in graph.operations:
        for weight in map(graph.operand, present(operation.inputs)):
            if weight and weight.role in CONSTANT_ROLES and weight.storage is None:
                name = f"{operation.name}.{weight.name} {weight.dtype}"
                weight.storage = unique.take(_PROFILE_MARK.sub("", name))


def timed_names(profile: Profile) -> Module:
    """Return the module for a profile alone, which has names and times and nothing else."""
    graph, scopes = Graph(kind="lowered"), Scopes()
    for step, timing in enumerate(profile.timings):
        graph.operations.append(_operation(step, _layer(timing.name, ""), scopes))
        graph.operations[-1].seconds = timing.median()
    return Module("tensorrt", graphs=[graph], notes={"profiled_runs": profile.runs})


def _layer(stated: Any, place: str) -> Layer:
    stated = {"Name": stated} if isinstance(stated, str) else typed(stated, dict, place)
    inputs, outputs = [read_tensors(stated, key, place) for key in ("Inputs", "Outputs")]
    return Layer(stated, place, inputs, outputs)


def _bindings(engine: dict[str, Any]) -> dict[str, int] | None:
    """Return the place of each of the engine's inputs and outputs. Older files list none."""
    key = "Bindings" if "Bindings" in engine else "I/O Tensors"
    if key not in engine:
        return None
    names = [
        required(entry, "Name", str, key) if isinstance(entry, dict) else typed(entry, str, key)
        for entry in optional(engine, key, list, "") or ()
    ]
    return {name: position for position, name in enumerate(dict.fromkeys(names))}


def _operation(step: int, layer: Layer, scopes: Scopes) -> Operation:
    stated, place = layer.stated, layer.place
    name = required(stated, "Name", str, place)
    kernel = optional(stated, "LayerType", str, place)
    by_name = "Reformat" if name.startswith(_REFORMAT) else UNKNOWN_TYPE
    type = optional(stated, "ParameterType", str, place) or kernel or by_name
    # A deconvolution has the parameters of a convolution, and only its kernel tells it.
    if type == "Convolution" and "deconv" in (kernel or "").lower():
        type = "Deconvolution"
    operation = Operation(step, type, name or None, step=step)
    operation.backend = None if not kernel else "dla" if kernel == "DLA" else "gpu"
    operation.stream = optional(stated, "StreamId", int, place)
    operation.notes = {key: kept(stated[key], place) for key in _NOTES if key in stated}
    metadata = optional(stated, "Metadata", str, place) or ""
    if nodes := _onnx_nodes(metadata):
        operation.notes["onnx_nodes"] = nodes
    elif metadata:
        operation.notes["Metadata"] = metadata
    operation.scope = _common_scope(nodes or _BETWEEN_PARTS.split(name), scopes)
    return operation


def _onnx_nodes(metadata: str) -> list[str]:
    """Return `["a", "b"]` for `[ONNX Layer: a]<separator>[ONNX Layer: b]`."""
    return [entry.rpartition("]")[0] for entry in metadata.split("[ONNX Layer: ")[1:]]


def _common_scope(names: list[str], scopes: Scopes) -> Scope:
    """Return the innermost scope that holds all the nodes that were fused into a layer."""
    return shared_scope([scopes.of_name(name) for name in names if "/" in name])


def _connect(operation: Operation, layer: Layer, tensors: Tensors, written: set[str]) -> None:
    is_generated = operation.type.islower()
    for tensor in layer.inputs:
        operation.inputs.append(tensors.read(tensor).id)
        whole = tensors.whole(tensor.name)
        # The graph compiler's kernels take their weights as tensors that no layer writes.
        if is_generated and whole.role is None and tensor.name not in tensors.writes:
            whole.role = "constant"
    for tensor in layer.outputs:
        whole = tensors.whole(tensor.name)
        operation.outputs.append(whole.id)
        if tensor.shape != whole.shape and tensor.shape is not None and tensor is layer.outputs[0]:
            operation.attrs["WritesPart"] = list(tensor.shape)
        # Whatever reads the whole needs the parts that were written before.
        if tensor.name in written:
            operation.dependencies.append(whole.id)
    written.update(tensor.name for tensor in layer.outputs)


def _add_attributes(operation: Operation, layer: Layer, graph: Graph) -> None:
    """Make an input of each weight, `{"Type": "Half", "Count": 64}`, and keep the rest."""
    weights = {}
    for key, value in layer.stated.items():
        place = f"{layer.place}.{key}"
        if isinstance(value, dict) and value.keys() == {"Type", "Count"}:
            dtype = dtype_in(required(value, "Type", str, place))
            weights[key] = dtype, required(value, "Count", int, place)
        elif key not in _FIELDS and key not in _NOTES:
            operation.attrs[key] = kept(value, place)
    for key in sorted(weights, key=lambda key: (key != "Weights", key)):
        dtype, count = weights[key]
        if count:
            operation.inputs.append(len(graph.operands))
            graph.operands.append(Operand(len(graph.operands), key, dtype, (count,), "parameter"))
