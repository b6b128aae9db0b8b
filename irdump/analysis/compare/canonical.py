"""The canonical form: the same bytes for the same graph, and few changed lines for a small edit.

The order comes from net.py. Names must come from structure too, but numbering the operations would
let one insertion rename all that follow. So the count starts again at every weight. A temporary is
named after its anchor, the type of its operation, and how many such came before it:

    x -> MatMul ------> Relu -------> Relu ---------> MatMul ------> Relu
         fc1.w~MatMul   fc1.w~Relu    fc1.w~Relu#2    fc2.w~MatMul   fc2.w~Relu

The anchor is the weight that the operation reads, or else that of the argument with the most
weights behind it. An edit then renames nothing beyond the next weight. A matrix with no name of its
own is counted from the last real name, among those that the same type reads: `x~MatMul_2`.
"""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from irdump.model import LINKS, Graph, Module, Operand, Operation, UniqueNames
from irdump.model.collector import paused_collector
from irdump.model.fields import later_fields
from irdump.model.index import present
from irdump.notation.full import declared_operands
from irdump.structure.fields import MARK, folded_parts, ignored_names
from irdump.structure.net import NODE_MASK, Net, nets
from irdump.transforms.comparable import comparable, top_level_names
from irdump.transforms.digests import with_digests
from irdump.transforms.editing import renumber_steps

_BORDERS_IN_A_NAME = 4


def canonical(module: Module, *, ignore: str | Iterable[str] = ()) -> Module:
    """Return the module with ids, unstated order and temporaries' names made from its structure.

    Times, scopes and notes are dropped, and so is what `ignore` names, as for `diff`.
    """
    with paused_collector():
        ignored = ignored_names(ignore)
        module = module if "weights" in ignored else with_digests(module)
        module = renumber_steps(comparable(module, ignored))
        all_nets = nets(module)
        tops = top_level_names(all_nets)
        main, *others = tops
        unique = UniqueNames()
        new_names = {tops[name]: unique.take(name) for name in (main, *sorted(others))}
        queue: deque[tuple[str, Form | None]] = deque((name, None) for name in new_names)
        graphs = []
        while queue:
            name, caller = queue.popleft()
            form = Form(all_nets[name], caller)
            for node in form.nodes:
                for role, callee in sorted(form.net.operations[node].subgraphs.items()):
                    if callee in all_nets and callee not in new_names:
                        new_names[callee] = unique.take(f"{form.node_names[node]}:{role}")
                        queue.append((callee, form))
            graphs.append(form.graph(new_names))
        arenas = sorted(module.arenas, key=lambda arena: arena.name)
        return Module(module.format, None, module.attrs, graphs, arenas, {}, True, module.dialect)


def _dropped(kind: type) -> dict[str, Any]:
    """Return blanks for the notes, and for the fields after version 1 that are not compared."""
    return {"notes": {}, **_later_blanks(kind)}


@cache
def _later_blanks(kind: type) -> dict[str, Any]:
    fields = later_fields(kind).values()
    return {field.name: field.blank() for field in fields if field.about.compared == "never"}


def _shortened(name: str) -> str:
    """Return a capture's name without all but its first few borders, so that depth adds nothing."""
    border = f"{MARK}outer"
    return border.join(name.split(border, _BORDERS_IN_A_NAME)[:_BORDERS_IN_A_NAME])


class Anchor(NamedTuple):
    name: str
    real_name: str
    """The last name on the way here that was not made up."""
    depth: int = 0
    """How many weights lie on the longest path to here."""
    is_weight: bool = False


