"""An `.ort` file: an ONNX model after optimising, as a FlatBuffer."""

from collections import defaultdict
from typing import NamedTuple

from irdump.decoding.flatbuffer import File, Tables
from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_names import Scopes
from irdump.formats.frameworks.onnx_values import decoded_name, qualified, role_of
from irdump.formats.onnxruntime import schema
from irdump.formats.onnxruntime.schema import (
    ATTRIBUTE,
    ENTRY,
    GRAPH,
    MODEL,
    NODE,
    OPSET,
    OPTIMIZATIONS,
    OPTIMIZER,
    SESSION,
    VALUE_INFO,
)
from irdump.formats.onnxruntime.values import (
    attribute_values,
    read_sparse_tensors,
    read_tensors,
    read_types,
)
from irdump.limits import RECORD_BYTES
from irdump.model import Graph, GraphBuilder, Module, Operation, UniqueNames, Value
from irdump.model.walks import postorder
from irdump.notation.literals import quote
from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.operators.onnx.dtypes import named_dtype
from irdump.plugin.source import Source

Builder = GraphBuilder[bytes]


class Nested(NamedTuple):
    """A graph that has been met and is still to be read."""

    table: Tables
    caller: Operation
    role: str


def read_model(source: Source) -> Module:
    session = File(source).root().expect(SESSION)
    [version] = session.strings(SESSION.ort_version)
    if (version or "") not in map(str, range(1, schema.NEWEST_VERSION + 1)):
        stated = quote((version or "")[:20])
        source.warn(f"is of format version {stated}, and is read as {schema.NEWEST_VERSION}")
    model = session.tables(SESSION.model).expect(MODEL)
    if not model.has(MODEL.graph):
        raise ReadError("holds no graph; the file is cut short or damaged")
    [opsets] = model.table_vectors(MODEL.opset_import)
    domains = [domain or STANDARD_DOMAIN for domain in opsets.strings(OPSET.domain)]
    attrs: dict[str, Value] = {
        "ir_version": model.scalars(MODEL.ir_version, "q")[0],
        "opsets": dict(zip(domains, opsets.scalars(OPSET.version, "q"), strict=True)),
    }
    parts = [*model.strings(MODEL.producer_name), *model.strings(MODEL.producer_version)]
    graphs = _graphs(model.tables(MODEL.graph), source)
    return Module(
        "onnxruntime", " ".join(filter(None, parts)) or None, attrs, graphs, [], _notes(model)
    )


def _notes(model: Tables) -> dict[str, Value]:
    [entries] = model.table_vectors(MODEL.metadata_props)
    keys = [key or "" for key in entries.strings(ENTRY.key)]
    notes: dict[str, Value] = {
        "doc": model.strings(MODEL.doc_string)[0],
        "metadata": dict(zip(keys, entries.strings(ENTRY.value), strict=True)),
        "domain": model.strings(MODEL.domain)[0],
    }
    return {key: note for key, note in notes.items() if note}


def _graphs(main: Tables, source: Source) -> list[Graph]:
    """Return the main graph, and each nested graph after the one that holds it."""
    names, scopes = UniqueNames(), Scopes()
    root = GraphBuilder(
        Graph(names.take("main")), spell=decoded_name, omitted=[b""], budget=source.budget
    )
    graphs, waiting = [], [(main, root)]
    while waiting:
        table, builder = waiting.pop()
        table.buffer.file.spend(RECORD_BYTES)
        graphs.append(builder.graph)
        inner = []
        for nested in _read_graph(table.expect(GRAPH), builder):
            graph = Graph(names.take(nested.role))
            nested.caller.subgraphs[nested.role] = graph.name
            inner.append((nested.table, builder.nested(graph, nested.caller)))
        scopes.fill(builder.graph.operations, builder.graph.operands)
        waiting += reversed(inner)
    return graphs


