"""The result shapes of ATB's linear layers and attention."""

from irdump.operators.atb.fitting import count, needs_reshape, part, resized, shape_of, shaped
from irdump.operators.atb.meanings import (
    ALL_GATHER,
    ALL_REDUCE,
    PURE,
    REDUCE_SCATTER,
    parallel_form,
)
from irdump.operators.expressions import Size, product
from irdump.operators.inference.sites import Mismatch, Results, Site, Sizes, Undecided, shape_text

_PREFIX_ENCODER = 4


def linear(meaning: object, site: Site) -> Results:
    call = site.call
    if not call.operation.attrs or (call.peek("matmulType") and call.peek("transposeA")):
        raise Undecided
    shape = _product(site, bool(call.peek("transposeA")), bool(call.peek("transposeB", True)))
    if call.peek("hasBias", True) and (bias := site.type(2).shape):
        cause = f"needs a bias for each column of {shape_text(shape)}, and has {shape_text(bias)}"
        site.equal(shape[-1], site.shape(2)[-1], cause)
    return shaped(shape)


def _product(site: Site, is_left_transposed: bool, is_transposed: bool) -> Sizes:
    data, weight = shape_of(site, 0, 2, 3), shape_of(site, 1, 2, 3, 4)
    # Tiles are `[batch, columns / width, rows, width]`.
    matrix = (weight[2], weight[1] * weight[3]) if len(weight) == 4 else weight[-2:]
    depth, columns = matrix[::-1] if is_transposed else matrix
    rows, given = data[-2:][::-1] if is_left_transposed else data[-2:]
    cause = f"cannot multiply {shape_text(data)} by {shape_text(weight)}"
    cause += f"{', transposed' * is_transposed}: the inner sizes {given} and {depth} differ"
    if len(data) == 3 and given != depth == product(data[1:]):
        raise needs_reshape(cause)
    site.equal(given, depth, cause)
    if len(weight) == 3 == len(data):
        batch = data[1 if site.call.peek("matmulType") else 0]
        cause = f"cannot multiply {shape_text(data)} by {shape_text(weight)}: the batches differ"
        site.equal(batch, weight[0], cause)
    return (*data[:-2], rows, columns)


def linear_parallel(meaning: object, site: Site) -> Results:
    form = parallel_form(site.call)
    if form not in (ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, PURE):
        raise Undecided
    shape = _product(site, False, bool(site.call.peek("transWeight", True)))
    if form == REDUCE_SCATTER:
        if not isinstance(shape[0], int) and len(shape) == 3:
            raise Undecided  # A batch of 1 has its rows scattered instead.
        return shaped(part(shape, int(shape[0] == 1), count(site, "rankSize")))
    if form == ALL_GATHER:
        rows = shape[0] * count(site, "rankSize")
        return shaped(resized(shape, 0, rows), resized(site.shape(0), 0, rows))
    return shaped(shape)


def linear_sparse(meaning: object, site: Site) -> Results:
    """The weight is compressed, so the bias tells the columns."""
    if not site.call.operation.attrs or site.call.peek("transposeA"):
        raise Undecided
    return shaped(resized(shape_of(site, 0, 2, 3), -1, shape_of(site, 2)[-1]))


def rope(meaning: object, site: Site) -> Results:
    query, key = shape_of(site, 0, 2, 4), shape_of(site, 1, 2, 4)
    tokens = [product(shape[: len(shape) // 2]) for shape in (query, key)]
    cause = f"needs as many tokens in its query {shape_text(query)} as in its key {shape_text(key)}"
    site.equal(tokens[0], tokens[1], cause)
    if site.type(2).shape and site.type(3).shape:
        cosines, sines = shape_of(site, 2, 2), shape_of(site, 3, 2)
        cause = (
            f"needs one shape for its cosines {shape_text(cosines)} and sines {shape_text(sines)}"
        )
        for one, other in zip(cosines, sines, strict=True):
            site.equal(one, other, cause)
        width, head = product(key[len(key) // 2 :]), cosines[1]
        if isinstance(width, int) and isinstance(head, int) and width % head:
            raise Mismatch(f"cannot cut its key {shape_text(key)} into heads of {head}")
    return shaped(query, key)


def self_attention(meaning: object, site: Site) -> Results:
    call = site.call
    if not call.operation.attrs:
        raise Undecided
    query = shape_of(site, 0, 2, 3, 4)
    if call.peek("inputLayout") or call.peek("calcType") == _PREFIX_ENCODER:
        return shaped(query)
    heads = count(site, "headNum")
    width = _value_width(site, heads)
    if len(query) == 4:
        return shaped((*query[:2], query[2] * width))
    return shaped(resized(query, -1, width if len(query) == 3 else heads * width))


def _value_width(site: Site, heads: int) -> Size:
    """Return how wide one head of the values is."""
    if site.call.peek("mlaVHeadSize"):
        return count(site, "mlaVHeadSize")
    value = shape_of(site, 2)
    is_cache = bool(site.call.peek("kvcacheCfg"))
    if is_cache and len(value) > 4:
        # A cache in tiles is that of a chip whose values are as wide as its queries.
        query = shape_of(site, 0)
        return query[-1] // heads if len(query) == 2 else query[-1]
    if is_cache or len(value) == 2:
        shared = count(site, "kvHeadNum") if site.call.peek("kvHeadNum") else heads
        return part(value, len(value) - 1, shared)[-1]
    return value[-1]


def paged_attention(meaning: object, site: Site) -> Results:
    if not site.call.operation.attrs:
        raise Undecided
    query = shape_of(site, 0, 3)
    if site.call.peek("mlaVHeadSize"):
        return shaped(resized(query, -1, count(site, "mlaVHeadSize")))
    # The last axis of a cache in tiles is always 16, and its heads are as wide as the query's.
    width = shape_of(site, 2, 4)[-1]
    return shaped(query if width == 16 else resized(query, -1, width))


def latent_attention(meaning: object, site: Site) -> Results:
    query = shape_of(site, 0)
    return shaped(query, resized(query, 2, 1)) if len(query) == 3 else shaped(query)
