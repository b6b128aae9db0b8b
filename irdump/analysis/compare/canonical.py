"""The canonical form: the same bytes for the same graph, and few changed lines for a small edit."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace

from irdump.analysis.compare.fields import MARK, ignored_names, without
from irdump.analysis.compare.net import NODE_MASK, OVERWRITES, Net, nets
from irdump.model import LINKS, Graph, Module, Operand, UniqueNames
from irdump.model.collector import paused_collector
from irdump.model.index import present
from irdump.model.walks import postorder
from irdump.notation.full import declared_operands
from irdump.transforms.editing import renumber_steps


def canonical(module: Module, *, ignore: str | Iterable[str] = ()) -> Module:
    """The module with ids, unstated order and the names of temporaries all made from its structure.

    Times and notes are dropped, and so is what `ignore` names, as for `diff`.
    """
    with paused_collector():
        module = without(module, ignored_names(ignore))
        all_nets = nets(module)
        tops = sorted(name for name, net in all_nets.items() if net.is_top)
        tops.sort(key=lambda name: name != module.main.name)
        unique = UniqueNames()
        new_names = {name: unique.take(name) for name in tops}
        queue: deque[tuple[str, Form | None]] = deque((name, None) for name in tops)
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
        return Module(module.format, None, module.attrs, graphs, arenas, canonical=True)


class Form:
    """The names, ids and order of one graph.

    A temporary is named after its anchor, the type of its operation, and how many such came
    before it. The anchor is the weight or input that the operation reads, or else the anchor of
    its first argument. So an edit renames nothing beyond the next weight.
    """

    def __init__(self, net: Net, caller: "Form | None") -> None:
        self.net = net
        self.caller = caller
        self.names: dict[int | None, str] = {}
        self.node_names: dict[int, str] = {}
        self._unique = UniqueNames()
        self._uses: Counter[str] = Counter()
        self.nodes = self._operation_order()
        self._name_temporaries(self._name_anchors())
        self.ids = self._number()

    def _operation_order(self) -> list[int]:
        net, operations = self.net, self.net.operations
        stated = [node for node, each in enumerate(operations) if each.step is not None]
        stated.sort(key=lambda node: operations[node].step or 0)
        # Where an operand is written twice, the order of the lines says which write a read means.
        fields = (field for links in net.links.values() for _, field in links)
        if not net.graph.single_assignment or OVERWRITES in fields:
            return list(range(len(operations)))
        fixed = set(stated)

        def unscheduled_upstream(node: int) -> list[int]:
            return [other for other in net.upstream[node] if other not in fixed]

        order = postorder([*stated, *net.order], unscheduled_upstream) if stated else net.order
        return [node for node in order if node < len(operations)]

    def _take_real(self, name: str) -> str:
        self._uses[name] += 1
        is_clear = self._uses[name] == 1 and MARK not in name
        return name if is_clear else f"{name}{MARK}{self._uses[name]}"

    def _make_up(self, anchor: str, word: str) -> str:
        word = word.replace(MARK, "")
        return self._unique.take(f"{anchor}{MARK}{f'_{word}' if word.isdigit() else word}")

    def _name_anchors(self) -> dict[int, str]:
        """Name what has a real name or a fixed position. Gives the nodes that others go by."""
        net = self.net
        anchors: dict[int, str] = {}
        for node in net.order:
            for operand in map(net.operands.get, net.results[node]):
                if operand is None or operand.id in self.names:
                    continue
                if name := net.given_name(operand, node):
                    self.names[operand.id] = anchors[node] = self._take_real(name)
                elif self.caller and operand.outer in self.caller.names:
                    outer = self.caller.names[operand.outer]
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

    def _name_temporaries(self, named: dict[int, str]) -> None:
        net = self.net
        anchors = {node: name.removeprefix(MARK) for node, name in named.items()}
        for node in net.order:
            upstream = [other for other in net.upstream[node] if other in anchors]
            if node not in anchors and upstream:
                weights = (other for other in upstream if other in named and self._is_weight(other))
                anchors[node] = anchors[next(weights, upstream[0])]
        # A constant has nothing upstream, so it goes by the first operation that uses it.
        borrowed: dict[int, str] = {}
        for node in reversed(net.order):
            if (anchor := anchors.get(node) or borrowed.get(node)) and node != net.outputs_node:
                borrowed.update(dict.fromkeys(net.upstream[node], anchor))
        for node in net.order:
            anchor = anchors.get(node) or borrowed.get(node, "")
            operation, results = net.operation(node), net.results[node]
            operands = [net.operands.get(each) for each in results]
            if operation:
                self.node_names[node] = self._make_up(anchor, operation.type)
            for slot, operand in enumerate(operands):
                if operand is None or operand.id in self.names:
                    continue
                if operation is None:
                    name = self._make_up(anchor, net.role(operand) or "operand")
                elif len(results) == 1:
                    name = self.node_names[node]
                else:
                    name = self._unique.take(f"{self.node_names[node]}.{slot}")
                self.names[operand.id] = name

    def _is_weight(self, node: int) -> bool:
        operand = self.net.operand(node)
        return operand is not None and operand.role in ("parameter", "constant", "state")

    def _number(self) -> dict[int | None, int | None]:
        """Ids in the order in which the text declares operands, which is how it reads back."""
        net = self.net
        position = {each: at for at, each in enumerate(net.graph.inputs)}
        declared = sorted(
            declared_operands(net.graph),
            key=lambda each: (
                each.role != "input",
                position.get(each.id, len(position)),
                self.names[each.id],
            ),
        )
        results = [each for node in self.nodes for each in net.results[node]]
        ordered = dict.fromkeys([*(operand.id for operand in declared), *results])
        known = [each for each in ordered if each in net.operands]
        ids: dict[int | None, int | None] = {old: new for new, old in enumerate(known)}
        ids[None] = None
        # An id that names no operand is negative, so that it cannot come to name one.
        dangling = (each for node in net.order for each in net.results[node] if each not in ids)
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
                inputs=[ids[each] for each in old.inputs],
                outputs=[ids[each] for each in old.outputs],
                subgraphs={
                    role: graph_names.get(name, name) for role, name in old.subgraphs.items()
                },
                dependencies=present(ids[each] for each in net.needs.get(node, ())),
                seconds=None,
                notes={},
                scope=(),
                location=None,
                stack=(),
            )
            operations.append(operation)
        return replace(
            net.graph,
            name=graph_names[net.graph.name],
            inputs=[ids[each] for each in net.graph.inputs],
            outputs=[ids[each] for each in net.graph.outputs],
            operands=list(map(self._operand, net.graph.operands)),
            operations=renumber_steps(operations),
            notes={},
        )

    def _operand(self, old: Operand) -> Operand:
        operand = replace(
            old,
            name=self.names[old.id],
            role=self.net.role(old),
            external=None,
            notes={},
            storage=None,
        )
        for field in ("id", *LINKS):
            setattr(operand, field, self.ids[getattr(old, field)])
        if self.caller and old.outer is not None:
            operand.outer = self.caller.ids.get(old.outer, -1)
        if old.value is not None:
            operand.digest = None
        return operand
