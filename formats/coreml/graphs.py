"""From the blocks of a function to graphs.

MIL passes everything to an operation by name, and each stride or axis is a `const` operation of
its own. Here a `const` is an operand, or an attribute of each operation that has it as an option:

    axis = const(val = -1)
    y = softmax(axis = axis, x = x)      ->      %1 "y" = softmax(%0) {axis=-1}
"""

from collections import deque

from irdump.decoding.weights import MAX_KEPT_ELEMENTS
from irdump.formats.coreml.constants import Constants, plain_value
from irdump.formats.coreml.program import Blob, Block, Constant, Function, Node, Type
from irdump.limits import Budget
from irdump.model import (
    UNKNOWN_TYPE,
    Graph,
    GraphBuilder,
    Operand,
    Operation,
    Ref,
    UniqueNames,
    Value,
    element_count,
)
from irdump.model.dtypes import is_float
from irdump.model.index import present
from irdump.operators.mil import argument_names

Binding = str | Constant

_BLOCK_ROLES = {"cond": ("then", "else"), "while_loop": ("cond", "body")}
# The arguments that hold data, however small and of whatever type.
_DATA = frozenset(
    """a b cond data indices input key loop_vars ls nonzero_data pred quantized_data query
    update updates value values weight x y""".split()
)


def function_graphs(
    function: Function, name: str, contents: Constants, names: UniqueNames
) -> list[Graph]:
    """Return the function's graph, and after it one for each block inside it."""
    graph = Graph(name, attrs={"opset": function.opset, **function.attrs})
    builder = _builder(graph, contents.source.budget)
    readers = []
    waiting = deque([(BlockReader(builder, contents, None), function.body)])
    while waiting:
        reader, block = waiting.popleft()
        readers.append(reader)
        for operation, label, blocks in reader.read(block):
            known = _BLOCK_ROLES.get(operation.type, ())
            for number, inner in enumerate(blocks):
                role = known[number] if number < len(known) else f"block{number}"
                contents.source.budget.spend(len(label))
                operation.subgraphs[role] = inner_name = names.take(f"{label}/{role}")
                nested = reader.builder.nested(Graph(inner_name), operation)
                waiting.append((BlockReader(nested, contents, reader), inner))
    for reader in readers:
        reader.add_unused_constants()
    return [reader.builder.graph for reader in readers]


def _builder(graph: Graph, budget: Budget) -> GraphBuilder[str | None]:
    """Return a builder in which None stands for a constant that is written inline."""
    return GraphBuilder(graph, spell=lambda name: name, omitted=[None], budget=budget)


