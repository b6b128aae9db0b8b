"""What ten times the size costs each adapter, emitter and analysis. Prints a Markdown table.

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
from itertools import groupby
from operator import truediv
from pathlib import Path
from typing import NamedTuple

import shapes
import writers
from measure import Cost

import irdump

TARGET = 13
WARM_UP = 30
# Less than this cannot be told from noise, and counts as this.
FLOOR = Cost(seconds=0.002, mebibytes=1)
TIMEOUT_SECONDS = 120

SHAPES = [shapes.chain, shapes.fan_out, shapes.fan_in, shapes.subgraphs]
ANALYSIS_SHAPES = [*SHAPES, shapes.no_outputs, shapes.weights]
OWN_FORMATS = ["json", "msgpack", "text", "brief"]
OTHER_FORMATS = [
    "onert",
    "megengine",
    "atb",
    "chainerx",
    "onnx",
    "tflite",
    "executorch",
    "pt2",
    "xla",
]

# The bytes go with the square of the operations: ChainerX indents each step further, and a fused
# name lists every weight upstream.
SQUARE = {"read chainerx: chain", "fused_name, every operand: weights"}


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


def writing(format, build, path):
    return partial(irdump.dump, build(), os.devnull, format)


def analysing(name, build, path, **options):
    return partial(getattr(irdump, name), build(), **options)


def planning(name, build, path):
    return partial(getattr(irdump, name), shapes.with_plan(build()))


def comparing(has_many_edits, build, path):
    edited = build()
    operations = shapes.operations(edited)
    for operation in operations[5::10] if has_many_edits else [operations[len(operations) // 2]]:
        operation.type = "Sigmoid"
    return partial(irdump.diff, build(), edited)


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
    "memory": partial(planning, "memory"),
    "flatten": partial(analysing, "flatten"),
    "fold_constants": partial(analysing, "fold_constants"),
    "fused_name, every operand": naming,
    "bind_dimensions": binding,
}


def cases():
    for format in OWN_FORMATS + OTHER_FORMATS:
        for shape in SHAPES:
            # A MegEngine dump holds one graph.
            if (format, shape) != ("megengine", shapes.subgraphs):
                yield Case(f"read {format}", shape, reading, format)
    for format in ("text", "brief", "json", "msgpack", "tree", "dot"):
        yield from (Case(f"write {format}", shape, partial(writing, format)) for shape in SHAPES)
    for subject, prepare in ANALYSES.items():
        yield from (Case(subject, shape, prepare) for shape in ANALYSIS_SHAPES)
        if subject == "fold_constants":
            yield Case(subject, shapes.weights_alone, prepare)


def input_path(folder, count):
    return folder / f"{count}.cpu_after_optimizations.txt"  # XLA's side files go by this name.


def write_input(case, count, folder):
    """Returns how many operations the file holds."""
    module, path = case.shape(count), input_path(folder, count)
    if case.format in OWN_FORMATS:
        irdump.dump(module, path, case.format)
    else:
        getattr(writers, case.format)(module, path)
    parameters = sum(len(graph.inputs) for graph in module.graphs) if case.format == "xla" else 0
    return len(shapes.operations(module)) + parameters


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(case, count, folder, expected):
    """Runs in a process of its own. A tiny run first does the imports and builds the tables."""
    warnings.simplefilter("error", irdump.IrdumpWarning)
    case.prepare(partial(case.shape, WARM_UP), input_path(folder, WARM_UP))()
    gc.disable()
    work = case.prepare(partial(case.shape, count), input_path(folder, count))
    gc.freeze()
    gc.enable()
    # Takes up what the preparation freed, which would hide part of the smaller run's growth.
    _ballast = [b"x" * size for size in range(16, 1024, 16) for _ in range(100)]
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present use.
    memory, start = peak_mebibytes(), time.process_time()
    result = work()
    cost = Cost(time.process_time() - start, peak_mebibytes() - memory)
    if case.format:
        assert (found := len(shapes.operations(result))) == expected, f"{case}: {found} operations"
    return cost


def in_fresh_process(*arguments):
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        try:
            return pool.apply_async(measure, arguments).get(TIMEOUT_SECONDS)
        except multiprocessing.TimeoutError:
            raise SystemExit(f"{arguments[0]} takes over {TIMEOUT_SECONDS} s") from None


def sizes(case, count):
    if str(case) in SQUARE:
        return count // 4, round(count // 4 * 10**0.5)
    # Reading costs several times as much for each operation.
    return (count // 2, 5 * count) if case.format else (count, 10 * count)


def least(costs):
    return Cost(*map(min, zip(*costs, strict=True)))


def growth(case, count, runs):
    """The ratios of the least costs. A miss is measured again, as noise comes in bursts."""
    counts, costs = sizes(case, count), ([], [])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        expected = {n: case.format and write_input(case, n, folder) for n in (WARM_UP, *counts)}
        for _ in range(runs):
            # The smaller size runs twice, because noise there would flatter the ratio.
            for at in (0, 1, 0):
                costs[at].append(in_fresh_process(case, counts[at], folder, expected[counts[at]]))
            small, large = map(least, costs)
            ratios = Cost(*map(truediv, map(max, large, FLOOR), map(max, small, FLOOR)))
            if max(ratios) <= TARGET:
                break
    print(
        f"{case!s:44} {small.seconds:6.3f} {large.seconds:6.3f} s {ratios.seconds:5.1f} x"
        f" {small.mebibytes:6.1f} {large.mebibytes:6.1f} MiB {ratios.mebibytes:5.1f} x"
        f" in {len(costs[1])} round(s)",
        file=sys.stderr,
    )
    return ratios


def report(subject, by_shape):
    worst = [
        max((getattr(ratios, field), shape) for shape, ratios in by_shape.items())
        for field in Cost._fields
    ]
    cells = [f"{ratio:.1f} x | {shape.replace('_', ' ')}" for ratio, shape in worst]
    return f"| {subject} | {' | '.join(cells)} | {'met' if max(worst)[0] <= TARGET else 'missed'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the cases whose name holds this")
    parser.add_argument("--count", type=int, default=3000, help="operations at the smaller size")
    parser.add_argument("--runs", type=int, default=4, help="the most rounds for a case")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if arguments.only in str(case)]
    if not chosen:
        parser.error(f"no case's name holds {arguments.only!r}")
    rows = [
        f"| work | time | worst on | memory | worst on | at most {TARGET} x |",
        "| --- " * 6 + "|",
    ]
    for subject, group in groupby(chosen, lambda case: case.subject):
        ratios = {
            case.shape.__name__: growth(case, arguments.count, arguments.runs) for case in group
        }
        rows.append(report(subject, ratios))
    print("\n".join(rows))


if __name__ == "__main__":
    main()
