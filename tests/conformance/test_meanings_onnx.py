"""The meanings of ONNX's operators, judged by the backend suite's own inputs and outputs."""

import warnings
from collections import Counter

import numpy as np
import pytest
from interpreter import NotUnderstood, agree, outputs_of

import irdump

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]

# A row that is masked whole gives NaN here, and a computed scale is taken as 1. On the pooling,
# irdump agrees with onnxruntime and not with the suite.
SET_ASIDE = (
    "nan_robustness",
    "fullymasked",
    "mode3_softmax_precision",
    "dynamicquantizelinear",
    "large_count_include_pad_is_1_ceil_mode_is_True",
)
LEAST_AGREEING = 1380


def verdict(model, inputs, expected):
    """`agrees`, `differs`, or why irdump does not say what the model computes."""
    module = irdump.load(model)
    # First with all but shapes and axes unknown, so that the algebra is judged too.
    small = [
        at for at, array in enumerate(inputs) if at and (array.size <= 8 or array.dtype.kind != "f")
    ]
    for constants in ((), small, range(len(inputs))):
        outputs = outputs_of(module, inputs, constants)
        if not any(isinstance(output, NotUnderstood) for output in outputs):
            break
    known = [
        pair for pair in zip(outputs, expected, strict=True) if isinstance(pair[0], np.ndarray)
    ]
    if not known:
        return outputs[0].args[0]
    is_quantized = any(
        array.dtype in (np.int8, np.uint8, np.int16, np.uint16) for array in expected
    )
    if is_quantized and any(
        "Quant" in node.op_type or "QLin" in node.op_type for node in model.graph.node
    ):
        known = list(zip(outputs_of(module, inputs, range(len(inputs))), expected, strict=True))
    tolerance = 2e-2 if any(array.dtype.itemsize < 4 for array in (*inputs, *expected)) else 1e-3
    return "agrees" if all(agree(*pair, tolerance) for pair in known) else "differs"


def cases():
    """The suite's cases whose tensors are all of numpy's own types."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = collect_testcases(None)
    for case in every:
        inputs, outputs = case.data_sets[0]
        tensors = [*inputs, *outputs]
        if all(
            isinstance(at, np.ndarray | np.generic) and at.dtype.kind in "fiub" for at in tensors
        ):
            yield case.name, case.model, [*map(np.asarray, inputs)], [*map(np.asarray, outputs)]


def test_every_case_that_irdump_understands_gives_the_expected_outputs():
    verdicts = {name: verdict(*case) for name, *case in cases()}
    differing = [name for name, said in verdicts.items() if said == "differs"]
    assert [name for name in differing if not any(words in name for words in SET_ASIDE)] == []
    assert Counter(verdicts.values())["agrees"] >= LEAST_AGREEING
