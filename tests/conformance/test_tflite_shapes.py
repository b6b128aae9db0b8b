"""The shapes that are inferred for TFLite, against LiteRT's after it has resized the inputs."""

import numpy as np
import pytest

import irdump
from irdump.model import true_shape
from irdump.operators.expressions import substituted
from irdump.operators.size_text import stated_size
from irdump.transforms.inference import with_shapes
from irdump.transforms.input_types import bind_shapes

from support import FIXTURES, corpus, load_quietly, samples

pytestmark = pytest.mark.conformance

SETTINGS = ({"n": 2, "h": 12, "w": 18}, {"n": 4, "h": 23, "w": 8})
IMAGE, ROWS = ("n", "h", "w", 4), ("n", "h", 4)
SAME, VALID = 0, 1


def weight(*shape):
    return np.ones(shape, "f4")


def ints(*values):
    return np.array(values, "i4")


def scalar(value, dtype="i4"):
    return np.array(value, dtype)


def slid(padding, **more):
    return {"padding": padding, "strideH": 2, "strideW": 3, **more}


def strided(begin, end, steps, /, **masks):
    options = {f"{name}Mask": mask for name, mask in masks.items()}
    return "STRIDED_SLICE", [IMAGE, ints(*begin), ints(*end), ints(*steps)], "StridedSlice", options


