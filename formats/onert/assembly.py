"""Joins the sections of a log into a module."""

from collections import Counter
from functools import cache

from irdump.decoding.logs import without_colours
from irdump.errors import ReadError
from irdump.formats.native.graph_dumper import (
    UNCLOSED,
    block_graphs,
    is_tagged,
    unread_lines,
    untagged_blocks,
)
from irdump.formats.onert.arenas import place_operands
from irdump.formats.onert.graphs import graph_name, link_branches, lowered_graph, unlowered_graph
from irdump.formats.onert.matching import Subgraph, Warn, subgraphs
from irdump.formats.onert.scanning import scan
from irdump.formats.onert.sections import Log, Lowering
from irdump.model import Graph, Module, UniqueNames
from irdump.plugin.source import Source


def assemble(source: Source, stage: str, model: Module | None) -> Module:
    """Return the graphs of the log at that stage, with what the model adds to them."""
    warn = cache(source.warn)  # So that each warning is given once.
    text = without_colours(source.text)
    log = scan(text) if is_tagged(text) else Log(loose_blocks=untagged_blocks(source))
    if log.unread:
        warn(unread_lines(len(log.unread), text.count("\n", 0, log.unread[0]) + 1))
    names = UniqueNames()
    compiled = [_named(subgraphs(compilation, warn), names) for compilation in log.compilations]
    all_subgraphs = [subgraph for group in compiled for subgraph in group]
    if not (all_subgraphs or log.loose_blocks):
        raise ReadError("stops before onert dumps its first graph; see the run's standard error")
    _warn_of_gaps(log, all_subgraphs, warn)

    module = Module("onert")
    jobs_run = _jobs_run(log, all_subgraphs, warn)
    for group in compiled:
        by_number: dict[int | None, list[str]] = {}
        for subgraph in group:
            by_number.setdefault(subgraph.number, []).append(subgraph.name)
        for subgraph in group:
            if stage == "before":
                graph = unlowered_graph(subgraph, warn)
            else:
                graph = lowered_graph(subgraph, jobs_run, warn)
            link_branches(graph, subgraph, by_number, warn)
            module.graphs.append(graph)
    built = list(zip(module.graphs, all_subgraphs, strict=True))
    if stage == "after":
        executed = [(graph, part.executor) for graph, part in built if part.executor]
        module.arenas = place_operands(executed, warn)

    module.graphs += block_graphs(log.loose_blocks, names, source)
    if stage == "before" and not all_subgraphs:
        warn("holds only bare blocks, which name no stage")
    if model:
        from irdump.formats.onert.model_file import add_model

        add_model(built or _as_subgraphs(module.graphs, log), model, warn)
    keys = UniqueNames()
    for compilation in log.compilations:
        module.notes.update({keys.take(key): value for key, value in compilation.options.items()})
    return module


def _named(group: list[Subgraph], names: UniqueNames) -> list[Subgraph]:
    for subgraph in group:
        subgraph.name = names.take(graph_name(subgraph.number))
    return group


def _as_subgraphs(graphs: list[Graph], log: Log) -> list[tuple[Graph, Subgraph]]:
    """Return each bare block's graph with a subgraph that takes it for a model's first."""
    lowerings = [Lowering(before=block) for block in log.loose_blocks]
    return [
        (graph, Subgraph(lowering, number=0))
        for graph, lowering in zip(graphs, lowerings, strict=True)
    ]


def _warn_of_gaps(log: Log, all_subgraphs: list[Subgraph], warn: Warn) -> None:
    if any(subgraph.lowering.block is not subgraph.lowering.after for subgraph in all_subgraphs):
        warn("stops short during lowering, so a graph is shown as it was before lowering")
    elif not all(subgraph.executor for subgraph in all_subgraphs):
        warn("stops short, so a graph has no execution order or memory plan")
    elif all_subgraphs and not log.has_ended:
        warn("stops short, so the execution order and the memory plan may be incomplete")
    if not all(subgraph.lowering.block.is_closed for subgraph in all_subgraphs):
        warn(UNCLOSED)
    if any(subgraph.number is None for subgraph in all_subgraphs):
        warn('does not give the number of every subgraph; those without are named "unnumbered"')
    if (count := Counter(subgraph.number for subgraph in all_subgraphs)[0]) > 1:
        warn(f'holds {count} models and does not number them; the second is named "main#2"')


def _jobs_run(log: Log, all_subgraphs: list[Subgraph], warn: Warn) -> list[int]:
    """Return the jobs in the order that they ran, or none if several subgraphs have jobs."""
    with_jobs = [
        subgraph for subgraph in all_subgraphs if subgraph.executor and subgraph.executor.jobs
    ]
    if log.jobs_run and len(with_jobs) > 1:
        warn("does not tell which subgraph each job belongs to; the execution order is left out")
        return []
    return log.jobs_run
