"""One graph: parameters, results and constants become operands, and other layers operations."""

from xml.etree.ElementTree import Element

from irdump.formats.openvino import execution
from irdump.formats.openvino.constants import Constants
from irdump.formats.openvino.document import integer
from irdump.formats.openvino.layers import Layer, Tensor, producers_first
from irdump.formats.openvino.values import (
    attribute,
    dtype_of,
    runtime_info,
    shape_of,
    tensor_names,
)
from irdump.model import Graph, GraphBuilder, Operand, Operation, Shape, element_count

_INPUTS = ("Parameter", "Input")
_OUTPUTS = ("Result", "Output")
_CONSTANTS = ("Const", "Constant")
# The rank of their result depends on the sizes of an input.
_RANK_BY_SIZE = ("Broadcast", "Reshape", "Squeeze")


class GraphReader:
    def __init__(
        self, graph: Graph, layers: dict[int, Layer], constants: Constants, is_executed: bool
    ) -> None:
        self.graph, self.layers, self.constants = graph, layers, constants
        self.is_executed = is_executed
        self.builder: GraphBuilder[Tensor | str] = GraphBuilder(graph, spell=lambda key: None)
        self.operations: dict[int, Operation] = {}
        """By the id of their layer."""

    def read(self, open_ranks: set[int]) -> None:
        """Fill the graph. The layers in `open_ranks` have a body with a result of any rank."""
        layers = list(self.layers.values())
        for layer in layers:
            if layer.type in _INPUTS:
                self.graph.inputs += [operand.id for operand in self._given(layer, "input")]
        for layer in layers:
            if layer.type in _CONSTANTS:
                self._constant(layer)
        ordered = sorted(layers, key=execution.order) if self.is_executed else None
        computing = [
            layer
            for layer in ordered or producers_first(self.layers)
            if layer.type not in (*_INPUTS, *_OUTPUTS, *_CONSTANTS)
        ]
        # Every result is defined first, so that a cycle stays one.
        results = list(map(self._outputs, computing))
        for layer, outputs in zip(computing, results, strict=True):
            self._operation(layer, outputs, layer.id in open_ranks)
        for layer in layers:
            if layer.type in _OUTPUTS:
                self._result(layer)

    def _outputs(self, layer: Layer) -> list[Operand]:
        operands = []
        for number, port in layer.outputs.items():
            operand = self.builder.define((layer.id, number))
            operand.dtype, operand.shape = dtype_of(port.get("precision")), _shape(port, layer)
            if names := port.get("names"):
                _set_names(operand, tensor_names(names))
            _note_runtime_info(port, operand)
            operands.append(operand)
        if self.is_executed:
            execution.set_layouts(operands, layer)
        return operands

    def _given(self, layer: Layer, role: str) -> list[Operand]:
        operands = self._outputs(layer)
        for operand in operands:
            operand.role, operand.name = role, operand.name or layer.name
            if "element_type" in layer.data:
                operand.dtype = dtype_of(layer.data["element_type"])
            shape = layer.data.get("shape", "")
            if shape_of(shape) is None:
                operand.shape = None
            elif ".." in shape:
                operand.notes["bounds"] = shape
            elif shape and role == "input" and not self.is_executed:
                # OpenVINO goes by this, whatever the port says.
                operand.shape = shape_of(shape)
            _note_runtime_info(layer.element, operand)
        return operands

    def _constant(self, layer: Layer) -> None:
        for operand in self._given(layer, "constant"):
            if not self.is_executed:
                self.constants.fill(operand, layer)
            elif element_count(operand.shape) == 0:
                operand.size = 0  # It stands for a missing bias, and has no type.

    def _operation(self, layer: Layer, outputs: list[Operand], has_open_rank: bool) -> None:
        results = [(layer.id, port) for port in layer.outputs]
        operation = self.builder.add_operation(
            layer.type, layer.inputs.values(), results, name=layer.name
        )
        self.operations[layer.id] = operation
        skipped = execution.KEYS if self.is_executed else ()
        operation.attrs = {
            key: attribute(key, text) for key, text in layer.data.items() if key not in skipped
        }
        if (version := layer.element.get("version", "opset1")) != "opset1":
            operation.attrs["version"] = version
        _note_runtime_info(layer.element, operation)
        if self.is_executed:
            execution.set_facts(operation, layer)
        elif any(operand.shape == () for operand in outputs):
            self._open_ranks(layer, outputs, has_open_rank)
        if layer.type in ("ReadValue", "MemoryInput"):
            operation.dependencies.append(self._variable(layer, outputs).id)
        elif layer.type == "Assign":
            variable = self._variable(layer, [])
            for operand in outputs:
                operand.updates = variable.id

    def _open_ranks(self, layer: Layer, outputs: list[Operand], is_open: bool) -> None:
        """Blank the shapes that may not be scalars. A port of any rank is written like one."""
        inputs = [self.builder.find(tensor) for tensor in layer.inputs.values()]
        shapes = [operand.shape if operand else None for operand in inputs]
        if layer.type == "ReadValue":
            is_open = shape_of(layer.data.get("variable_shape", "")) is None
        elif layer.type in _RANK_BY_SIZE:
            is_open = any(None in (shape or ()) for shape in shapes[layer.type != "Squeeze" :])
        for operand in outputs:
            if operand.shape == () and (is_open or None in shapes):
                operand.shape = None

    def _variable(self, layer: Layer, values: list[Operand]) -> Operand:
        """Return the state that the layer reads or writes. No edge leads to it."""
        name = layer.data.get("variable_id", layer.name or "")
        variable = self.builder.find(name) or self.builder.define(name)
        variable.role, variable.name = "state", name or None
        for value in values:
            variable.dtype, variable.shape = value.dtype, value.shape
        return variable

    def _result(self, layer: Layer) -> None:
        is_stub = self.is_executed and (layer.name or "").startswith("stub_")
        if is_stub and not layer.data.get("originalLayersNames"):
            return
        for tensor in layer.inputs.values():
            operand_id = self.builder.use(tensor)
            self.graph.outputs.append(operand_id)
            operand = self.graph.operands[operand_id or 0]
            names = tensor_names(layer.element.get("output_names"))
            if names and operand.role is None and operand.name not in names:
                others = operand.notes.get("names")
                known = others if isinstance(others, list) else filter(None, [operand.name])
                _set_names(operand, list(dict.fromkeys([*names, *known])))


def _shape(port: Element, layer: Layer) -> Shape:
    place = f"layer {layer.id}"
    sizes = [integer(dim.text, "a dimension", place) for dim in port if dim.tag == "dim"]
    return tuple([None if size == -1 else size for size in sizes])


def _set_names(operand: Operand, names: list[str]) -> None:
    operand.name = names[0] if names else None
    if names[1:]:
        operand.notes["names"] = names


def _note_runtime_info(element: Element, record: Operand | Operation) -> None:
    if (stated := element.find("rt_info")) is not None:
        record.notes |= runtime_info(stated)
