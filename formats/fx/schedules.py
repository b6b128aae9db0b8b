"""Inductor's schedule, as in `ir_pre_fusion.txt` and `ir_post_fusion.txt`.

op0_op1: FusedSchedulerNode(SchedulerNode,SchedulerNode)       a kernel
op0_op1.snodes[0] =
op0: SchedulerNode(ComputedBuffer)                             a node that was fused into it
op0.writes = [MemoryDep('buf0', c0, {c0: 4})]
op0.met_dependencies = [MemoryDep('arg0_1', c0, {c0: 64})]
op0.outputs = [
    buf0.layout = FixedLayout('cpu', torch.float32, size=[4], stride=[1])
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.tensors import UNTYPED, Type, tensor_type
from irdump.model import CALL, Graph, GraphBuilder, Operation, UniqueNames, dtype_name
from irdump.notation.literals import quote
from irdump.plugin.source import Source

GENERATED, LIBRARY = "generated", "library"

_HEADER = re.compile(r"(?m)^ *+(\w++): (\w*(?:SchedulerNode|Fused\w+))\(([\w,]*+)\)$")
_SINGLE = ("SchedulerNode", "ExternKernelSchedulerNode", "NopKernelSchedulerNode")
_DEPENDENCY = re.compile(r"(?:Memory|Star)Dep\((?:name=)?'(\w++)'")
_LAYOUT = re.compile(
    r"(?m)^ *+(\w+)[._]layout = (\w++)\("
    r"(?:'([\w:]++)', torch\.(\w++), size=\[([^\]\n]*+)\], stride=\[([^\]\n]*+)\])?"
)
_FACT = re.compile(r"(?m)^ *+(\w++)\.(aliases|mutations|users) =\s++\[([^\[\]]*+)\]")
_NAME = re.compile(r"'(\w++)'")
_KERNEL = re.compile(r"\.node\.kernel = (\S++)")
_STEP = re.compile(r" = ops\.(?:reduction\([\w.]++, [\w.]++, '(\w++)'|(\w++)\()")
_PLUMBING = frozenset("load store store_reduction constant index_expr".split())
_WITHOUT_BYTES = ("NoneLayout", "MultiOutputLayout")


@dataclass(slots=True)
class _Node:
    name: str
    type: str
    backend: str | None
    reads: list[str]
    writes: list[str]
    computes: list[str] = field(default_factory=list)
    members: list["_Node"] = field(default_factory=list)


def read_schedule(
    excerpt: Excerpt, text: str, graph: Graph, source: Source, names: UniqueNames
) -> list[Graph]:
    """Return `graph`, which may have its inputs already, and one graph for each fused kernel."""
    kernels = list(_kernels(excerpt, text))
    buffers = _Buffers(text)
    nodes = {node.name for kernel in kernels for node in (kernel, *kernel.members)}
    if missing := sorted(buffers.users - nodes):
        source.warn(f"has no node {quote(missing[0])}, which another names; it may be cut short")
    graph.name = names.take("main")
    builder = GraphBuilder[str](graph)
    builder.update({str(operand.name): operand.id for operand in graph.operands})
    written = {name for kernel in kernels for name in kernel.writes}
    read = dict.fromkeys(name for kernel in kernels for name in kernel.reads)
    for name in read:
        if name not in written and name not in builder:
            buffers.add_input(builder, name)
    graphs = [graph]
    for kernel in kernels:
        if kernel.members:
            # The rest lie inside the kernel, and are mostly never stored.
            kernel.writes = [name for name in kernel.writes if name in read or buffers.lasts(name)]
            graphs.append(_inside(kernel, names.take(kernel.name), buffers))
        operation = buffers.add_operation(builder, kernel)
        if kernel.members:
            operation.subgraphs[CALL] = graphs[-1].name
    for operand in graph.operands:
        if operand.name in written:
            operand.updates = builder.get(buffers.mutations.get(operand.name, ""))
            operand.view_of = builder.get(buffers.aliases.get(operand.name, ""))
    graph.outputs = [builder[name] for name in buffers.outputs if name in builder]
    return graphs


def _kernels(excerpt: Excerpt, text: str) -> Iterator[_Node]:
    headers = list(_HEADER.finditer(text))
    kernel = None
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        is_member = text[max(0, header.start() - 99) : header.start()].rstrip().endswith("] =")
        if kernel and not is_member:
            yield _whole(kernel)
        body = text[header.end() : following.start() if following else len(text)]
        if not _is_complete(header, body):
            line = text.count("\n", 0, header.start())
            raise excerpt.error(
                "this node is not whole; the text may be cut short", line, header[0]
            )
        if header[2] not in _SINGLE:
            if not (kernel and is_member):
                kernel = _Node(header[1], "fused", GENERATED, [], [])
        elif kernel and is_member:
            kernel.members.append(_node(header, body))
        else:
            kernel = _node(header, body)
    if kernel:
        yield _whole(kernel)


def _is_complete(header: re.Match[str], body: str) -> bool:
    if header[2] not in _SINGLE:
        return ".snodes[0] =" in body
    if header[2] == "ExternKernelSchedulerNode":
        return bool((kernel := _KERNEL.search(body)) and body[kernel.end() :])
    is_loop = header[3] == "ComputedBuffer" and header[2] == "SchedulerNode"
    return (" return " if is_loop else ".users = ") in body


def _node(header: re.Match[str], body: str) -> _Node:
    name, scheduled_as, kind = header.groups()
    writes, _, rest = body.partition(f"{name}.unmet_dependencies")
    lists = (writes, rest.partition(f"{name}.outputs")[0])
    written, read = (list(dict.fromkeys(_DEPENDENCY.findall(text))) for text in lists)
    node = _Node(name, kind or scheduled_as, None, read, written)
    if (kernel := _KERNEL.search(body)) and kernel[1] != "None":
        node.type, node.backend = kernel[1].removeprefix("torch.ops."), LIBRARY
    elif scheduled_as == "SchedulerNode":
        steps = _STEP.findall(body)
        node.backend = GENERATED
        node.computes = [
            name for name in dict.fromkeys(map("".join, steps)) if name not in _PLUMBING
        ]
        if kind == "ComputedBuffer":
            node.type = "reduction" if any(reduction for reduction, _ in steps) else "pointwise"
    return node


def _whole(kernel: _Node) -> _Node:
    """Return the kernel with what its members read, write and compute."""
    if members := kernel.members:
        written = dict.fromkeys(name for member in members for name in member.writes)
        read = dict.fromkeys(name for member in members for name in member.reads)
        kernel.writes, kernel.reads = list(written), [name for name in read if name not in written]
        kernel.computes = list(dict.fromkeys(name for node in members for name in node.computes))
    return kernel


def _inside(kernel: _Node, name: str, buffers: "_Buffers") -> Graph:
    """Return the graph of a fused kernel's members."""
    builder = GraphBuilder[str](Graph(name))
    for buffer in kernel.reads:
        buffers.add_input(builder, buffer)
    for member in kernel.members:
        buffers.add_operation(builder, member)
    builder.graph.outputs = [builder[buffer] for buffer in kernel.writes]
    return builder.graph


