"""The graph in the payload of an XNNPACK delegate, which is a FlatBuffer of its own."""

import struct
from functools import partial
from typing import Any

from irdump.decoding.flatbuffer import Field, File, Range, Tables
from irdump.decoding.stored import Recoded, Stored, stored_in, translated
from irdump.decoding.ties import Place
from irdump.decoding.weights import set_contents
from irdump.errors import ReadError
from irdump.formats.executorch import schema
from irdump.formats.executorch.schema import XNN_CONSTANT, XNN_GRAPH, XNN_NODE, XNN_TENSOR
from irdump.formats.executorch.storage import Storage, part
from irdump.formats.executorch.xnnpack_nodes import NODES
from irdump.model import UNKNOWN_TYPE, Contents, Graph, Operand, Operation, Value
from irdump.model.contents import packed_codes

# The offset and size of the graph, and of the constants. The oldest payloads have no header.
_HEADER = struct.Struct("<10xIIIQ")
_IDENTIFIERS = (b"XH00", b"XN00", b"XN01")
_NO_VALUE = 0xFFFFFFFF

_FIELD_TYPES = {
    **dict.fromkeys(("alpha", "negative_slope", "padding_value"), "f"),
    **dict.fromkeys(("new_shape", "offsets", "perm", "post_paddings", "pre_paddings"), "[I]"),
    "sizes": "[I]",
}
_DTYPES = "- f32 f16 i8 u8 i32 i8 i32 i4 i8 i4 i8 i32 f32 bf16".split()
_PER_CHANNEL, _PER_TENSOR, _PER_TOKEN, _PER_GROUP = range(1, 5)
_less_8 = partial(translated, bytes(byte ^ 0x88 for byte in range(256)))


def is_payload(file: File, payload: Range) -> bool:
    start, size = payload
    return size >= _HEADER.size and file.data[start + 4 : start + 8] in _IDENTIFIERS


def read(file: File, storage: Storage, payload: Range) -> Graph:
    flatbuffer: Range | None = payload
    constants: Range | None = (0, 0)
    if file.data[payload[0] + 4 : payload[0] + 8] == b"XH00":
        header = _HEADER.unpack_from(file.data, payload[0])
        flatbuffer, constants = part(payload, *header[:2]), part(payload, *header[2:])
    if flatbuffer is None or constants is None:
        raise ReadError("an XNNPACK header points outside its payload", f"byte {payload[0]}")
    root = file.root(*flatbuffer)
    reader = _ValueReader(file, storage, root, constants)
    [values] = root.table_vectors(XNN_GRAPH.xvalues)
    operands = list(filter(None, values.unions(schema.XNN_VALUE.xvalue_union_type, reader.read)))

    # A call passes its arguments in the order of their external ids.
    def externals(slot: int) -> list[int | None]:
        ids = root.vectors(slot, "I")[0]
        return [*sorted(ids, key=lambda value_id: reader.external_ids.get(value_id, 0))]

    inputs, outputs = externals(XNN_GRAPH.input_ids), externals(XNN_GRAPH.output_ids)
    given = set(inputs)
    for operand in operands:
        if operand.id in given:
            operand.role = "input"
    operations = _operations(file, root.table_vectors(XNN_GRAPH.xnodes)[0])
    return Graph("", "lowered", inputs, outputs, operands, operations)


def _operations(file: File, nodes: Tables) -> list[Operation]:
    decoded = nodes.unions(XNN_NODE.xnode_union_type, partial(_nodes_of_kind, file))
    operations = [operation or Operation(0, UNKNOWN_TYPE) for operation in decoded]
    for index, handle in enumerate(nodes.scalars(XNN_NODE.debug_handle, "I")):
        operations[index].id = index
        operations[index].notes["debug_handle"] = handle
    indices, clamped = nodes.having(XNN_NODE.output_min_max)
    bounds = clamped.tables(XNN_NODE.output_min_max)
    lows = bounds.scalars(schema.XNN_BOUNDS.output_min, "f", 0.0)
    highs = bounds.scalars(schema.XNN_BOUNDS.output_max, "f", 0.0)
    for index, low, high in zip(indices, lows, highs, strict=True):
        operations[index].attrs |= {"output_min": low, "output_max": high}
    return operations


def _nodes_of_kind(file: File, tag: int, nodes: Tables) -> list[Operation]:
    if tag > len(NODES):
        message = f"XNNPACK nodes of kind {tag} are new to irdump, and print with no operands"
        file.warn("node", message)
        return [Operation(0, f"XNNNode{tag}") for _ in nodes.positions]
    type, names = NODES[tag - 1]
    columns: dict[str, list[list[Any]]] = {}
    for slot, name in enumerate(names.split()):
        if name != "-":
            code = _FIELD_TYPES.get(name, "I")
            field = Field(name, slot, code, 0.0 if code == "f" else 0)
            columns.setdefault(name, []).append(nodes.column(field))
    operations = []
    for row in range(len(nodes)):
        fields = {name: [column[row] for column in group] for name, group in columns.items()}
        inputs = [None if value_id == _NO_VALUE else value_id for value_id in fields.pop("input")]
        outputs = fields.pop("output")
        attrs = {name: items if len(items) > 1 else items[0] for name, items in fields.items()}
        if not attrs["flags"]:
            del attrs["flags"]
        operations.append(Operation(0, f"XNN{type}", None, inputs, outputs, {**attrs}))
    return operations


