"""The meanings of TFLite, OpenVINO, XLA and onnxruntime's own operators, judged by each runtime."""

import gzip

import numpy as np
import pytest
from conversions import NETWORKS, converted, path_of, recorded
from interpreter import NotUnderstood, agree, outputs_of

import irdump

from support import FIXTURES, corpus

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]


def assert_agreement(ours, theirs, unknown=0, tolerance=1e-4):
    assert len([output for output in ours if isinstance(output, NotUnderstood)]) == unknown, ours
    for position, (output, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert isinstance(output, NotUnderstood) or agree(output, expected, tolerance), position


def in_litert(content, arrays=None):
    """The inputs, seeded unless they are given, and the outputs."""
    from ai_edge_litert.interpreter import Interpreter

    runtime, random = Interpreter(model_content=content, num_threads=1), np.random.default_rng(0)
    runtime.allocate_tensors()
    inputs = runtime.get_input_details()
    arrays = arrays or [random.random(given["shape"], np.float32) for given in inputs]
    for given, array in zip(inputs, arrays, strict=True):
        runtime.set_tensor(given["index"], array.astype(given["dtype"]))
    runtime.invoke()
    return arrays, [runtime.get_tensor(end["index"]) for end in runtime.get_output_details()]


@pytest.mark.parametrize("network", NETWORKS)
def test_litert_on_conversions(network):
    content = gzip.decompress(path_of(network, "model.tflite").read_bytes())
    arrays, expected = in_litert(content, [recorded(network)[0]])
    assert_agreement(outputs_of(converted(network, "model.tflite"), arrays), expected)


@pytest.mark.parametrize(
    "path",
    [
        *corpus("mediapipe/face_detection*.tflite"),
        *corpus("mediapipe/palm_detection*lite.tflite"),
        *corpus("mediapipe/iris*.tflite"),
        FIXTURES / "tflite" / "tf_cnn_dynamic.tflite",
        FIXTURES / "tflite" / "tf_cnn_int8.tflite",
    ],
    ids=lambda path: path and path.name,
)
def test_litert_on_tensorflow_s_models(path):
    arrays, expected = in_litert(path.read_bytes())
    tolerance = 0.02 if path.name.startswith("tf_") else 2e-3
    assert_agreement(outputs_of(irdump.load(path), arrays), expected, 0, tolerance)


@pytest.mark.parametrize("network", [*NETWORKS, "zoo"])
def test_openvino_on_conversions(network):
    import openvino

    path, core, given = path_of(network, "model.xml"), openvino.Core(), recorded(network)[0]
    model = core.read_model(
        gzip.decompress(path.read_bytes()), path.with_name("model.bin").read_bytes()
    )
    outputs = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(given)
    ours, theirs = outputs_of(converted(network, "model.xml"), [given]), list(outputs.to_tuple())
    # The plugin gets a transposed convolution wrong whose weight a plain one shares.
    del ours[34:35], theirs[34:35]
    assert_agreement(ours, theirs)


def jax_zoo(x, i):
    """What JAX's own programs use, and PyTorch's conversions do not. `x` is `[2, 6, 8, 4]`."""
    import jax
    from jax import lax
    from jax import numpy as jnp

    kernel, axes = x[0, :3, :3, :, None] * x[1, 0, 0], ("NHWC", "HWIO", "NHWC")
    return (
        lax.conv_general_dilated(x, kernel, (2, 1), "SAME", None, (1, 2), axes),
        lax.conv_general_dilated(x, kernel[:, :, :2], (1, 1), "VALID", None, None, axes, 2),
        lax.conv_transpose(x, kernel, (2, 2), "SAME", dimension_numbers=axes),
        lax.reduce_window(x, 0.5, lax.max, (1, 2, 3, 1), (1, 2, 1, 1), "SAME"),
        lax.reduce(x, 2.0, lax.add, (1, 3)),
        lax.pad(x, 7.0, [(0, 0, 0), (1, -1, 1), (-2, 3, 0), (0, 0, 2)]),
        lax.dynamic_slice(x, (0, i[0], i[1] + 4, 1), (2, 2, 3, 2)),
        lax.dynamic_update_slice(x, x[:1, :2] * 2, (1, i[2], 0, 0)),
        lax.dot_general(x, x * x, (((3,), (3,)), ((1, 0), (1, 0)))),
        lax.clamp(-0.5, x, x * x),
        lax.rem(x * 5, 2.0) + jnp.round(x * 3) + (x * 5 % 2),
        x[:, i, :, i % 4],
        jnp.take_along_axis(x, jnp.broadcast_to(i, (2, 6, 8, 3)) % 4, 3),
        jax.vmap(lambda row, at: row[at])(x, i[:2]),
        x.at[:, i].add(1.0),
        x.at[0, i, 2].set(x[1, :3, 0]),
        jnp.cumsum(x[:, ::-2], 2),
        jax.nn.gelu(x, approximate=False) + jax.nn.log_softmax(x, 1),
        jax.nn.dot_product_attention(x, x[:, :, :2], x[:, :, 2:4], is_causal=True),
        jax.nn.one_hot(i, 6),
        jax.image.resize(x, (2, 9, 8, 4), "linear"),
    )


def jax_control(x, i):
    import jax
    from jax import lax

    def step(state, row):
        return jax.nn.silu(state * row + x[1, 0]), state.sum(0)

    return (
        *lax.scan(step, x[0, 0], x[1]),
        *lax.scan(jax.checkpoint(step), x[0, 0], x[1], reverse=True),
        lax.fori_loop(0, 3, lambda at, y: y * x[0, at] + at, x[1, 1]),
        lax.while_loop(lambda s: s[0] < 9, lambda s: (s[0] * 2, s[1] * x), (1, x + 1))[1],
        *lax.cond(i[0] > 2, lambda: (x * x, x[0]), lambda: (lax.sin(x), x[1])),
        *[lax.switch(i[at], [lax.sin, lax.cos, lax.exp], x) for at in (0, 1)],
        lax.switch(i[2] - 2, [lax.sin, lax.cos, lax.exp], x),
    )


@pytest.mark.parametrize("function", [jax_zoo, jax_control])
def test_jax(function):
    import jax

    arrays = np.random.default_rng(0).normal(size=(2, 6, 8, 4)).astype("f4"), np.int32([5, 0, 3])
    compiled = jax.jit(function)
    texts = [*map(compiled.lower(*arrays).as_text, ("stablehlo", "hlo"))]
    modules = [irdump.loads(text) for text in (*texts, str(jax.make_jaxpr(function)(*arrays)))]
    for module in modules:
        assert_agreement(outputs_of(module, arrays), compiled(*arrays))
    for module in modules[1:]:
        result = irdump.diff(modules[0], module)
        assert result.equal, result.text()


def floats(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def codes(dtype, *shape):
    return np.random.default_rng(sum(shape)).integers(0, 100, shape).astype(dtype)


X, ROW, KEPT = floats(2, 3, 8), floats(8), np.int32([[1, 1, 0], [1, 1, 1]])
SCALED = [np.float32(0.02), np.uint8(40)]
ANGLES = [np.int64([[0, 2, 1], [3, 4, 0]]), floats(5, 2), floats(5, 2)[::-1].copy()]
PAST = floats(2, 2, 5, 4)
WIDE, TURNS = floats(2, 1, 5, 16), [floats(9, 8), floats(9, 8)[::-1].copy()]
MICROSOFT = [
    (
        "Attention",
        [X, floats(8, 24), floats(24), None, floats(2, 2, 2, 5, 4)],
        {"num_heads": 2, "unidirectional": 1},
    ),
    (
        "MultiHeadAttention",
        [X, X * X, -X, floats(24), None, None, PAST, -PAST],
        {"num_heads": 2, "unidirectional": 1},
    ),
    ("MultiHeadAttention", [X, PAST, -PAST], {"num_heads": 2}),
    *[
        (
            "GroupQueryAttention",
            [floats(*shape), None, None, past, -past, np.int32(last), np.int32(total), *TURNS],
            {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1, "rotary_interleaved": total % 2},
        )
        for shape, past, last, total in [
            ((1, 3, 64), WIDE[:1], [7], 8),
            ((2, 1, 64), WIDE, [5, 2], 6),
            ((2, 3, 64), WIDE[:, :, :0], [2, 2], 3),
        ]
    ],
    ("FusedMatMul", [X, floats(2, 5, 8)], {"transB": 1, "alpha": 0.5}),
    ("FusedGemm", [X[0], floats(8, 8), ROW], {"activation": "LeakyRelu", "activation_alpha": 0.3}),
    ("FusedConv", [X[None], floats(1, 2, 1, 1), ROW[:1], X[None, :1]], {"activation": "Relu"}),
    ("BiasGelu", [X, ROW], {}),
    ("FastGelu", [X, ROW], {}),
    ("QuickGelu", [X], {}),
    ("SkipLayerNormalization", [X, X * X, ROW, -ROW, ROW * ROW], {"epsilon": 0.1}),
    ("SkipSimplifiedLayerNormalization", [X, X * X, ROW, -ROW], {"epsilon": 0.1}),
    (
        "EmbedLayerNormalization",
        [KEPT * 2, KEPT, floats(4, 8), floats(5, 8), floats(2, 8), ROW, -ROW],
        {},
    ),
    ("Attention", [X, floats(8, 24), floats(24), KEPT], {"num_heads": 2}),
    (
        "Attention",
        [X, floats(8, 24), floats(24), np.int32([2, 3])],
        {"num_heads": 2, "unidirectional": 1},
    ),
    ("MultiHeadAttention", [X, X * X, -X, floats(24), KEPT, floats(2, 2, 3, 3)], {"num_heads": 2}),
    ("RotaryEmbedding", [X, *ANGLES], {}),
    ("RotaryEmbedding", [floats(2, 2, 3, 4), *ANGLES], {"interleaved": 1}),
    (
        "MatMulNBits",
        [floats(3, 32), codes("u1", 4, 2, 8), floats(8), codes("u1", 4)],
        {"K": 32, "N": 4, "block_size": 16},
    ),
    (
        "MatMulIntegerToFloat",
        [codes("u1", 3, 4), codes("u1", 4, 8), SCALED[0], ROW, SCALED[1], codes("u1", 8), ROW],
        {},
    ),
    (
        "QLinearAdd",
        [codes("u1", 3, 4), *SCALED, codes("u1", 4), *SCALED, np.float32(0.03), np.uint8(99)],
        {},
    ),
    ("QGemm", [codes("u1", 3, 4), *SCALED, codes("u1", 4, 2), *SCALED, codes("i4", 2)], {}),
]


@pytest.mark.parametrize(
    ("operator", "arrays", "attrs"), MICROSOFT, ids=[at[0] for at in MICROSOFT]
)
def test_onnxruntime_s_own_operators(operator, arrays, attrs):
    import onnxruntime
    from onnx import helper

    feeds = {f"x{at}": np.asarray(array) for at, array in enumerate(arrays) if array is not None}
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feeds.items()
    ]
    results = ["y", "count"] if operator.startswith("Embed") else ["y"]
    has_cache = any(np.ndim(array) > 3 for array in arrays[4:5] + arrays[6:])
    results += ["keys", "values"][: 1 if operator == "Attention" else 2] * has_cache
    names = ["" if array is None else f"x{at}" for at, array in enumerate(arrays)]
    node = helper.make_node(operator, names, results, domain="com.microsoft", **attrs)
    # A grouped attention leaves what lies behind a shorter item's last key undefined.
    is_ragged = "do_rotary" in attrs and len(set(arrays[5])) > 1
    ends = results if has_cache and not is_ragged else ["y"]
    graph = helper.make_graph(
        [node], "one", inputs, [*map(helper.make_empty_tensor_value_info, ends)]
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    expected = onnxruntime.InferenceSession(model).run(None, feeds)
    known = range(0 if operator.startswith("Q") else 1, len(feeds))
    # A grouped attention needs only its total length beforehand.
    for constants in (known, [4]) if "do_rotary" in attrs else (known,):
        ours = outputs_of(irdump.loads(model), list(feeds.values()), constants)
        assert_agreement(ours, expected, 0, 1e-3)


@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_minilm_against_its_optimised_and_its_quantised_form(path):
    a, optimized, quantized = (
        irdump.load(path.with_stem(f"minilm{ending}"))
        for ending in ("", "_optimized", "_quantized")
    )
    assert irdump.diff(a, optimized, by="meaning").equal
    result = irdump.diff(a, quantized, by="meaning")
    assert [change.field for change in result.changes] == ["precision"], result.text()
    assert result.agreement.paired_weights == result.agreement.weights == 101