# The operator, its inputs, the name and values of its options, and the types of its results.
# An input is a constant, the shape of a float tensor, or a dtype with a shape.
CASES = [
    *(
        case
        for padding in (SAME, VALID)
        for case in [
            ("CONV_2D", [IMAGE, weight(6, 3, 2, 4), weight(6)], "Conv2D", slid(padding)),
            (
                "CONV_2D",
                [IMAGE, weight(6, 3, 2, 2), weight(6)],
                "Conv2D",
                slid(padding, dilationHFactor=2),
            ),
            (
                "DEPTHWISE_CONV_2D",
                [IMAGE, weight(1, 3, 3, 8), weight(8)],
                "DepthwiseConv2D",
                slid(padding, depthMultiplier=2),
            ),
            ("MAX_POOL_2D", [IMAGE], "Pool2D", slid(padding, filterHeight=3, filterWidth=2)),
            ("L2_POOL_2D", [IMAGE], "Pool2D", slid(padding, filterHeight=3, filterWidth=2)),
        ]
    ),
    (
        "TRANSPOSE_CONV",
        [ints(1, 8, 12, 6), weight(6, 3, 3, 4), (1, 4, 4, 4)],
        "TransposeConv",
        slid(SAME),
    ),
    ("FULLY_CONNECTED", [IMAGE, weight(5, 4), weight(5)], "FullyConnected", {}),
    ("FULLY_CONNECTED", [ROWS, weight(5, 4), weight(5)], "FullyConnected", {"keepNumDims": True}),
    ("BATCH_MATMUL", [IMAGE, IMAGE], "BatchMatMul", {"adjY": True}),
    ("ADD", [IMAGE, ("w", 1)], "Add", {}),
    ("MEAN", [IMAGE, ints(1, -2)], "Reducer", {"keepDims": True}),
    ("SUM", [IMAGE, ints(1, 1)], "Reducer", {}),
    ("ARG_MAX", [IMAGE, scalar(-2)], "ArgMax", {"outputType": 2}, ["i4"]),
    ("RESHAPE", [IMAGE, ints(-1, 2, 2)]),
    ("RESHAPE", [IMAGE], "Reshape", {"newShape": [-1, 4]}),
    ("EXPAND_DIMS", [IMAGE, scalar(-2)]),
    ("SQUEEZE", [("n", 1, "w", 1)], "Squeeze", {"squeezeDims": [1, -1]}),
    ("TRANSPOSE", [IMAGE, ints(0, 3, 1, 2)]),
    ("SLICE", [IMAGE, ints(0, 2, 1, 0), ints(1, -1, 3, -1)]),
    strided((0, 1, -1, 0), (1, -2, 0, 3), (1, 2, -3, 1)),
    strided((1, 1), (2, 5), (1, 1), shrinkAxis=1, end=2),
    strided((0, 0, 1), (0, 0, 3), (1, 1, 1), ellipsis=1, newAxis=2),
    strided((1, 0, 2, 1), (2, 0, 0, 2), (1, 1, 2, 1), newAxis=2, shrinkAxis=9, end=4),
    ("PAD", [IMAGE, ints((0, 0), (1, 2), (3, 0), (0, 1))]),
    ("MIRROR_PAD", [ROWS, ints((0, 0), (1, 2), (1, 0))], "MirrorPad", {}),
    ("CONCATENATION", [IMAGE, ("n", "h", 3, 4)], "Concatenation", {"axis": -2}),
    ("PACK", [ROWS, ROWS], "Pack", {"axis": -1, "valuesCount": 2}),
    ("UNPACK", [ROWS], "Unpack", {"axis": -1, "num": 4}, ["f4"] * 4),
    ("SPLIT", [scalar(0), IMAGE], "Split", {"numSplits": 2}, ["f4"] * 2),
    ("SPLIT_V", [IMAGE, ints(3, -1), scalar(1)], "SplitV", {"numSplits": 2}, ["f4"] * 2),
    ("TILE", [ROWS, ints(1, 2, 3)]),
    ("GATHER", [IMAGE, ("i4", ("n", 5))], "Gather", {"axis": 2, "batchDims": 1}),
    ("GATHER_ND", [IMAGE, ("i4", ("h", 2))]),
    ("EMBEDDING_LOOKUP", [("i4", ("h",)), weight(9, 4)]),
    ("RESIZE_BILINEAR", [IMAGE, ints(5, 7)], "ResizeBilinear", {}),
    ("DEPTH_TO_SPACE", [IMAGE], "DepthToSpace", {"blockSize": 2}),
    ("SPACE_TO_BATCH_ND", [("n", 5, "w", 4), ints(3, 2), ints((1, 0), (2, 2))]),
    ("BATCH_TO_SPACE_ND", [IMAGE, ints(1, 2), ints((1, 0), (2, 1))]),
    (
        "ONE_HOT",
        [("i4", ("n", "h")), scalar(7), scalar(1, "f4"), scalar(0, "f4")],
        "OneHot",
        {"axis": 1},
    ),
    ("SELECT", [("?", ("n",)), IMAGE, IMAGE]),
    ("SELECT_V2", [("?", ("w", 1)), IMAGE, weight(4)]),
    ("TOPK_V2", [ROWS, scalar(2)], None, {}, ["f4", "i4"]),
    ("SHAPE", [IMAGE], "Shape", {"outType": 2}, ["i4"]),
    ("MATRIX_DIAG", [ROWS]),
    ("SCATTER_ND", [("i4", ("h", 1)), ("h", 4), ints(6, 4)]),
    ("RFFT2D", [ROWS, ints(8, 16)], None, {}, ["c8"]),
    ("BROADCAST_ARGS", [ints(3, 1), ints(2, 1, 5)], None, {}, ["i4"]),
    ("REVERSE_SEQUENCE", [ROWS, ("i4", ("n",))], "ReverseSequence", {"seqDim": 1}),
]


