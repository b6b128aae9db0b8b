"""Builds the module: a graph for each function and region, and one for all that is around them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from irdump.errors import ReadError
from irdump.formats.mlir.attributes import Decoder
from irdump.formats.mlir.constants import Constants
from irdump.formats.mlir.dialects import row_of
from irdump.formats.mlir.doubts import Doubts
from irdump.formats.mlir.forms import Region
from irdump.formats.mlir.graphs import Holder, RegionReader
from irdump.formats.mlir.locations import Locations
from irdump.formats.mlir.plans import Builder, Planner
from irdump.formats.mlir.signatures import describe_function
from irdump.formats.mlir.skeleton import Malformed, Skeleton
from irdump.formats.mlir.statements import Block, Scanner
from irdump.formats.mlir.symbols import Path, Symbols
from irdump.model import Graph, Module, Operation, UniqueNames
from irdump.plugin.source import Source

_SPLIT = re.compile(r"\n[ \t]*+// -----[ \t]*+(?=\n)")


class _Work(NamedTuple):
    """A region that is yet to be read."""

    builder: Builder
    blocks: list[Block]
    path: Path
    """The symbols that it lies in."""
    function: Graph | None
    holder: Holder | None = None
    region: Region | None = None


def read_module(source: Source) -> Module:
    """Return the module in a text. Parts between `// -----` lines share no name."""
    module, text = Module("mlir"), source.text
    assembler = _Assembler(source, module)
    cuts = [split.end() for split in _SPLIT.finditer(text)] if "// -----" in text else []
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        assembler.add(Skeleton(text, start, end))
    assembler.finish()
    return module


def operation_counts(module: Module) -> Counter[str]:
    """Return the operations by type as MLIR counts them: the module and its functions are some."""
    counts = Counter(operation.type for graph in module.graphs for operation in graph.operations)
    containers = module.notes.get("containers")
    counts.update(containers if isinstance(containers, dict) else {})
    return counts


class _Assembler:
    def __init__(self, source: Source, module: Module) -> None:
        self.source, self.module = source, module
        self.names = UniqueNames()
        self.symbols = Symbols()
        self.containers: Counter[str] = Counter()
        self.outer_graphs: list[Graph] = []
        self.doubts = Doubts()

    def add(self, skeleton: Skeleton) -> None:
        scanner = Scanner(skeleton)
        constants = Constants(skeleton, scanner.resources, self.source)
        planner = Planner(Decoder(constants, self.source.budget), self.doubts)
        reader = RegionReader(planner, Locations(skeleton.locations, scanner.locations))
        try:
            for alias, statement in scanner.aliases.items():
                reader.offset = statement.offset
                planner.decoder.define(alias, statement.text)
            waiting = list(self._roots(reader, scanner.top))[::-1]
            while waiting:
                waiting += reversed(list(self._read(reader, waiting.pop())))
        except Malformed as error:
            raise skeleton.error(str(error), reader.offset) from error
        except ReadError as error:
            raise error if error.place else skeleton.error(error.cause, reader.offset) from None
        for resource, operands in reader.resource_users.items():
            for operand in operands if len(operands) > 1 and resource in scanner.resources else ():
                operand.storage = resource
        doubts = self.doubts
        if scanner.skipped and not doubts.skipped_lines:
            doubts.first_skipped_line = skeleton.line(scanner.skipped[0])
        doubts.skipped_lines += len(scanner.skipped)
        doubts.undefined = doubts.undefined or constants.missing or reader.locations.missing

    def _roots(self, reader: RegionReader, top: list[Block]) -> Iterator[_Work]:
        """Yield the body of each outermost module, and then all else that stands outermost."""
        loose = []
        for statement in (statement for block in top for statement in block.statements):
            reader.offset = statement.offset
            is_module = statement.text.startswith(("module", "builtin.module", '"'))
            plan = reader.planner.plan(statement, None) if is_module else None
            if not plan or plan.form.type != "builtin.module" or len(statement.regions) != 1:
                loose.append(statement)
                continue
            self.containers[plan.form.type] += 1
            attrs = dict(plan.attrs)
            work = self._outermost(statement.regions[0], is_whole=True)
            name = attrs.pop("sym_name", None)
            if len(self.outer_graphs) == 1:
                self.module.attrs.update(attrs)
                self.module.notes.update({} if name is None else {"name": name})
            else:
                work.builder.graph.attrs.update(attrs)
            yield work
        if loose:
            yield self._outermost([Block(None, loose)], is_whole=len(loose) > 1)

    def _outermost(self, blocks: list[Block], is_whole: bool) -> _Work:
        graph = Graph()
        self.outer_graphs.append(graph)
        builder = Builder(graph, budget=self.source.budget)
        return _Work(builder, blocks, self.symbols.open_root(is_whole), None)

    def _read(self, reader: RegionReader, work: _Work) -> Iterator[_Work]:
        """Fill in one graph, and yield the regions inside it."""
        builder, blocks, path, function, holder, region = work
        graph = builder.graph
        if holder and region:
            self.module.graphs.append(graph)
            reader.add_arguments(builder, region.arguments, holder.statement.names)
        inner = reader.fill(builder, blocks)
        _terminate(graph, region.terminator if region else None)
        if holder and region and graph is function:
            arguments = [reader.planner.values(argument.attrs) for argument in region.arguments]
            describe_function(graph, holder.plan.attrs, arguments)
        elif holder and holder.operation:
            _inherit_origin(graph, holder.operation)
            if not graph.operations and holder.operation.type == "builtin.module":
                # It holds only functions, and they have graphs of their own.
                holder.operation.subgraphs.clear()
                self.module.graphs.pop()
        for operation in graph.operations if function is None else ():
            if isinstance(name := operation.attrs.get("sym_name"), str):
                self.symbols.declare((*path, name))
        for nested in inner:
            if nested.operation and nested.plan.calls:
                location, names = nested.plan.form.location, nested.statement.names
                scope = () if location is None else reader.locations.callee_scope(names[location])
                self.symbols.refer(nested.operation, path, function, scope)
            yield from self._regions(work, nested)
        if function:
            self.symbols.members.setdefault(id(function), []).append(graph)

    def _regions(self, outer: _Work, holder: Holder) -> Iterator[_Work]:
        plan, statement, operation = holder
        symbol = plan.attrs.get("sym_name")
        path = outer.path
        if isinstance(symbol, str) or plan.form.type == "builtin.module":
            path = self.symbols.enter(path, symbol if isinstance(symbol, str) else None)
        for position, region in enumerate(plan.form.regions):
            blocks = region.blocks
            blocks = statement.regions[blocks] if isinstance(blocks, int) else blocks
            # An empty region, such as a missing `else`, has no block in either form.
            if not (blocks or region.terminator or region.arguments):
                continue
            if operation is None:
                graph = Graph(self.names.take(self.symbols.spell(path)))
                self.containers[plan.form.type] += not position
                self.symbols.define(path, graph, is_branching=len(blocks) > 1)
                builder = Builder(graph, budget=self.source.budget)
                yield _Work(builder, blocks, outer.path, graph, holder, region)
                continue
            role = _role(plan.form.type, position, len(plan.form.regions))
            place = outer.function.name if outer.function else self.symbols.spell(path) or "module"
            graph = Graph(self.names.take(f"{place}/{plan.form.type.partition('.')[2]}.{role}"))
            operation.subgraphs[role] = graph.name
            builder = outer.builder.nested(graph, operation)
            yield _Work(builder, blocks, path, outer.function, holder, region)

    def finish(self) -> None:
        module = self.module
        outer = [graph for graph in self.outer_graphs if graph.operations or graph.attrs]
        if not self.outer_graphs:
            raise ReadError("holds no MLIR operation")
        for graph in outer or ([] if module.graphs else self.outer_graphs[:1]):
            graph.name = self.names.take("module")
            module.graphs.append(graph)
        self.symbols.link()
        main = self.symbols.main() or (outer or module.graphs)[0]
        module.graphs.sort(key=lambda graph: graph is not main)
        module.notes["containers"] = dict(self.containers)
        for message in self.doubts.warnings():
            self.source.warn(message)


def _role(operation: str, position: int, count: int) -> str:
    roles = row_of(operation).roles
    if position < len(roles) or (roles and "{}" in roles[-1]):
        last = len(roles) - 1
        return roles[min(position, last)].format(position - last)
    return "body" if count == 1 else f"region{position}"


def _terminate(graph: Graph, terminator: str | None) -> None:
    """Add the last operation, if the custom form left it out."""
    operations = graph.operations
    if terminator and not (operations and operations[-1].type == terminator):
        operations.append(Operation(len(operations), terminator))


def _inherit_origin(graph: Graph, outer: Operation) -> None:
    """Give the operations of a region what their locations lack, from the one that holds it."""
    if not (outer.scope or outer.location or outer.phase):
        return
    for operation in graph.operations:
        operation.scope = operation.scope or outer.scope
        operation.phase = operation.phase or outer.phase
        if operation.location is None:
            operation.location, operation.stack = outer.location, outer.stack
