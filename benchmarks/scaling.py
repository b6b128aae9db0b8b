"""What ten times the size costs each adapter, emitter and analysis. Prints a Markdown table.

Each kind of work first runs on every shape of graph at a small size, which shows up what is not
linear. Its worst shape is then measured at a size where the smaller run takes a second.

Each case's figures go to standard error. Needs Linux, where a process can reset its peak memory.
"""

import argparse
import gc
import multiprocessing
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import groupby
from operator import truediv
from pathlib import Path
from pkgutil import iter_modules
from typing import NamedTuple

import shapes
import writers
from measure import Cost

import irdump
from irdump.transforms.annotation import annotate

TARGET = 13
WARM_UP = 30
# Less than this cannot be told from noise, and counts as this.
FLOOR = Cost(seconds=0.002, mebibytes=1)
TIMEOUT_SECONDS = 300
SCREENING_COUNT = 1500
# Ten times this still fits in memory. Work that is quicker at this size is run several times over.
MOST_COUNT = 60_000

SHAPES = [shapes.chain, shapes.fan_out, shapes.fan_in, shapes.subgraphs]
ANALYSIS_SHAPES = [*SHAPES, shapes.no_outputs, shapes.weights, shapes.layers]
OWN_FORMATS = ["json", "msgpack", "text", "brief"]
OTHER_FORMATS = [writer.name for writer in iter_modules(writers.__path__)]
WITHOUT_SUBGRAPHS = ("fx_kernels", "fx_nodes", "megengine", "onnxruntime_profile", "tensorrt")

# The bytes go with the square of the operations: ChainerX indents each step further, and a fused
# name lists every weight upstream.
SQUARE = {
    "read chainerx: chain",
    *(f"fused_name, every operand: {shape}" for shape in ("weights", "layers")),
}


class Case(NamedTuple):
    subject: str
    shape: Callable
    prepare: Callable
    """From a builder of the module and the path of the input to the call that is measured."""
    format: str | None = None
    """Of the input, where there is one."""

    def __str__(self):
        return f"{self.subject}: {self.shape.__name__}"


def reading(build, path):
    return partial(irdump.load, path)


