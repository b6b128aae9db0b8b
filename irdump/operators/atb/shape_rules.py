"""The result shapes of ATB's operations, as each one's `InferShapeImpl` gives them."""

from irdump.operators.atb import products
from irdump.operators.atb.fitting import (
    axis_of,
    count,
    needs_reshape,
    part,
    resized,
    shape_of,
    shaped,
)
from irdump.operators.atb.parameters import PLAIN, integer, kind, norm, within
from irdump.operators.expressions import product
from irdump.operators.inference import by_meaning
from irdump.operators.inference.sites import (
    Mismatch,
    Results,
    ShapeRule,
    Site,
    Sizes,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import Concatenate, Meaning, Slice, Split, Transpose


def _broadcast(site: Site, *positions: int) -> Sizes:
    shapes = [shape_of(site, position) for position in positions]
    try:
        return site.broadcast(shapes)
    except Mismatch as clash:
        if len({*map(product, shapes)}) == 1 < len({*map(len, shapes)}):
            raise needs_reshape(str(clash)) from None
        raise


def _elewise(meaning: Meaning, site: Site) -> Results:
    """A scale and an offset, where it works them out, are one for each row."""
    if len(site.inputs) == 2:
        return shaped(_broadcast(site, 0, 1))
    shape = shape_of(site, 0)
    return shaped(shape, shape[:-1], shape[:-1])


def _activation(meaning: Meaning, site: Site) -> Results:
    function = kind(site.call, "activationType")
    if len(site.inputs) == 2:
        return shaped(shape_of(site, 1))
    shape = shape_of(site, 0)
    if function == "swiglu_forward":
        return shaped(part(shape, axis_of(shape, integer(site.call, "dim", -1)), 2))
    return shaped(shape) if function else []


def _normalization(meaning: Meaning, site: Site) -> Results:
    shape, form = shape_of(site, 0), norm(site.call)
    if form is None:
        return shaped(shape)
    for position in range(1, form.gamma + 1 + site.call.operation.type.startswith("Layer")):
        if site.type(position).shape:
            given = shape_of(site, position)
            cause = f"needs input {position} as wide as {shape_text(shape)}"
            cause += f", and has {shape_text(given)}"
            if given[-1] != shape[-1] and _regroups(shape, given[-1:]):
                raise needs_reshape(cause)
            site.equal(shape[-1], given[-1], cause)
    if form.form != PLAIN:
        return shaped(shape, shape)
    if form.is_dynamic:
        return shaped(shape, shape[:-1], shape[:-1])
    if within(site.call, form.group, "rstd") and site.type(1).shape:
        axes = min(len(site.shape(1)), len(shape))
        return shaped(shape, (*shape[: len(shape) - axes], *[1] * axes))
    return shaped(shape)


def _regroups(shape: Sizes, tail: Sizes) -> bool:
    """Return whether some last axes of the shape have as many elements as the tail."""
    return any(product(shape[axis:]) == product(tail) for axis in range(len(shape)))


def _split(meaning: Split, site: Site) -> Results:
    shape = shape_of(site, 0)
    axis = axis_of(shape, meaning.axis)
    if meaning.sizes != ():
        return by_meaning(meaning, site)
    return shaped(part(shape, axis, len(site.dtypes))) * len(site.dtypes)


def _concat(meaning: Concatenate, site: Site) -> Results:
    first = shape_of(site, 0)
    axis_of(first, meaning.axis)
    shape_of(site, 1, len(first))
    return by_meaning(meaning, site)


def _transpose(meaning: Transpose, site: Site) -> Results:
    shape_of(site, 0, len(_listed(site, "perm")))
    return by_meaning(meaning, site)


def _slice(meaning: Slice, site: Site) -> Results:
    offsets, sizes = site.numbers(meaning.starts), site.numbers(meaning.sizes)
    if len(offsets) != len(sizes) or min(sizes, default=-2) < -1:
        raise Undecided
    shape, lengths = shape_of(site, 0, len(sizes)), []
    for whole, offset, size in zip(shape, offsets, sizes, strict=True):
        left = whole - offset if offset >= 0 else -offset
        if isinstance(whole, int) and isinstance(left, int) and not max(size, 0) <= left <= whole:
            raise Mismatch(
                f"cannot take {shape_text(sizes)} from {shape_text(offsets)} on"
                f" out of {shape_text(shape)}"
            )
        lengths.append(left if size == -1 else size)
    return shaped(tuple(lengths))


def _fill(meaning: Meaning, site: Site) -> Results:
    return shaped(shape_of(site, 0)) if site.inputs else by_meaning(meaning, site)


def _transdata(meaning: Meaning, site: Site) -> Results:
    """Tiles have 16 rows of 32 bytes."""
    if crop := site.call.peek("transdataType") == 1 and site.call.integers("outCrops"):
        return shaped((shape_of(site, 0, 4)[0], *crop))
    width = {"f16": 16, "bf16": 16, "i8": 32}.get(site.type(0).dtype or "")
    if site.call.peek("transdataType") != 2 or width is None:
        raise Undecided
    batch, rows, columns = (1, *shape_of(site, 0, 2, 3))[-3:]
    return shaped((batch, (columns + width - 1) // width, (rows + 15) // 16 * 16, width))


def _one_hot(meaning: Meaning, site: Site) -> Results:
    shape = shape_of(site, 0)
    axis = site.axis(integer(site.call, "axis", 0), len(shape) + 1)
    return shaped((*shape[:axis], count(site, "depth"), *shape[axis:]))


def _sort(meaning: Meaning, site: Site) -> Results:
    [kept, *_] = site.numbers(site.call.integers("num") or None)
    return shaped(resized(shape_of(site, 0), -1, kept)) * 2


def _sampling(meaning: Meaning, site: Site) -> Results:
    shape = shape_of(site, 0)
    size = site.call.integer("logProbsSize")
    return shaped(*(resized(shape, -1, last) for last in (1, 1, size) if last is not None))


def _gating(meaning: Meaning, site: Site) -> Results:
    shape, experts = shape_of(site, 0, 1), site.call.integers("deviceExpert", ())
    [sums] = site.numbers((len(experts),) if experts else site.call.integers("cumSumNum"))[:1] or [
        0
    ]
    return shaped(shape, (sums or 1,), shape, (1,))


def _unpad(meaning: Meaning, site: Site) -> Results:
    row = (1, product(shape_of(site, 0, 2)))
    return shaped(row, shape_of(site, 1, 2), row)


def _all_to_all(meaning: Meaning, site: Site) -> Results:
    """Over LCCL it may transpose, and no dump says whether it does."""
    is_plain = site.call.peek("backend") == "hccl" or len(site.shape(0)) != 2
    return shaped(shape_of(site, 0)) if is_plain else []


def _caches(meaning: Meaning, site: Site) -> Results:
    """The new keys and values come first, and then their caches."""
    first = len(site.dtypes)
    return [cache._replace(elements=None) for cache in site.inputs[first : 2 * first]]


def _rows_of(position: int) -> ShapeRule:
    return lambda _, site: shaped(resized(shape_of(site, 0), 0, shape_of(site, position)[0]))


def _listed(site: Site, name: str) -> Sizes:
    return site.numbers(site.call.integers(name))


_RULES: dict[str, ShapeRule] = {
    "Activation": _activation,
    "AllGather": lambda _, site: shaped((count(site, "rankSize"), *shape_of(site, 0))),
    "AllGatherV": _rows_of(4),
    "AllToAll": _all_to_all,
    "AllToAllV": lambda _, site: shaped((1, sum(_listed(site, "recvCounts")))),
    "AsStrided": lambda _, site: shaped(_listed(site, "size")),
    "Concat": _concat,
    "DynamicNTK": lambda _, site: shaped((shape_of(site, 0)[0], shape_of(site, 1, 2)[1] * 2)) * 2,
    "Elewise": _elewise,
    "Fill": _fill,
    "FusedAddTopkDiv": lambda _, site: shaped((shape_of(site, 0, 2)[0], count(site, "k"))) * 2,
    "Gating": _gating,
    "LayerNorm": _normalization,
    "Linear": products.linear,
    "LinearParallel": products.linear_parallel,
    "LinearSparse": products.linear_sparse,
    "MultiLatentAttention": products.latent_attention,
    "Multinomial": lambda _, site: shaped((shape_of(site, 0, 2)[0], count(site, "numSamples", 1))),
    "Nonzero": lambda _, site: shaped((len(site.shape()), product(shape_of(site, 0))), (1,)),
    "Onehot": _one_hot,
    "Pad": _rows_of(3),
    "PagedAttention": products.paged_attention,
    "PagedCacheLoad": lambda _, site: shaped(shape_of(site, 4), shape_of(site, 5)),
    "ReduceScatter": lambda _, site: shaped(part(shape_of(site, 0), 0, count(site, "rankSize"))),
    "ReduceScatterV": _rows_of(4),
    "ReshapeAndCache": _caches,
    "RmsNorm": _normalization,
    "Rope": products.rope,
    "RopeQConcat": lambda _, site: shaped(
        resized(shape_of(site, 3, 3), 2, site.shape(3)[2] + shape_of(site, 1, 2)[1])
    ),
    "SelfAttention": products.self_attention,
    "Slice": _slice,
    "Sort": _sort,
    "Split": _split,
    "SwigluQuant": lambda _, site: shaped(part(shape_of(site, 0, 2), 1, 2), site.shape()[:1]),
    "TopkToppSampling": _sampling,
    "Transdata": _transdata,
    "Transpose": _transpose,
    "Unpad": _unpad,
    "Where": lambda _, site: shaped(_broadcast(site, 1, 2)),
}
RULES = {f"{name}Operation": rule for name, rule in _RULES.items()}