class BlockReader:
    def __init__(
        self, builder: GraphBuilder[str | None], contents: Constants, parent: "BlockReader | None"
    ) -> None:
        self.builder = builder
        self.contents = contents
        self.parent = parent
        self.constants: dict[str, Constant] = {}
        """Each becomes an operand when it is first used as one."""
        self._options: set[str] = set()
        self._last_access: dict[int | None, list[int]] = {}

    def read(self, block: Block) -> list[tuple[Operation, str, list[Block]]]:
        """Fill the graph, and return each operation that has blocks, with its name and those."""
        builder, holders = self.builder, []
        for name, (dtype, shape, is_state) in block.inputs:
            if is_state:
                builder.define(name, Operand(0, None, dtype, shape, "state"))
            else:
                builder.add_input(name, dtype=dtype, shape=shape)
        for node in block.nodes:
            if _is_constant(node):
                self._add_constant(node.outputs[0][0], node.attrs["val"])
                continue
            operation = self._operation(node)
            if node.blocks:
                label = operation.name or (node.outputs[0][0] if node.outputs else node.type)
                holders.append((operation, label, node.blocks))
        builder.graph.outputs = list(map(self._use, block.outputs))
        return holders

    def add_unused_constants(self) -> None:
        for name in self.constants:
            if name not in self._options:
                self._use(name)

    def _add_constant(self, name: str, constant: Constant) -> None:
        if name in self.constants or name in self.builder:
            # It is used too early or defined twice, and as an operation `check` can say so.
            operation = self.builder.add_operation("const", [], [])
            operation.inputs.append(self._use(constant))
            self._add_results(operation, [(name, constant.type)])
        else:
            self.constants[name] = constant

    def _operation(self, node: Node) -> Operation:
        operation = self.builder.add_operation(node.type or UNKNOWN_TYPE, [], [])
        attrs = dict(node.attrs)
        if "name" in attrs:
            operation.name = str(plain_value(attrs.pop("name"))) or None
        # Up to iOS 17, compressed weights have their data in attributes.
        bound: dict[str, list[Binding]] = {key: [constant] for key, constant in attrs.items()}
        bound |= node.arguments
        declared = argument_names(node.type)
        keys = [key for key in declared if key in bound] + sorted(bound.keys() - declared)
        input_names: list[Value] = []
        told = 0
        for key in keys:
            bindings = bound[key]
            if len(bindings) == 1 and (option := self._option(key, bindings[0])) is not None:
                operation.attrs[key] = option
                continue
            refs = [Ref(len(operation.inputs) + at) for at in range(len(bindings))]
            operation.inputs += map(self._use, bindings)
            input_names += [key] * len(bindings)
            # A position names an input only while no argument before it is left out or an option.
            if declared[told : told + 1] == (key,):
                told += 1
            else:
                operation.attrs[key] = refs[0] if len(refs) == 1 else refs
        if input_names:
            operation.notes["arguments"] = input_names
        self._add_results(operation, node.outputs)
        if node.type in ("read_state", "write_state") and operation.inputs:
            self._order_access(operation)
        return operation

    def _add_results(self, operation: Operation, outputs: list[tuple[str, Type]]) -> None:
        for name, (dtype, shape, _) in outputs:
            if name in self.constants:
                self._use(name)
            result = self.builder.find(name) or self.builder.define(name)
            result.dtype, result.shape = dtype, shape
            operation.outputs.append(result.id)

    def _order_access(self, operation: Operation) -> None:
        """Make a read or write of a state depend on the value that the access before it moved.

        A write has no result, so otherwise only its place in the list would tie it to a later read.
        """
        state, *written = operation.inputs
        earlier = self._last_access.get(state, [])
        operation.dependencies += [value for value in earlier if value not in written]
        self._last_access[state] = present(written + operation.outputs)

    def _option(self, key: str, binding: Binding) -> Value:
        """Return the value of an argument that is an option, such as an axis, or else None."""
        if key in _DATA:
            return None
        owner = None if isinstance(binding, Constant) else self._owner(binding)
        constant = owner.constants[binding] if owner and isinstance(binding, str) else binding
        if isinstance(constant, str) or isinstance(constant.content, Blob):
            return None
        dtype, shape, _ = constant.type
        count = element_count(shape)
        if count is None or count > MAX_KEPT_ELEMENTS or (shape and is_float(dtype)):
            return None
        value = plain_value(constant)
        if isinstance(value, bytes):
            return None
        if owner and isinstance(binding, str):
            owner._options.add(binding)
            if isinstance(value, str | list):
                self.contents.source.budget.spend(len(str(value)))
        return value

    def _owner(self, name: str) -> "BlockReader | None":
        """Return the reader of the block in which that name is a constant, if it is one."""
        reader: BlockReader | None = self
        while reader and name not in reader.constants:
            operand = reader.builder.find(name)
            reader = None if operand and operand.role != "capture" else reader.parent
        return reader

    def _use(self, binding: Binding) -> int | None:
        """Return the id of the operand for a name or an inline constant."""
        if isinstance(binding, Constant):
            operand = self.builder.define(None)
            self.contents.fill(operand, binding)
            return operand.id
        owner = self._owner(binding)
        if owner and binding not in owner.builder:
            self.contents.fill(owner.builder.define(binding), owner.constants[binding])
        return self.builder[binding]


def _is_constant(node: Node) -> bool:
    return node.type == "const" and len(node.outputs) == 1 and "val" in node.attrs