def _read_graph(table: Tables, builder: Builder) -> list[Nested]:
    graph = builder.graph
    for name in table.string_vectors(GRAPH.inputs)[0]:
        builder.add_input(name)
    [dense], [sparse] = map(table.table_vectors, (GRAPH.initializers, GRAPH.sparse_initializers))
    for tensor in read_tensors(dense) + read_sparse_tensors(sparse):
        name, tensor.role = (tensor.name or "").encode(), "parameter"
        if known := builder.find(name):  # An input with a default.
            tensor.id = known.id
            graph.operands[known.id] = tensor
        else:
            builder.define(name, tensor)
    [nodes] = table.table_vectors(GRAPH.nodes)
    nested = _add_operations(_producers_first(nodes.expect(NODE)), builder)
    graph.outputs = [builder[name] for name in table.string_vectors(GRAPH.outputs)[0]]
    _set_types(table, builder)
    [optimizers] = table.tables(GRAPH.runtime_optimizations).table_vectors(OPTIMIZATIONS.records)
    if len(optimizers):
        graph.notes["runtime_optimizations"] = optimizers.strings(OPTIMIZER.optimizer_name)
    return nested


def _producers_first(nodes: Tables) -> Tables:
    """Return the nodes sorted. The file has them by index, so those of a fusion come last."""
    outputs = nodes.string_vectors(NODE.outputs)
    writers = {name: row for row, names in enumerate(outputs) for name in names if name}
    reads = zip(*map(nodes.string_vectors, (NODE.inputs, NODE.implicit_inputs)), strict=True)
    producers = [
        [writers[name] for name in (*taken, *needed) if name in writers] for taken, needed in reads
    ]
    return nodes.rows(postorder(range(len(nodes)), producers.__getitem__))


def _add_operations(nodes: Tables, builder: Builder) -> list[Nested]:
    outputs = nodes.string_vectors(NODE.outputs)
    builder.declare(name for names in outputs for name in names)
    domains = [domain or STANDARD_DOMAIN for domain in nodes.strings(NODE.domain)]
    for domain, type, name, index, provider, inputs, results in zip(
        domains,
        nodes.strings(NODE.op_type),
        nodes.strings(NODE.name),
        nodes.scalars(NODE.index, "I"),
        nodes.strings(NODE.execution_provider_type),
        nodes.string_vectors(NODE.inputs),
        outputs,
        strict=True,
    ):
        operation = builder.add_operation(qualified(domain, type), inputs, results)
        operation.name, operation.backend = name or None, provider or None
        operation.node_index = None if index == operation.id else index
    return _set_attributes(nodes, builder.graph.operations, domains)


def _set_attributes(nodes: Tables, operations: list[Operation], domains: list[str]) -> list[Nested]:
    """Give the operations their attributes, and return the graphs among those."""
    attributes, counts = nodes.children(NODE.attributes)
    owners = [row for row, count in enumerate(counts) for _ in range(count)]
    names = [name or "" for name in attributes.strings(ATTRIBUTE.name)]
    by_kind = defaultdict(list)
    for row, kind in enumerate(attributes.scalars(ATTRIBUTE.type, "i")):
        by_kind[kind].append(row)
    nested = []
    for row in by_kind.pop(schema.ONE_GRAPH, ()):
        table = attributes.rows([row]).tables(ATTRIBUTE.g)
        nested.append(Nested(table, operations[owners[row]], role_of(names[row])))
    for kind, rows in by_kind.items():
        for row, value in zip(rows, attribute_values(kind, attributes.rows(rows)), strict=True):
            name, owner = names[row], owners[row]
            is_standard = domains[owner].startswith(STANDARD_DOMAIN)
            operations[owner].attrs[name] = named_dtype(name, value) if is_standard else value
    return sorted(nested, key=lambda graph: (graph.caller.id, graph.role))


def _set_types(table: Tables, builder: Builder) -> None:
    """Give each operand its type. The file also lists the values of nodes that were removed."""
    [values] = table.table_vectors(GRAPH.node_args)
    types = read_types(values.tables(VALUE_INFO.type))
    for name, (dtype, shape) in zip(values.strings(VALUE_INFO.name), types, strict=True):
        operand = builder.find((name or "").encode())
        if operand and operand.role != "parameter":
            operand.dtype = operand.dtype or dtype
            operand.shape = shape if operand.shape is None else operand.shape
