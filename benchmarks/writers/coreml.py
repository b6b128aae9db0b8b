"""Writes a module of shapes.py as a Core ML specification, with as many operations."""

from shapes import DIMENSIONS

from irdump.decoding.protobuf.wire import LENGTH, VARINT, encoded_field, encoded_varint

FLOAT32, STRING = 11, 2


def _field(number, *parts):
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return encoded_field(number << 3 | LENGTH, content)


def _number(number, value):
    return encoded_varint(number << 3 | VARINT) + encoded_varint(value)


def _entry(number, key, *value):
    return _field(number, _field(1, key), _field(2, *value))


def _type(dtype, shape):
    sizes = [_field(3, _field(1, _number(1, size))) for size in shape]
    return _field(2, _field(1, _number(1, dtype), _number(2, len(shape)), *sizes))


TENSOR, TEXT = _type(FLOAT32, DIMENSIONS), _type(STRING, ())
ZEROS = TENSOR + _field(3, _field(1, _field(1, _field(1, bytes(64)))))


def _operation(kind, name, *parts):
    label = _entry(5, "name", TEXT, _field(3, _field(1, _field(4, _field(1, name)))))
    return _field(3, _field(1, kind), _field(3, _field(1, name), TENSOR), label, *parts)


def _block(module, graph):
    """Yield the graph's operations. A graph that it calls becomes a block inside the call."""
    for operand in graph.operands:
        if operand.role == "parameter":
            yield _operation("const", operand.name, _entry(5, "val", ZEROS))
    for operation in graph.operations:
        bindings = [_field(1, _field(1, f"t{read}")) for read in operation.inputs]
        callees = [module[name] for name in operation.subgraphs.values()]
        blocks = [_field(4, *_inputs(callee), *_block(module, callee)) for callee in callees]
        result = f"t{operation.outputs[0]}"
        yield _operation(operation.type.lower(), result, _entry(2, "x", *bindings), *blocks)
    yield from (_field(2, f"t{output}") for output in graph.outputs)


def _inputs(graph):
    return [_field(1, _field(1, f"t{given}"), TENSOR) for given in graph.inputs]


def write(module, path):
    body = _block({graph.name: graph for graph in module.graphs}, module.main)
    function = [*_inputs(module.main), _field(2, "CoreML6"), _entry(3, "CoreML6", *body)]
    path.write_bytes(_number(1, 7) + _field(2) + _field(502, _entry(2, "main", *function)))