class _Buffers:
    """What the schedule says of each buffer, wherever it does."""

    def __init__(self, text: str) -> None:
        self.types: dict[str, Type | None] = {}
        """None for one that only stands for several results, or for a write."""
        for name, layout, _, dtype, sizes, strides in dict.fromkeys(_LAYOUT.findall(text)):
            if dtype:
                self.types[name] = tensor_type(dtype_name(dtype), sizes, strides, None)
            elif layout in _WITHOUT_BYTES:
                self.types[name] = None
        self.aliases: dict[str, str] = {}
        self.mutations: dict[str, str] = {}
        self.outputs: dict[str, None] = {}
        self.users: set[str] = set()
        for name, fact, listed in _FACT.findall(text):
            others = _NAME.findall(listed)
            if fact == "users":
                self.users.update(others)
                self.outputs |= {name: None} if "node=OUTPUT" in listed else {}
            elif others:
                (self.aliases if fact == "aliases" else self.mutations)[name] = others[0]

    def lasts(self, name: str) -> bool:
        """Return whether the buffer matters even if no kernel reads it."""
        return name in self.outputs or name in self.mutations or name in self.aliases

    def _define(self, builder: GraphBuilder[str], name: str) -> int:
        stated = self.types.get(name, UNTYPED)
        operand = builder.define(name, (stated or UNTYPED).operand(0, name))
        operand.size = 0 if stated is None else None
        return operand.id

    def add_input(self, builder: GraphBuilder[str], name: str) -> None:
        builder.graph.inputs.append(operand_id := self._define(builder, name))
        builder.graph.operands[operand_id].role = "input"

    def add_operation(self, builder: GraphBuilder[str], node: _Node) -> Operation:
        for name in node.writes:
            if name not in builder:
                self._define(builder, name)
        operation = builder.add_operation(node.type, node.reads, node.writes, name=node.name)
        operation.backend = node.backend
        if node.computes:
            operation.attrs["computes"] = node.computes
        return operation