def refusing(build, path):
    text = irdump.dumps(build())
    path.write_text(text[: -len(text) // 100])

    def refuse():
        try:
            irdump.load(path)
        except irdump.ReadError as error:
            return error
        raise AssertionError("a listing that is cut short was read")

    return refuse


def writing(format, build, path):
    return partial(irdump.dump, build(), os.devnull, format)


def analysing(name, build, path, **options):
    return partial(getattr(irdump, name), build(), **options)


def selecting_range(build, path):
    module = build()
    scope = f"encoder/layer.{{0..{len(module.main.operations) // 8}}}"
    return partial(irdump.select, module, scope=scope)


def planning(name, build, path):
    return partial(getattr(irdump, name), shapes.with_plan(build()))


def comparing(has_many_edits, build, path):
    edited = build()
    operations = shapes.operations(edited)
    for operation in operations[5::10] if has_many_edits else [operations[len(operations) // 2]]:
        operation.type = "Sigmoid"
    return partial(irdump.diff, build(), edited)


def converting(has_fault, build, path):
    a, b = build(), build()
    if has_fault:
        del b.main.operations[-1].inputs[1]
    return partial(irdump.diff, a, b, by="meaning")


def replaying(build, path):
    module, files = build(), [path.with_suffix(f".{number}.msgpack") for number in range(3)]
    for number, file in enumerate(files):
        shapes.operations(module)[number].type = "Sigmoid"
        irdump.dump(module, file)
    return partial(irdump.passes, files)


def profiling(build, path):
    module = build()
    timings = []
    for operation in module.main.operations:
        operation.name = f"node{operation.id}"
        timings.append(irdump.Timing(operation.name, {0: 1e-6}, operation.type, "cpu"))
    return partial(annotate, module, irdump.Profile(timings), warnings.warn)


def naming(build, path):
    graphs = build().graphs
    return lambda: sum(
        len(irdump.fused_name(graph, operand.id)) for graph in graphs for operand in graph.operands
    )


def binding(build, path):
    module = build()
    for graph in module.graphs:
        for operand in graph.operands:
            operand.shape = ("batch", "2*batch")
    return partial(irdump.bind_dimensions, module, {"batch": 8})


ANALYSES = {
    "check, with a plan": partial(planning, "check"),
    "diff, one edit": partial(comparing, False),
    "diff, every tenth edited": partial(comparing, True),
    "canonical": partial(analysing, "canonical"),
    "select": partial(analysing, "select", downstream="t*"),
    "summarize": partial(analysing, "summarize"),
    "outline": partial(analysing, "outline"),
    "passes": replaying,
    "a profile": profiling,
    "memory": partial(planning, "memory"),
    "flatten": partial(analysing, "flatten"),
    "fold_constants": partial(analysing, "fold_constants"),
    "fused_name, every operand": naming,
    "bind_dimensions": binding,
}


def cases():
    for format in OWN_FORMATS + OTHER_FORMATS:
        for shape in SHAPES:
            if shape != shapes.subgraphs or format not in WITHOUT_SUBGRAPHS:
                yield Case(f"read {format}", shape, reading, format)
    yield from (Case("refuse text that is cut short", shape, refusing) for shape in SHAPES)
    for format in ("text", "brief", "json", "msgpack", "tree", "dot", "compact", "html"):
        for shape in (*SHAPES, shapes.layers):
            yield Case(f"write {format}", shape, partial(writing, format))
        if format == "html":
            yield Case("write html", shapes.nested, partial(writing, format))
    for subject, prepare in ANALYSES.items():
        yield from (Case(subject, shape, prepare) for shape in ANALYSIS_SHAPES)
        if subject == "canonical":
            yield Case(subject, shapes.regions, prepare)
        if subject == "fold_constants":
            yield Case(subject, shapes.weights_alone, prepare)
    yield Case("select, a range of scopes", shapes.layers, selecting_range)
    yield Case("diff by meaning", shapes.weighted_layers, partial(converting, False))
    yield Case("diff by meaning, one fault", shapes.weighted_layers, partial(converting, True))
    for name in ("with_shapes", "summarize", "check"):
        for shape in (shapes.untyped_layers, shapes.growing):
            yield Case(f"{name}, with no stated types", shape, partial(analysing, name))


def input_path(folder, count):
    return folder / f"{count}.cpu_after_optimizations.txt"  # XLA's side files go by this name.


def write_input(case, count, folder):
    module, path = case.shape(count), input_path(folder, count)
    if case.format in OWN_FORMATS:
        irdump.dump(module, path, case.format)
    else:
        import_module(f"writers.{case.format}").write(module, path)


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def prepared(case, count, folder):
    """Return the call to measure, with its input hidden from the garbage collector."""
    gc.disable()
    work = case.prepare(partial(case.shape, count), input_path(folder, count))
    gc.freeze()
    gc.enable()
    return work


def measure(case, count, folder, least_seconds):
    """Return the cost of one case. Call it in a fresh process.

    A tiny run first does the imports and builds the tables.
    """
    warnings.simplefilter("error", irdump.IrdumpWarning)
    case.prepare(partial(case.shape, WARM_UP), input_path(folder, WARM_UP))()
    work = prepared(case, count, folder)
    # Takes up what the preparation freed, which would hide part of the smaller run's growth.
    _ballast = [b"x" * size for size in range(16, 1024, 16) for _ in range(100)]
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present use.
    memory, start = peak_mebibytes(), time.process_time()
    result = work()
    times, memory = [time.process_time() - start], peak_mebibytes() - memory
    if case.format:
        # Some formats have operations for their inputs, or for returning.
        read_count = len(shapes.operations(result))
        assert read_count >= count - 3, f"{case}: {read_count} operations of {count}"
    while sum(times) < least_seconds:
        # Anew, since a graph keeps its lookup tables and would make a second run look quicker.
        result = work = None
        work = prepared(case, count, folder)
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return Cost(sum(times) / len(times), memory)


def in_fresh_process(function, case, *arguments):
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        try:
            return pool.apply_async(function, (case, *arguments)).get(TIMEOUT_SECONDS)
        except multiprocessing.TimeoutError:
            raise SystemExit(f"{case} takes over {TIMEOUT_SECONDS} s") from None


def sizes(case, count):
    if str(case) in SQUARE:
        return count // 4, round(count // 4 * 10**0.5)
    return count, 10 * count


def least(costs):
    return Cost(*map(min, zip(*costs, strict=True)))


def growth(case, count, runs, least_seconds=0):
    """Return the smaller run's cost and the ratios. A miss runs again, since noise is bursty."""
    counts, costs = sizes(case, count), ([], [])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for size in (WARM_UP, *counts) if case.format else ():
            in_fresh_process(write_input, case, size, folder)
        for _ in range(runs):
            for size, costs_of_size in zip(counts, costs, strict=True):
                costs_of_size.append(in_fresh_process(measure, case, size, folder, least_seconds))
            small, large = map(least, costs)
            ratios = Cost(*map(truediv, map(max, large, FLOOR), map(max, small, FLOOR)))
            if max(ratios) <= TARGET:
                break
    print(
        f"{case!s:44} {counts[0]:7,} {small.seconds:6.3f} {large.seconds:6.3f} s"
        f" {ratios.seconds:5.1f} x {small.mebibytes:6.1f} {large.mebibytes:6.1f} MiB"
        f" {ratios.mebibytes:5.1f} x in {len(costs[1])} round(s)",
        file=sys.stderr,
    )
    return small, ratios


def row(cases, runs, seconds):
    screened = {case: growth(case, SCREENING_COUNT, runs) for case in cases}
    # The cases whose bytes go with the square cannot be scaled up.
    scalable = [case for case in screened if str(case) not in SQUARE] or list(screened)
    case = max(scalable, key=lambda case: screened[case][1].seconds)
    small, ratios = screened[case]
    count = SCREENING_COUNT
    if seconds > small.seconds:
        count = min(int(round(count * seconds / small.seconds + 500, -3)), MOST_COUNT)
        _, ratios = growth(case, count, runs, seconds)
    shape = case.shape.__name__.replace("_", " ")
    cells = case.subject, shape, f"{count:,}", *(f"{ratio:.1f} x" for ratio in ratios)
    return f"| {' | '.join(cells)} | {'met' if max(ratios) <= TARGET else 'missed'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the cases whose name fits this regex")
    parser.add_argument("--seconds", type=float, default=1, help="how long the smaller run takes")
    parser.add_argument("--runs", type=int, default=2, help="the most rounds for a case")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if re.search(arguments.only, str(case))]
    if not chosen:
        parser.error(f"no case's name fits {arguments.only!r}")
    print(f"| work | worst shape | smaller size | time | memory | at most {TARGET} x |")
    print("| --- " * 6 + "|")
    for _, group in groupby(chosen, lambda case: case.subject):
        print(row(group, arguments.runs, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