class Form:
    """The names, ids and order of one graph."""

    def __init__(self, net: Net, caller: "Form | None") -> None:
        self.net = net
        self.caller = caller
        self.names: dict[int | None, str] = {}
        self.node_names: dict[int, str] = {}
        self._unique = UniqueNames()
        self._uses: Counter[str] = Counter()
        self.nodes = net.run_order()
        self._name_temporaries(self._name_anchors())
        self.ids = self._number()

    def _take_real(self, name: str) -> str:
        self._uses[name] += 1
        is_clear = self._uses[name] == 1 and MARK not in name
        return name if is_clear else f"{name}{MARK}{self._uses[name]}"

    def _make_up(self, anchor: str, word: str) -> str:
        word = word.replace(MARK, "")
        return self._unique.take(f"{anchor}{MARK}{f'_{word}' if word.isdigit() else word}")

    def _name_anchors(self) -> dict[int, str]:
        """Name what has a real name or a fixed position. Return those nodes' names."""
        net = self.net
        anchors: dict[int, str] = {}
        for node in net.order:
            for operand in map(net.operands.get, net.results[node]):
                if operand is None or operand.id in self.names:
                    continue
                if name := net.given_name(operand, node):
                    self.names[operand.id] = anchors[node] = self._take_real(name)
                elif self.caller and operand.outer in self.caller.names:
                    outer = _shortened(self.caller.names[operand.outer])
                    self.names[operand.id] = anchors[node] = self._make_up(outer, "outer")
        for position, value in enumerate(net.inputs[net.inputs_node]):
            if (operand := net.operand(value)) and operand.id not in self.names:
                name = self._make_up("", f"in{position}")
                self.names[operand.id] = anchors[value & NODE_MASK] = name
        for value in net.inputs[net.outputs_node]:
            operand = net.operand(value)
            if operand and operand.id not in self.names and (name := net.output_name(operand)):
                self.names[operand.id] = self._take_real(name)
        return anchors

    def _anchors(self, named: dict[int, str]) -> dict[int, str]:
        """Return the anchor of each node that has a weight or an input upstream."""
        net = self.net
        anchors = {
            node: Anchor(name.removeprefix(MARK), name.removeprefix(MARK), 0, self._is_weight(node))
            for node, name in named.items()
            # A scalar is more often a part of the code than of the model, and comes and goes.
            if not (self._is_weight(node) and net.operands[net.operand_id(node)].shape == ())
        }
        matrices: Counter[str] = Counter()
        for node in net.order:
            if node in anchors:
                continue
            arguments = [anchors[other] for other in net.upstream[node] if other in anchors]
            deepest = max(arguments, key=lambda anchor: anchor.depth, default=Anchor("", ""))
            weight = next((anchor for anchor in arguments if anchor.is_weight), None)
            matrix = next(filter(self._is_nameless_matrix, net.upstream[node]), None)
            if weight is None and matrix is not None and net.operation(node):
                stem = f"{deepest.real_name}{MARK}{net.kind(node).replace(MARK, '')}"
                matrices[stem] += 1
                name = self._unique.take(f"{stem}_{matrices[stem]}")
                self.names[net.operand_id(matrix)] = name
                weight = Anchor(name.removeprefix(MARK), deepest.real_name)
            if weight:
                # A weight that is transposed or dequantised for one reader is still that weight.
                is_fixed = all(anchor.is_weight for anchor in arguments)
                is_weight = is_fixed and len(net.readers[node]) == 1
                depth = deepest.depth + (not is_fixed)
                anchors[node] = Anchor(weight.name, weight.real_name, depth, is_weight)
            elif arguments:
                anchors[node] = deepest
        return {node: anchor.name for node, anchor in anchors.items()}

    def _name_temporaries(self, named: dict[int, str]) -> None:
        net = self.net
        anchors = self._anchors(named)
        # A constant has nothing upstream, so it goes by the first operation that uses it.
        borrowed: dict[int, str] = {}
        for node in reversed(net.order):
            if (anchor := anchors.get(node) or borrowed.get(node)) and node != net.outputs_node:
                borrowed.update(dict.fromkeys(net.upstream[node], anchor))
        for node in net.order:
            anchor = anchors.get(node) or borrowed.get(node, "")
            operation, results = net.operation(node), net.results[node]
            operands = list(map(net.operands.get, results))
            if operation:
                self.node_names[node] = self._make_up(anchor, operation.type)
            for slot, operand in enumerate(operands):
                if operand is None or operand.id in self.names:
                    continue
                if operation is None:
                    name = self._source_name(node, anchor, net.role(operand) or "operand")
                elif len(results) == 1:
                    name = self.node_names[node]
                else:
                    name = self._unique.take(f"{self.node_names[node]}.{slot}")
                self.names[operand.id] = name

    def _source_name(self, node: int, anchor: str, role: str) -> str:
        """Return a name for a nameless operand that no operation gives."""
        kinds = Counter(map(self.net.kind, self.net.readers[node]))
        if kinds.total() < 2 or not self._is_weight(node):
            return self._make_up(anchor, role)
        # Renaming what many read would change many lines, so it goes by no single place.
        return self._make_up("", f"{max(sorted(kinds), key=kinds.__getitem__)}.{role}")

    def _is_nameless_matrix(self, node: int) -> bool:
        net = self.net
        if not net.is_source(node) or len(net.readers[node]) > 1 or not self._is_weight(node):
            return False
        operand = net.operands[net.operand_id(node)]
        return operand.id not in self.names and (operand.shape is None or len(operand.shape) > 1)

    def _is_weight(self, node: int) -> bool:
        operand = self.net.operand(node)
        return operand is not None and operand.role in ("parameter", "constant", "state")

    def _number(self) -> dict[int | None, int | None]:
        """Return new ids, in the order in which the text declares operands and so reads back."""
        net = self.net
        position = {end: at for at, end in enumerate(net.graph.inputs)}
        declared = sorted(
            declared_operands(net.graph),
            key=lambda operand: (
                operand.role != "input",
                position.get(operand.id, len(position)),
                self.names[operand.id],
            ),
        )
        results = [result for node in self.nodes for result in net.results[node]]
        ordered = dict.fromkeys([*(operand.id for operand in declared), *results])
        known = filter(net.operands.__contains__, ordered)
        ids: dict[int | None, int | None] = {old: new for new, old in enumerate(known)}
        ids[None] = None
        # An id that names no operand is negative, so that it cannot come to name one.
        dangling = (old for node in net.order for old in net.results[node] if old not in ids)
        ids.update({old: -1 - at for at, old in enumerate(dict.fromkeys(dangling))})
        return ids

    def graph(self, graph_names: dict[str, str]) -> Graph:
        net, ids = self.net, self.ids
        operations = []
        for position, node in enumerate(self.nodes):
            old = net.operations[node]
            operation = replace(
                old,
                id=position,
                name=None,
                inputs=[ids[read] for read in old.inputs],
                outputs=[ids[result] for result in old.outputs],
                subgraphs={
                    role: graph_names.get(name, name) for role, name in old.subgraphs.items()
                },
                dependencies=present(ids[need] for need in net.needs.get(node, ())),
                seconds=None,
                **_dropped(Operation),
            )
            operations.append(operation)
        return replace(
            net.graph,
            name=graph_names[net.graph.name],
            inputs=[ids[end] for end in net.graph.inputs],
            outputs=[ids[end] for end in net.graph.outputs],
            operands=list(map(self._operand, net.graph.operands)),
            operations=operations,
            **_dropped(Graph),
        )

    def _operand(self, old: Operand) -> Operand:
        operand = replace(
            old,
            name=self.names[old.id],
            role=self.net.role(old),
            external=None,
            **_dropped(Operand),
        )
        for field in ("id", *LINKS):
            setattr(operand, field, self.ids[getattr(old, field)])
        if self.caller and old.outer is not None:
            operand.outer = self.caller.ids.get(old.outer, -1)
        if old.value is not None and not folded_parts(old.digest):
            operand.digest = None
        return operand
