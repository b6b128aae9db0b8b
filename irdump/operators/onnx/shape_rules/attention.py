"""The attentions of ONNX and of onnxruntime, with the next states of their caches."""

from typing import NamedTuple

from irdump.operators.calls import Input
from irdump.operators.expressions import Expression, Size, most
from irdump.operators.inference.sites import (
    Results,
    ShapeRule,
    Site,
    Tie,
    Type,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import Attention
from irdump.operators.onnx.products import MS
from irdump.operators.onnx.shape_rules.parts import like, positive, replaced, rules, shaped


class Heads(NamedTuple):
    """The sizes of queries, keys or values, in the order that a cache has them."""

    batch: Size
    heads: Size
    length: Size
    width: Size


def _heads(site: Site, position: int, attribute: str) -> Heads:
    """Return the sizes of an input that has its heads on axis 1, side by side, or packed."""
    match site.shape(position):
        case (batch, length, hidden):
            count = positive(site, attribute)
            return Heads(batch, count, length, hidden // count)
        case (batch, heads, length, width) | (batch, length, heads, _, width):
            return Heads(batch, heads, length, width)
    raise Undecided


def _cached(site: Site, new: Heads, position: int | None) -> Heads:
    """Return the sizes of the cache at that position, once the new keys or values are in it."""
    if position is None or site.call.input(position) is None:
        return new
    past = Heads(*site.shape(position, 4)[-4:])
    cause = f"cannot add {shape_text(new)} to the cache {shape_text(past)}"
    is_in_place = site.call.flag("past_present_share_buffer")
    return Heads(
        site.equal(new.batch, past.batch, cause),
        site.equal(new.heads, past.heads, cause),
        past.length if is_in_place else past.length + new.length,
        site.equal(new.width, past.width, cause),
    )


def _results(site: Site, query: Heads, key: Heads, value: Heads, past: int | None) -> list[Type]:
    """Return the result with its heads side by side, both caches, and the scores."""
    cause = f"cannot match the queries {shape_text(query)} with the keys {shape_text(key)}"
    site.equal(query.width, key.width, cause)
    keys, values = _cached(site, key, past), _cached(site, value, past and past + 1)
    result = shaped(query.batch, query.length, query.heads * value.width)
    return [result, shaped(*keys), shaped(*values), shaped(*query[:3], keys.length)]


def _standard(meaning: Attention, site: Site) -> Results:
    query = _heads(site, 0, "q_num_heads")
    key, value = (_heads(site, position, "kv_num_heads") for position in (1, 2))
    [result, *others] = _results(site, query, key, value, 4)
    return [shaped(*query[:3], value.width) if len(site.shape()) == 4 else result, *others]


def _multi_head(meaning: Attention, site: Site) -> Results:
    query, key, value = (_heads(site, at, "num_heads") for at in (0, meaning.key, meaning.value))
    if site.call.input(1) is None and len(site.shape()) == 3:
        query = key = value = query._replace(width=query.width // 3)
    if site.call.input(9) and (past := meaning.past):
        # With beams, the cache is updated in place.
        return [_results(site, query, key, value, None)[0], site.type(past), site.type(past + 1)]
    return _results(site, query, key, value, meaning.past)


def _projecting(meaning: Attention, site: Site) -> Results:
    """It makes its own queries, keys and values, and has one cache for the last two."""
    shape, weight = site.shape(0, 2), site.shape(1, 2)
    cause = f"cannot multiply {shape_text(shape)} by {shape_text(weight)}"
    site.equal(shape[-1], weight[0], cause)
    *_, width = site.call.integers("qkv_hidden_sizes") or (weight[1] // 3,)
    heads = positive(site, "num_heads")
    cache = _cached(site, Heads(shape[0], heads, shape[1], width // heads), meaning.past)
    return [replaced(shape, -1, width), shaped(2, *cache)]


def _grouped_query(meaning: Attention, site: Site) -> Results:
    """A cache grows to the total length that an input gives, unless it has room already."""
    query, shared = _heads(site, 0, "num_heads"), positive(site, "kv_num_heads")
    if site.call.input(1) is None:
        query = query._replace(width=site.shape()[-1] // (query.heads + 2 * shared))
    result = shaped(query.batch, query.length, query.heads * query.width)
    if site.call.input(3) and site.type(3).shape is None:
        return [result]
    past = Heads(query.batch, shared, 0, query.width)
    past = Heads(*site.shape(3, 4)[:4]) if site.call.input(3) else past
    needed = site.size(Input(6))
    if isinstance(needed, Expression) and isinstance(past.length, Expression):
        # Models take it from their mask, whose length they declare under a name of its own.
        site.ties.append(Tie(needed, past.length + query.length, True, "needs the total length"))
    length = None if needed is None else most(past.length, needed)
    cache = replaced(past, 2, past.length if site.call.flag("sliding_window_cache") else length)
    return [result, cache, cache, shaped(*query[:3], needed)]


def _packed_multi_head(meaning: object, site: Site) -> Results:
    """The tokens of all sequences are on one axis."""
    shape = site.shape(0, 2)
    return [shaped(shape[0], site.shape(2, 2)[1] if len(shape) == 2 else shape[1] * shape[-1])]


def _linear(meaning: object, site: Site) -> Results:
    query, stated = _heads(site, 0, "q_num_heads"), site.call.integer("v_num_heads")
    value = _heads(site, 2, "v_num_heads" if stated else "kv_num_heads")
    state = value.heads, query.width, value.width
    dtype = site.type(3 if site.call.input(3) else 0).dtype
    return [
        shaped(query.batch, query.length, most(query.heads, value.heads) * value.width),
        Type(dtype, (query.batch, *state)),
        Type(dtype, (query.batch, query.length, *state)),
    ]


def _position_bias(meaning: object, site: Site) -> Results:
    return [shaped(1, site.shape(0, 2)[1], site.size(Input(1)), site.size(Input(2)))]


RULES: dict[str, ShapeRule] = {"Attention": _standard, "LinearAttention": _linear} | rules(
    {
        "Attention QAttention DecoderMaskedSelfAttention": _projecting,
        "MultiHeadAttention DecoderMaskedMultiHeadAttention": _multi_head,
        "GroupQueryAttention": _grouped_query,
        "PackedMultiHeadAttention": _packed_multi_head,
        "LongformerAttention QOrderedLongformerAttention DecoderAttention": like(0),
        "RelativePositionBias": _position_bias,
    },
    MS,
)
