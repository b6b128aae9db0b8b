"""Shape inference beside the results of ONNX's backend suite, its peers, and real runs."""

import logging
from collections import Counter
from contextlib import suppress
from importlib import import_module

import pytest

import irdump
from irdump.model import true_shape

from support import corpus

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")]


def output_types(model):
    """Return the element type and the shape of each output, with None for a size that is open."""
    graph = (model if isinstance(model, irdump.Module) else irdump.load(model)).main
    outputs = [graph.operand(output) for output in graph.outputs]
    return [(operand.dtype, true_shape(operand)) for operand in outputs]


def score(truths, types):
    """Count the outputs that are `wrong`, and those with a known `dtype`, `rank` and `shape`."""
    counts = Counter()
    for (real_dtype, real), (dtype, shape) in zip(truths, types, strict=True):
        sizes = [size if isinstance(size, int) else None for size in shape or ()]
        pairs = zip(sizes, real or (), strict=False)
        is_wrong = any(isinstance(true, int) and size not in (None, true) for size, true in pairs)
        is_wrong |= None not in (shape, real) and len(shape) != len(real)
        is_wrong |= dtype is not None and dtype.split("[")[0].strip(">") != real_dtype.split("[")[
            0
        ].strip(">")
        if is_wrong:
            counts["wrong"] += 1
        else:
            counts["dtype"] += dtype is not None
            counts["rank"] += shape is not None
            counts["shape"] += shape is not None and None not in sizes
    return counts


def by_irdump(model):
    return irdump.load(model, infer_shapes=True)


def by_onnx(model):
    return import_module("onnx").shape_inference.infer_shapes(model, data_prop=True)


def by_onnx_shape_inference(model):
    ir, library = import_module("onnx_ir"), import_module("onnx_shape_inference")
    return ir.to_proto(library.infer_symbolic_shapes(ir.from_proto(model)))


@pytest.mark.parametrize("folder", corpus("onnx_suite"))
def test_none_of_the_suite_is_wrong_and_as_many_are_found_as_by_the_peers(folder, caplog):
    caplog.set_level(logging.ERROR)
    onnx, runs = import_module("onnx"), import_module("onnx_runs")
    ours, wrong = Counter(), []
    peers = {by_onnx: Counter(), by_onnx_shape_inference: Counter()}
    for path in sorted(folder.glob("*.onnx")):
        model = onnx.load(path)
        truths, bare = output_types(model), runs.without_result_types(model)
        counts = score(truths, output_types(by_irdump(bare)))
        ours.update(counts, outputs=len(truths))
        wrong += [path.name] * counts["wrong"]
        for infer, total in peers.items():
            with suppress(Exception):
                total.update(score(truths, output_types(infer(bare))))
    print(ours, {infer.__name__: total for infer, total in peers.items()})
    assert wrong == []
    for total in peers.values():
        assert all(ours[fact] >= total[fact] > 1500 for fact in ("dtype", "rank", "shape"))
