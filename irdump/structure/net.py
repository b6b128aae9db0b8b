"""A graph as bare dataflow, in an order that owes nothing to ids, names or the order of lines.

The idea: the outputs are in order, and so are the arguments of every operation. A walk that goes
depth first from the outputs, and lists a node once its arguments are listed, has no choice to make.

    x --> Relu --(0)--> Sub --> output          x, Relu, Tanh, Sub
    x --> Tanh --(1)--/                         whichever line the file has first

What reaches no output hangs from nodes that nothing reads. Those are sorted by a hash of all that
lies upstream of them, and symmetry.py settles the ties.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from functools import cached_property

from irdump.model import LINKS, Graph, Module, Operand, Operation, exact
from irdump.model.index import GIVEN_ROLES, present
from irdump.model.nesting import Nesting
from irdump.model.walks import inverted, postorder
from irdump.operators.made_up import is_made_up
from irdump.structure.fields import BY_VALUE, real_name
from irdump.structure.hashes import mix
from irdump.structure.symmetry import distinguish

# A value is one output of a node: the node's number, with the output's position in the high bits.
SLOT_SHIFT = 32
NODE_MASK = (1 << SLOT_SHIFT) - 1

OVERWRITES = "overwrites"


class Current(dict[int | None, int]):
    """The value that each operand id stands for. An id that names nothing gets a node."""

    def __init__(self, results: list[list[int | None]], inputs: list[list[int]]) -> None:
        self.results, self.inputs = results, inputs

    def __missing__(self, operand_id: int | None) -> int:
        return self.add_source(operand_id)

    def add_source(self, operand_id: int | None) -> int:
        node = self[operand_id] = len(self.results)
        self.results.append([operand_id])
        self.inputs.append([])
        return node


class Net:
    """The nodes are the operations, by position; the operands that start with a value, or that
    nothing writes; and three that stand for the inputs, the outputs and an omitted operand.
    """

    def __init__(
        self, graph: Graph, is_top: bool, is_canonical: bool, callees: Mapping[str, "Net"]
    ) -> None:
        self.graph = graph
        self.is_top = is_top
        self.is_canonical = is_canonical
        self.callees = callees
        self.operands: dict[int | None, Operand] = {
            operand.id: operand for operand in graph.operands
        }
        self.operations = graph.operations
        count = len(self.operations)
        self.inputs_node, self.outputs_node, self.nothing = count, count + 1, count + 2
        self.results: list[list[int | None]] = [operation.outputs for operation in self.operations]
        self.results += [[], [], []]
        self.inputs: list[list[int]] = [[] for _ in self.results]
        self.links: dict[int, dict[tuple[int, str], int]] = {}
        """Edges other than arguments, by the output's position and the field."""
        self.needs: dict[int, dict[int, int]] = {}
        """Dependencies, from operand id to value."""
        self._current = Current(self.results, self.inputs)
        self._connect()
        self.labels = self._labels()
        self.edges = self._all_edges()
        self.upstream = [[value & NODE_MASK for value in edges] for edges in self.edges]
        self.order = self._order()

    def operation(self, node: int) -> Operation | None:
        return self.operations[node] if node < len(self.operations) else None

    def operand_id(self, value: int) -> int | None:
        results = self.results[value & NODE_MASK]
        return results[value >> SLOT_SHIFT] if results else None

    def operand(self, value: int) -> Operand | None:
        return self.operands.get(self.operand_id(value))

    def is_source(self, node: int) -> bool:
        return node > self.nothing

    def source_node(self, operand_id: int) -> int:
        """Return the node of an operand that nothing has written yet."""
        return self._sources.get(operand_id, self.nothing)

    @cached_property
    def _sources(self) -> dict[int | None, int]:
        return {self.results[node][0]: node for node in range(self.nothing + 1, len(self.results))}

    def role(self, operand: Operand) -> str | None:
        return None if operand.role == "temporary" else operand.role

    def given_name(self, operand: Operand, node: int) -> str | None:
        """Return the name of a weight or of the model's input, if it is one that someone chose."""
        is_input = self.is_top and (operand.role == "input" or operand.id in self._input_ids)
        counts = (
            is_input
            or operand.role in ("parameter", "state")
            or (operand.role == "constant" and self.is_source(node))
        )
        return self._meant_name(operand, is_input) if counts else None

    def output_name(self, operand: Operand | None) -> str | None:
        """Return the name by which callers of the model know this output, if someone chose it."""
        if operand is None or not self.is_top or operand.role == "temporary":
            return None
        return self._meant_name(operand, operand.id in self._input_ids)

    def _meant_name(self, operand: Operand, is_input: bool) -> str | None:
        name = real_name(operand.name, self.is_canonical)
        return None if name is None or is_made_up(name, is_input=is_input) else name

    @cached_property
    def _input_ids(self) -> set[int | None]:
        return set(self.graph.inputs)

    def _connect(self) -> None:
        graph, current = self.graph, self._current
        # Until an operand has been written, a read means its first write: the graph is unsorted.
        for node in reversed(range(len(self.operations))):
            for slot, operand_id in enumerate(self.results[node]):
                current[operand_id] = node | slot << SLOT_SHIFT
        current[None] = self.nothing
        valued: set[int | None] = set()
        linked: set[int | None] = set()
        for operand in graph.operands:
            if operand.id not in current or (
                not graph.single_assignment
                and (operand.role in GIVEN_ROLES or operand.id in self._input_ids)
            ):
                current.add_source(operand.id)
                valued.add(operand.id)
            if (operand.gradient_of, operand.view_of, operand.updates) != (None, None, None):
                linked.add(operand.id)
        for operand_id in linked & valued:
            self._link(current[operand_id], 0, operand_id, current)
        self.inputs[self.inputs_node] = [current[end] for end in graph.inputs]
        for node, operation in enumerate(self.operations):
            self.inputs[node] = [current[read] for read in operation.inputs]
            if operation.dependencies:
                self.needs[node] = {need: current[need] for need in operation.dependencies}
            for slot, operand_id in enumerate(operation.outputs):
                if operand_id in linked:
                    self._link(node, slot, operand_id, current)
                if operand_id in valued:
                    self.links.setdefault(node, {})[slot, OVERWRITES] = current[operand_id]
                if operand_id is not None:
                    current[operand_id] = node | slot << SLOT_SHIFT
                    valued.add(operand_id)
        self.inputs[self.outputs_node] = [current[end] for end in graph.outputs]

    def _link(self, node: int, slot: int, operand_id: int | None, current: Current) -> None:
        for field in LINKS:
            if (target := getattr(self.operands[operand_id], field)) is not None:
                self.links.setdefault(node, {})[slot, field] = current[target]

    def _all_edges(self) -> list[list[int]]:
        edges = self.inputs.copy()
        for node, links in self.links.items():
            edges[node] = edges[node] + [links[key] for key in sorted(links)]
        for node, needs in self.needs.items():
            # A source lists these by id or by line, and neither may decide the order here.
            alike = sorted(needs, key=lambda need: ascii(self.labels[needs[need] & NODE_MASK]))
            ordered = (need for need in (*self.captured(node), *alike) if need in needs)
            self.needs[node] = {need: needs[need] for need in ordered}
            edges[node] = [*edges[node], *self.needs[node].values()]
        return edges

    def captured(self, node: int) -> list[int]:
        """Return the operands of this graph that the operation's subgraphs capture."""
        subgraphs = self.operations[node].subgraphs
        callees = (self.callees.get(subgraphs[role]) for role in sorted(subgraphs))
        return [outer for callee in callees if callee for outer in callee.captures]

    def captured_value(self, operand_id: int, node: int) -> int | None:
        """Return what a subgraph of that operation gets when it captures the operand."""
        return self.needs.get(node, {}).get(operand_id, self._current.get(operand_id))

    @cached_property
    def captures(self) -> list[int]:
        sources = (self.operand(node) for node in self.order if self.is_source(node))
        return [source.outer for source in sources if source and source.outer is not None]

    def kind(self, node: int) -> str:
        """Return the least that two nodes must share to be taken for one."""
        if node < len(self.operations):
            return self.operations[node].type
        return "<operand>" if self.is_source(node) else f"<{node - len(self.operations)}>"

    def _labels(self) -> list[Hashable]:
        """Return what each node is, from the fields that any source would know."""
        labels: list[Hashable] = []
        for node, operation in enumerate(self.operations):
            label: Hashable = (operation.type, len(operation.inputs), len(operation.outputs))
            if operation.attrs or not operation.inputs:
                label = (label, exact(operation.attrs), self._identities(node))
            labels.append(label)
        others = range(len(self.operations), len(self.results))
        return labels + [(self.kind(node), self._identities(node)) for node in others]

    def _identities(self, node: int) -> Hashable:
        operands = filter(None, map(self.operands.get, self.results[node]))
        return tuple(
            (self.role(operand), self.given_name(operand, node), exact(operand.value))
            for operand in operands
        )

    def _contents(self, node: int) -> int:
        """Return a hash of all that is compared about a node, but not of what its edges lead to."""
        parts: list[object] = [self.labels[node], sorted(self.links.get(node, ()))]
        if operation := self.operation(node):
            parts += [exact(getattr(operation, field)) for field in BY_VALUE[Operation]]
            for role, name in sorted(operation.subgraphs.items()):
                parts += [role, name in self.callees and self.callees[name].fingerprint]
        for operand_id in self.results[node]:
            parts.append(operand_id is None)
            if operand := self.operands.get(operand_id):
                parts += [self.role(operand), self.given_name(operand, node)]
                fields = BY_VALUE[Operand]
                # A value says all that its digest does, and only some loads give the digest.
                skipped = None if operand.value is None else "digest"
                parts += [exact(getattr(operand, field)) for field in fields if field != skipped]
        return mix(*parts)

    @cached_property
    def fingerprint(self) -> int:
        return mix(*[(self._contents(node), self.wiring(node)) for node in self.order])

    @cached_property
    def rank(self) -> list[int]:
        rank = [0] * len(self.order)
        for position, node in enumerate(self.order):
            rank[node] = position
        return rank

    @cached_property
    def readers(self) -> list[list[int]]:
        """For each node, those that have an edge to it, in order."""
        return inverted(self.upstream, self.order)

    def wiring(self, node: int) -> list[int]:
        """Return the node's edges, with the nodes numbered by their place in `order`."""
        rank = self.rank
        return [rank[value & NODE_MASK] | value & ~NODE_MASK for value in self.edges[node]]

    def run_order(self) -> list[int]:
        """Return the operations in their stated order, and elsewhere in the order of the net."""
        operations = self.operations
        # Where an operand is written twice, the order of the lines says which write a read means.
        fields = (field for links in self.links.values() for _, field in links)
        if not self.graph.single_assignment or OVERWRITES in fields:
            return list(range(len(operations)))
        order = [node for node in self.order if node < len(operations)]
        stated = [node for node in order if operations[node].step is not None]
        if not stated:
            return order
        stated.sort(key=lambda node: operations[node].step or 0)
        fixed = set(stated)

        def unscheduled_upstream(node: int) -> list[int]:
            return [other for other in self.upstream[node] if other not in fixed]

        nodes = postorder([*stated, *order], unscheduled_upstream)
        return [node for node in nodes if node < len(operations)]

    def _order(self) -> list[int]:
        """Return every node, in the order that the head of this file describes."""
        seen: set[int] = set()
        upstream = self.upstream.__getitem__
        order = list(postorder([self.nothing, self.inputs_node, self.outputs_node], upstream, seen))
        rest = [node for node in range(len(self.results)) if node not in seen]
        if not rest:
            return order
        # The rest hangs from nodes that nothing reads, and these have no order of their own.
        cones = self._cones(rest)
        read = {other for node in rest for other in self.upstream[node]}
        keys = {node: (self.kind(node), cones[node]) for node in rest if node not in read}
        uses = Counter(keys.values())
        unique = sorted((node for node in keys if uses[keys[node]] == 1), key=keys.__getitem__)
        order += postorder(unique, upstream, seen)
        if rest := [node for node in rest if node not in seen]:
            colours = self._colours(rest, cones, {node: at for at, node in enumerate(order)})
            rest.sort(key=lambda node: (node in read, self.kind(node), cones[node], colours[node]))
            order += postorder(rest, upstream, seen)
        return order

    def _cones(self, nodes: list[int]) -> dict[int, int]:
        """Return, for each node, a hash of it and of those of `nodes` that lie upstream."""
        cones = {node: self._contents(node) for node in nodes}
        readers: dict[int, list[int]] = {node: [] for node in nodes}
        waiting = dict.fromkeys(nodes, 0)
        for node in nodes:
            for other in filter(readers.__contains__, self.upstream[node]):
                readers[other].append(node)
                waiting[node] += 1
        # Nodes in or behind a cycle never become ready, and keep the hash of their contents.
        ready = [node for node in nodes if not waiting[node]]
        for node in ready:
            above = [cones.get(other) or self.labels[other] for other in self.upstream[node]]
            cones[node] = mix(cones[node], *above)
            for reader in readers[node]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    ready.append(reader)
        return cones

    def _colours(
        self, nodes: list[int], cones: dict[int, int], rank: dict[int, int]
    ) -> dict[int, int]:
        steps = sorted(set(present(operation.step for operation in self.operations)))
        step_rank: dict[int | None, int] = {step: at for at, step in enumerate(steps)}
        colours, edges = {}, []
        for node in nodes:
            placed = []
            for slot, value in enumerate(self.edges[node], 1):
                other, tag = value & NODE_MASK, slot | value & ~NODE_MASK
                if other in rank:
                    placed.append((tag, rank[other]))
                else:
                    edges.append((node, tag, other))
            operation = self.operation(node)
            steps_of = operation and (step_rank.get(operation.step), operation.backward_step)
            colours[node] = mix(cones[node], placed, steps_of)
        return distinguish(colours, edges)


def nets(module: Module) -> dict[str, Net]:
    """Return a net for each graph by its name, in the module's order."""
    nesting = Nesting(module)
    built: dict[str, Net] = {}
    # A caller's order may depend on that of its callees.
    for graph in nesting.callees_first:
        callees = {name: built[name] for name in nesting.callees[graph.name] if name in built}
        for callee in callees.values():
            callee.fingerprint  # noqa: B018 - worked out now, so that nothing recurses later
        built[graph.name] = Net(graph, graph.name in nesting.top_level, module.canonical, callees)
    return {name: built[name] for name in nesting.graphs}
