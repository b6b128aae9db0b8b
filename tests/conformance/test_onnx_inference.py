"""Shape inference beside the results of ONNX's backend suite, its peers, and real runs."""

import logging
from collections import Counter
from contextlib import suppress
from importlib import import_module
from random import Random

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


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_none_is_wrong_where_the_small_inputs_of_the_suite_are_constants():
    """The suite gives axes, sizes and scales as inputs, which leaves most rules on them untried."""
    onnx, runs = import_module("onnx"), import_module("onnx_runs")
    counts, wrong = Counter(), []
    for case in import_module("onnx.backend.test.case.node").collect_testcases(None):
        inputs, outputs = case.data_sets[0]
        bare = runs.without_result_types(case.model)
        for value, array in zip(bare.graph.input, inputs, strict=False):
            if value.type.HasField("tensor_type") and 0 <= getattr(array, "size", -1) <= 64:
                bare.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
        truths = [
            (dtype, getattr(array, "shape", shape) if shape is not None else None)
            for (dtype, shape), array in zip(output_types(case.model), outputs, strict=True)
        ]
        scored = score(truths, output_types(by_irdump(bare)))
        counts.update(scored, outputs=len(truths))
        wrong += [case.name] * scored["wrong"]
    print(counts)
    assert wrong == [] and counts["shape"] > 0.95 * counts["outputs"]


@pytest.mark.parametrize("path", corpus("minilm*.onnx"))
def test_every_tensor_of_minilm_is_known_and_right(path):
    for verdict in import_module("real_models").verdicts(path):
        assert verdict.count > 100 and verdict[1:] == ([], [], [])


def test_every_tensor_of_piper_is_known_and_right(tmp_path):
    models = import_module("real_models")
    for verdict in models.verdicts(models.made(tmp_path, "piper")):
        assert (verdict.count, verdict.wrong, verdict.unknown) == (6432, [], [])
        assert {name.split("_")[1] for name in verdict.by_data} == {"nonzero", "range"}


def verdicts(inputs, nodes, sizes, opset=21):
    """Yield those of a graph at each of the sizes. Integer inputs are ones, and others zeros."""
    runs, numpy = import_module("onnx_runs"), import_module("numpy")
    model = runs.parsed(f"g ({inputs}) => (float[] y) {CONSTANTS} {{ {nodes} }}", opset)
    witness = runs.Witness(model)
    for numbers in sizes:
        feeds = {}
        for value in model.graph.input:
            stated = value.type.tensor_type
            dtype = numpy.dtype(
                import_module("onnx").helper.tensor_dtype_to_np_dtype(stated.elem_type)
            )
            shape = [numbers.get(size.dim_param, size.dim_value) for size in stated.shape.dim]
            feeds[value.name] = numpy.full(shape, dtype.kind == "i", dtype)
        yield from witness.verdicts(feeds)


CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 four = {4},
    int64 back = {-1}, int64[1] first = {0}, int64[1] second = {1}, int64[2] twos = {2, 2},
    int64[2] parts = {1, 3}, float scale = {0.5}, uint8 point = {3}, bool yes = {1},
    float[2] ends = {0, 1}>"""
SIZES = [{"b": 1, "s": 5, "past": 0, "k": 3}, {"b": 3, "s": 1, "past": 6, "k": 8}]
X, Q, IMAGE = "float[b,s,8] x", "float[b,s,8] q", "float[b,4,s,k] x"
CACHES = "float[b,2,past,4] pk, float[b,2,past,4] pv"
TOTAL = """old = Shape<start = 2, end = 3>(pk) new = Shape<start = 1, end = 2>(q)
    sum = Add(old, new) total = Cast<to = 6>(sum) less = Sub(sum, second) last = Cast<to = 6>(less)
    rows = Shape<end = 1>(q) lasts = Expand(last, rows)"""
MS = "com.microsoft"

OPERATIONS = {
    "Attention": (
        f"{X}, float[8,24] w, float[24] c, float[2,b,2,past,4] p",
        f'y, z = {MS}.Attention<num_heads = 2, unidirectional = 1>(x, w, c, "", p)',
    ),
    "Attention with narrow values": (
        f"{X}, float[8,20] w, float[20] c",
        f"y = {MS}.Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 4]>(x, w, c)",
    ),
    "QAttention": (
        "uint8[b,s,8] x, uint8[8,24] w, float[24] c",
        f"y = {MS}.QAttention<num_heads = 2>(x, w, c, scale, scale)",
    ),
    "MultiHeadAttention": (
        f"{Q}, {CACHES}",
        f'y, ks, vs = {MS}.MultiHeadAttention<num_heads = 2>(q, q, q, "", "", "", pk, pv)',
    ),
    "MultiHeadAttention across": (
        f"{Q}, float[b,k,8] key, float[b,k,6] value, float[b,2,k,4] kept",
        f"""y, ks, vs = {MS}.MultiHeadAttention<num_heads = 2>(q, key, value)
        z = {MS}.MultiHeadAttention<num_heads = 2>(q, kept, kept)""",
    ),
    "GroupQueryAttention": (
        "float[b,s,32] q, float[b,s,16] kv, float[b,2,past,8] pk, float[b,s,64] packed",
        f"""{TOTAL} y, ks, vs = {MS}.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
            q, kv, kv, pk, pk, lasts, total)
        z, ks2, vs2 = {MS}.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
            packed, "", "", pk, pk, lasts, total)""",
    ),
    "normalisations": (
        f"{X}, float[8] g",
        f"""y, "", "", sum = {MS}.SkipLayerNormalization(x, x, g, g)
        z, "", "", sum2 = {MS}.SkipSimplifiedLayerNormalization(x, x, g)
        n, mean, spread = LayerNormalization(x, g)
        r, inverse = SimplifiedLayerNormalization(x, g)""",
    ),
    "EmbedLayerNormalization": (
        "int32[b,s] ids, float[9,8] table, float[8] g",
        f"y, mask, sum = {MS}.EmbedLayerNormalization(ids, ids, table, table, table, g, g, ids)",
    ),
    "quantised products": (
        "float[b,s,32] x, uint8[6,2,8] w, float[12] scales, uint8[32,5] v",
        f"""y = {MS}.MatMulNBits<K = 32, N = 6, bits = 4, block_size = 16>(x, w, scales)
        q, s, z = DynamicQuantizeLinear(x) i = MatMulInteger(q, v, z)
        f = {MS}.MatMulIntegerToFloat(q, v, s, s) d = {MS}.DynamicQuantizeMatMul(x, v, s)""",
    ),
    "GatherBlockQuantized": (
        "uint8[9,16] table, int64[b,s] ids, float[9,2] scales",
        f"y = {MS}.GatherBlockQuantized<block_size = 16, quantize_axis = 1>(table, ids, scales)",
    ),
    "quantised images": (
        "uint8[b,4,s,k] x",
        f"""y = {MS}.QLinearAdd(x, scale, point, x, scale, point, scale, point)
        p = {MS}.QLinearGlobalAveragePool(x, scale, point, scale, point)
        c = {MS}.QLinearConcat<axis = 2>(scale, point, x, scale, point, y, scale, point)""",
    ),
    "FusedMatMul": (
        "float[s,b,k] x, float[b,k,7] w, float[s,b,2] v",
        f"""y = {MS}.FusedMatMul<transBatchA = 1>(x, w)
        z = {MS}.FusedMatMul<transBatchA = 1, transA = 1, transBatchB = 1>(x, v)""",
    ),
    "other contributed operators": (
        "float[b,8] x, float[s,8] z, int64[b,k] ids",
        f"""y = {MS}.CDist<metric = "euclidean">(x, z)
        u = {MS}.UnfoldTensor<size = 3, step = 2>(x)""",
    ),
    "recurrences": (
        f"{X}, float[2,12,8] w, float[2,12,3] r, float[1,9,8] gw, float[1,9,3] gr",
        """y, h, c = LSTM<hidden_size = 3, direction = "bidirectional">(x, w, r)
        g, gh = GRU<hidden_size = 3>(x, gw, gr)""",
    ),
    "signals": (
        "float[b,s,k,1] x, float[b,20,1] signal",
        """y = DFT(x) h = DFT<onesided = 1>(x, "", one) p = DFT(x, four)
        w = HannWindow(four) t = STFT(signal, two, w)""",
    ),
    "images": (
        f"{IMAGE}, float[b,k,7,2] grid, float[k,4] boxes",
        """y = GridSample(x, grid) c = CenterCropPad<axes = [2, 3]>(x, parts)
        d = DepthToSpace<blocksize = 2>(x) l = LRN<size = 3>(x)
        p, at = MaxPool<kernel_shape = [1, 1], strides = [2, 2]>(x)
        u = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, at)
        count = Shape<end = 1>(boxes) of = ConstantOfShape<value = int64[1] {0}>(count)
        r = RoiAlign<output_height = 2, output_width = 3>(x, boxes, of)""",
    ),
    "a window that overhangs": (
        "float[b,s,5,1] x",
        "y = AveragePool<kernel_shape = [7, 2], strides = [7, 2]>(x)",
    ),
    "sizes by way of floats": (
        "float[b,s,k] x, float[49,7] table",
        """sizes = Shape(x) real = Cast<to = 1>(sizes) half = Mul(real, scale) up = Ceil(half)
        whole = Cast<to = 7>(up) y = ConstantOfShape(whole)
        fixed = Shape(table) area = Cast<to = 1>(fixed) root = Pow(area, scale) near = Round(root)
        sides = Cast<to = 7>(near) z = ConstantOfShape(sides)""",
    ),
    "one-hot and einsum": (
        "int64[b,s] ids, float[k,k] m",
        'y = OneHot<axis = 1>(ids, four, ends) d = Einsum<equation = "ii->i">(m) t = Det(m)',
    ),
    "sequences": (
        IMAGE,
        """cut = SplitToSequence<axis = 1>(x, parts) y = SequenceAt(cut, back)
        more = SequenceInsert(cut, x, zero) head = SequenceAt(more, zero)
        fewer = SequenceErase(more, one) joined = ConcatFromSequence<axis = 1>(fewer)
        steps = SplitToSequence<axis = 2, keepdims = 0>(x) count = SequenceLength(steps)
        counted = Range(zero, count, one) again = ConcatFromSequence<axis = 0, new_axis = 1>(steps)
        mapped = SequenceMap<body = f (float[] item) => (float[] made) {
            made = Transpose(item) }>(steps)
        last = SequenceAt(mapped, back) maybe = Optional(x) there = OptionalGetElement(maybe)""",
    ),
    "loops and branches": (
        X,
        """sizes = Shape(x) trips = Gather(sizes, one)
        y, all = Loop<body = f (int64 i, bool go, float[] v) => (bool on, float[] w, float[] t) {
            on = Identity(go) w = Neg(v) t = Transpose(v) }>(trips, yes, x)
        rows = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [2],
            body = f (float[] row) => (float[] both) { both = Concat<axis = 0>(row, row) }>(x)
        width = Gather(sizes, two) is_one = Equal(width, one)
        z = If<then_branch = a () => (float[] p) { p = Flatten(x) },
            else_branch = c () => (float[] n) { n = Transpose(x) }>(is_one)""",
    ),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operator_gives_what_onnxruntime_does(name):
    for verdict in verdicts(*OPERATIONS[name], SIZES):
        assert verdict[1:] == ([], [], [])


def random_step(random, name):
    """Return nodes that slide over, cut or resize `x`, and give a result of that name."""

    def some(*choices):
        return ", ".join(str(random.choice(choices)) for _ in range(2))

    def constant(part, kind, numbers):
        return f"{name}{part} = Constant<value_{kind} = [{numbers}]>()"

    strides, places = (
        f"strides = [{some(1, 2, 3)}]",
        (-(2**63) + 1, -9, -3, -1, 0, 1, 2, 7, 2**63 - 1),
    )
    pads = f"pads = [{some(0, 1)}, {some(0, 1)}]"
    padding = random.choice([pads, pads, 'auto_pad = "SAME_UPPER"'])
    pool = f"<kernel_shape = [{some(2, 3)}], {strides}, {pads}, ceil_mode = {random.randrange(2)}>"
    return random.choice(
        [
            f"{name} = Conv<{strides}, {padding}>(x, w)",
            f"{name} = ConvTranspose<{strides}, {padding}>(x, w)",
            f"{name} = {random.choice(['MaxPool', 'AveragePool'])}{pool}(x)",
            f"""{constant("s", "floats", f"1.0, 1.0, {some(0.5, 2.0, 1.5, 0.25, 1 / 3, 0.7, 0.6)}")}
            {name} = Resize(x, "", {name}s)""",
            f"""{constant("s", "ints", some(*places))} {constant("e", "ints", some(*places))}
            {constant("a", "ints", "2, -1")} {constant("t", "ints", some(1, 1, 2, 3, -1, -2))}
            {name} = Slice(x, {name}s, {name}e, {name}a, {name}t)""",
        ]
    )


def test_random_windows_slices_and_resizes_are_never_wrong():
    random = Random(0)
    nodes = "\n".join(random_step(random, f"t{number}") for number in range(400))
    sizes = [{"h": random.randrange(3, 14), "w": random.randrange(3, 40)} for _ in range(8)]
    for verdict in verdicts("float[1,1,h,w] x, float[1,1,3,2] w", f"{nodes} y = Neg(x)", sizes):
        assert (verdict.wrong, verdict.unknown) == ([], [])
        assert len(verdict.by_data) < 100