def _decoded(operand: Operand, stored: Stored) -> Contents:
    """Return the handle on a weight. XNNPACK adds 8 to an `i4`, and pads each row to a byte."""
    if operand.dtype != "i4":
        return stored
    row = (operand.shape or (1,))[-1]
    if isinstance(row, int) and row % 2:
        return Recoded([stored], partial(_without_padding, row))
    return Recoded([stored], _less_8)


def _without_padding(row: int, stored: Contents) -> list[bytes]:
    codes = [code for piece in _less_8(stored) for byte in piece for code in (byte, byte >> 4)]
    del codes[row :: row + 1]
    return [packed_codes(codes, 4)]


class _ValueReader:
    def __init__(self, file: File, storage: Storage, root: Tables, constants: Range) -> None:
        self.file = file
        self.ties = storage.ties
        self.data_files = storage.data_files
        self.external_ids: dict[int, int] = {}
        [entries] = root.table_vectors(XNN_GRAPH.constant_data)
        self.keys = dict(enumerate(entries.strings(XNN_CONSTANT.named_key)))
        stated = zip(
            self.keys.values(),
            entries.scalars(XNN_CONSTANT.offset, "Q"),
            entries.scalars(XNN_CONSTANT.size, "Q"),
            strict=True,
        )
        ranges = [storage.named(key) if key else part(constants, *rest) for key, *rest in stated]
        [inline] = root.table_vectors(XNN_GRAPH.constant_buffer)
        self.constants = dict(enumerate(ranges or inline.ranges(schema.BYTES.storage)))

    def read(self, tag: int, values: Tables) -> list[Operand]:
        if tag == 1:
            return self._tensors(values)
        if tag > 2:
            raise ReadError(f"XNNPACK values of kind {tag} are new to irdump, or damaged")
        operands = self._tensors(values.tables(schema.XNN_QUANTIZED.tensor_value))
        schemes = values.unions(schema.XNN_QUANTIZED.quant_params_type, self._quantization)
        for operand, entries in zip(operands, schemes, strict=True):
            operand.quantization = entries or {}
        return operands

    def _tensors(self, tensors: Tables) -> list[Operand]:
        operands = []
        for type, shape, constant, external_id, id in zip(
            tensors.scalars(XNN_TENSOR.datatype, "H"),
            tensors.vectors(XNN_TENSOR.dims, "I"),
            tensors.scalars(XNN_TENSOR.constant_buffer_idx, "I"),
            tensors.scalars(XNN_TENSOR.external_id, "I"),
            tensors.scalars(XNN_TENSOR.id_out, "I"),
            strict=True,
        ):
            dtype = _DTYPES[type] if 0 < type < len(_DTYPES) else f"type_{type}"
            operands.append(Operand(id, None, dtype, tuple(shape)))
            self.external_ids[id] = external_id
            if constant:
                self._set_contents(operands[-1], constant)
        return operands

    def _set_contents(self, operand: Operand, index: int) -> None:
        operand.role = "parameter"
        if place := self.constants.get(index):
            start, size = place
            if size:
                self.ties.add(operand, Place(None, start, start + size))
            if operand.dtype == "i4":
                operand.size = size
                stored = stored_in(operand, self.file.data, start, size)
                set_contents(operand, self.file.source, _decoded(operand, stored))
            else:
                self.file.set_contents(operand, start, size)
        elif key := self.keys.get(index):
            self.file.spend(len(key))
            operand.external = {"key": key}
            self.data_files.attach(operand, key, partial(_decoded, operand))
            self.ties.add(operand, Place(key))
        else:
            self.file.warn("data", f"a tensor names the data {index}, which is not in the file")

    def _quantization(self, tag: int, tables: Tables) -> list[dict[str, Value]]:
        if tag == _PER_TENSOR:
            scales = tables.scalars(schema.PER_TENSOR.scale, "f", 0.0)
            pairs = zip(scales, tables.scalars(schema.PER_TENSOR.zero_point, "i"), strict=True)
            return [{"scale": scale, "zero_point": zero_point} for scale, zero_point in pairs]
        if tag == _PER_TOKEN:
            counts = tables.scalars(schema.PER_TOKEN.num_nonbatch_dims, "i")
            return [{"dynamic": True, "num_nonbatch_dims": count} for count in counts]
        if tag == _PER_GROUP:
            # With a scale for every few weights, the scales are weights themselves.
            axes = tables.scalars(schema.PER_GROUP.channel_dim, "i")
            groups = zip(axes, tables.scalars(schema.PER_GROUP.group_size, "i"), strict=True)
            return [{"axis": axis, "group_size": size} for axis, size in groups]
        if tag == _PER_CHANNEL:
            columns = (
                tables.vectors(schema.PER_CHANNEL.scale, "f"),
                tables.scalars(schema.PER_CHANNEL.channel_dim, "i"),
                tables.scalars(schema.PER_CHANNEL.scale_buffer_idx, "I"),
            )
            return list(map(self._per_channel, *columns))
        self.file.warn("quantization", f"XNNPACK quantisation of kind {tag} is new to irdump")
        return [{"kind": tag} for _ in tables.positions]

    def _per_channel(self, scales: list[float], axis: int, index: int) -> dict[str, Value]:
        if index and (place := self.constants.get(index)):
            # Less than their size, because equal scales are stored once for many tensors.
            self.file.spend(place[1] // 4)
            scales = list(struct.unpack_from(f"<{place[1] // 4}f", self.file.data, place[0]))
        return {"scale": scales, "axis": axis} if scales else {"axis": axis}