def one_operator(name, inputs, options=None, values=None, results=("f4",)):
    """A model whose results state no shapes, and the shape of each input, with its symbols."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    codes = {"f4": 0, "i4": 2, "b1": 6, "c8": 8}
    model, graph, operator = schema.ModelT(), schema.SubGraphT(), schema.OperatorT()
    model.version, model.buffers, model.subgraphs = 3, [schema.BufferT()], [graph]
    graph.tensors, graph.inputs, graph.operators, shapes = [], [], [operator], {}
    for position, given in enumerate([*inputs, *results]):
        tensor = schema.TensorT()
        tensor.name = f"t{position}"
        graph.tensors.append(tensor)
        if isinstance(given, np.ndarray):
            dtype, tensor.shape, tensor.buffer = given.dtype, given.shape, len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(given.tobytes(), "u1")
        elif isinstance(given, str):
            dtype = given
        else:
            dtype, shapes[position] = given if isinstance(given[-1], tuple) else ("f4", given)
            tensor.shape = [SETTINGS[0].get(size, size) for size in shapes[position]]
            graph.inputs.append(position)
        tensor.type = codes[np.dtype(dtype).str[1:]]
    operator.inputs = list(range(len(inputs)))
    operator.outputs = graph.outputs = list(range(len(inputs), len(graph.tensors)))
    model.operatorCodes = [schema.OperatorCodeT()]
    model.operatorCodes[0].builtinCode = code = getattr(schema.BuiltinOperator, name)
    model.operatorCodes[0].deprecatedBuiltinCode = min(code, 127)
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
        operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
        vars(operator.builtinOptions).update(values)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), shapes


def litert_shapes(content, shapes, runs=True):
    """The shape of each tensor, or None if LiteRT refuses those inputs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    for index, shape in shapes.items():
        interpreter.resize_tensor_input(index, shape)
    try:
        interpreter.allocate_tensors()
        for detail in interpreter.get_input_details() if runs else ():
            interpreter.set_tensor(detail["index"], np.zeros(detail["shape"], detail["dtype"]))
        if runs:
            interpreter.invoke()
    except RuntimeError:
        return None
    return {at["index"]: tuple(at["shape"].tolist()) for at in interpreter.get_tensor_details()}


def at_sizes(shape, sizes):
    if shape is None or None in shape:
        return None
    return tuple(substituted(stated_size(size), sizes) for size in shape)


def with_inputs(module, shapes):
    return bind_shapes(module, {f"%{index}": shape for index, shape in shapes.items()})


def result_shapes(module, sizes):
    graph = with_shapes(module).main
    written = (at for operation in graph.operations for at in operation.outputs)
    return {at: at_sizes(true_shape(graph.operand(at)), sizes) for at in written}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_operator_has_the_shapes_of_litert_at_two_sizes(case):
    content, shapes = one_operator(*case)
    module = irdump.loads(content)
    for operand in module.main.operands:
        operand.shape = None if operand.id in module.main.outputs else operand.shape
    module = with_inputs(module, shapes)
    assert [at for at in irdump.check(module) if at.rule == "shape_mismatch"] == []
    for sizes in SETTINGS:
        truth = litert_shapes(content, {at: at_sizes(shapes[at], sizes) for at in shapes})
        ours = result_shapes(module, sizes)
        assert ours == {at: truth[at] for at in ours}


@pytest.mark.parametrize(
    "path",
    [
        *(FIXTURES / "tflite" / f"{name}.tflite" for name in ("tf_cnn_dynamic", "tf_cnn_int8")),
        FIXTURES / "tflite/torch_cnn.tflite",
        *samples("tflite/public/[hm]*.tflite"),
        *corpus("mediapipe/*.tflite"),
    ],
    ids=str,
)
def test_resized_model_has_the_shapes_of_litert_or_both_refuse_it(path):
    module, content = load_quietly(path), path.read_bytes()
    [index] = module.main.inputs
    stated = tuple(size or 16 for size in module.main.operand(index).shape)
    names = ("n", "h", "w")[: max(len(stated) - 1, 1)]
    symbolic = with_inputs(module, {index: names + stated[len(names) :]})
    is_runnable = litert_shapes(content, {index: stated}, runs=False) is not None
    for factors in ((1, 1, 1), (3, 1, 1), (1, 2, 3)):
        sizes = {
            name: size * factor for name, size, factor in zip(names, stated, factors, strict=False)
        }
        shape = (*sizes.values(), *stated[len(names) :])
        bound = with_inputs(module, {index: shape})
        is_refused = any(at.rule == "shape_mismatch" for at in irdump.check(bound))
        if not is_runnable:
            # It has an operator that LiteRT lacks, so only the file's own sizes have a witness.
            assert factors != (1, 1, 1) or not is_refused
            continue
        truth = litert_shapes(content, {index: shape})
        assert is_refused == (truth is None), shape
        for ours in (result_shapes(bound, {}), result_shapes(symbolic, sizes)) if truth else ():
            assert ours == {at: truth[at] for at in ours}, shape
