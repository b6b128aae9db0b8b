"""Lowers `Attention`, with its cache and its rotary embedding."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import inf

from irdump.operators.meanings import Attention
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.products import matmul
from irdump.transforms.normal.steps import PARTLY_KNOWN, Step, Terms

# From `[batch, length, heads, width]` to `[batch, heads, length, width]`, and back.
_SWAP = (0, 2, 1, 3)


def attention(step: Step, meaning: Attention) -> list[View]:
    """Return the result, and then the keys and values that the next step takes as its cache."""
    if meaning.is_gradient or (meaning.keys is not None and meaning.last_keys is None):
        raise NoNormalForm(PARTLY_KNOWN)
    terms, views = step.terms, _queries_keys_values(step, meaning)
    is_merged = meaning.heads is not None and views[0].rank == 3
    is_swapped = is_merged or (views[1].rank == 4 and meaning.key_axis % 4 == 1)
    for at, view in enumerate(views if is_swapped else ()):
        if meaning.heads and view.rank == 3:
            count = step.integer(meaning.heads[at > 0])
            view = terms.reshape(view, (*view.shape[:2], count, view.shape[2] // count))
        elif is_merged and meaning.bias is None:
            continue  # Such keys and values come out of a cache, and lie as they do there.
        elif is_merged:
            raise NoNormalForm(PARTLY_KNOWN)
        views[at] = terms.transpose(view, _SWAP)
    pasts = _pasts(step, meaning)
    places, last_seen = _places(step, meaning, views[0].shape[-2], pasts)
    if meaning.angles is not None:
        tables = map(step.tensor, (meaning.angles, meaning.angles + 1))
        angles = [terms.gather(table, [0], [places]) for table in tables]
        for at in (0, 1):
            turned = rotated(terms, terms.transpose(views[at], _SWAP), angles, meaning.interleaves)
            views[at] = terms.transpose(turned, _SWAP)
    query, *caches = views
    for at, past in enumerate(pasts):
        caches[at] = _cached(step, meaning, past, caches[at], places)
    key, value = (_repeated(cache, query) for cache in caches)
    scale = query.shape[-1] ** -0.5 if meaning.scale is None else meaning.scale
    step.facts["scale"], step.facts["is_causal"] = scale, meaning.is_causal
    scores = matmul(terms, query, key, (-1, -1)).times(scale)
    for mask in _masks(step, meaning, scores, last_seen):
        scores = terms.add(scores, mask if mask.is_float else terms.apply("where", mask, 0.0, -inf))
    result = matmul(terms, terms.softmax(scores, [scores.rank - 1]), value)
    if is_swapped:
        result = terms.joined(result, [0], [2], *([[1, 3]] if is_merged else [[1], [3]]))
    if meaning.projection is not None:
        return [result, terms.concatenate([cache.unsqueezed() for cache in caches], 0)]
    return [result, *caches] if meaning.gives_cache else [result]


def _queries_keys_values(step: Step, meaning: Attention) -> list[View]:
    terms, positions = step.terms, (meaning.query, meaning.key, meaning.value)
    views = list(map(step.tensor, positions))
    if meaning.projection is not None:
        parts = _columns(terms, step.tensor(meaning.projection), (1, 1, 1))
        views = [matmul(terms, views[0], part) for part in parts]
    elif len(set(positions)) == 1 and meaning.heads and views[0].rank == 3:
        views = _columns(terms, views[0], [step.integer(meaning.heads[at]) for at in (0, 1, 1)])
    elif len(set(positions)) < 3:
        raise NoNormalForm("irdump does not follow its packed inputs")
    if meaning.bias is None:
        return views
    biases = _columns(terms, step.tensor(meaning.bias), [view.shape[-1] for view in views])
    return list(map(terms.add, views, biases))


def _columns(terms: Terms, view: View, shares: Sequence[int]) -> list[View]:
    """Return parts of the last axis whose widths are as those shares."""
    ends = [view.shape[-1] * end // sum(shares) for end in (0, *accumulate(shares))]
    return [terms.slice(view, {view.rank - 1: range(*cut)}) for cut in pairwise(ends)]


def _pasts(step: Step, meaning: Attention) -> list[View]:
    """Return the earlier keys and values, or nothing."""
    if meaning.past is None:
        return []
    past = step.tensor(meaning.past)
    if meaning.projection is None:
        return [past, step.tensor(meaning.past + 1)]
    return [step.terms.picked(past, 0, half) for half in (0, 1)]


def _places(step: Step, meaning: Attention, length: int, pasts: list[View]) -> tuple[View, View]:
    """Return where each query is among the keys, and the last key that a causal one sees."""
    terms = step.terms
    places = terms.iota([length], 0)
    if meaning.last_keys is None:
        places = terms.apply("add", places, pasts[0].shape[-2] if pasts else 0)
        return places, places
    last = step.tensor(meaning.last_keys)
    last = terms.reshape(last, (last.size, 1))
    # A first prompt starts at 0, and is padded at its end.
    if step.integer(meaning.total_keys) == length:
        return terms.reshape(places, (1, length)), terms.apply("min", places, last)
    places = terms.add(terms.apply("add", places, 1 - length), last)
    return places, places


def _cached(step: Step, meaning: Attention, past: View, new: View, places: View) -> View:
    """Return the cache with the new keys or values in it."""
    terms, (batch, heads, length, width) = step.terms, past.shape
    if meaning.last_keys is None:
        return terms.concatenate([past, new], 2)
    room = max(step.integer(meaning.total_keys) - length, 0)
    cache = terms.concatenate([past, terms.filled(0, (batch, heads, room, width), past.dtype)], 2)
    start = terms.uniform(terms.slice(places, {1: range(1)}))
    if start is not None:
        return terms.overwritten(cache, {2: range(int(start), int(start) + new.shape[2])}, new)
    coordinates = [terms.iota((batch, 1), 0), places]
    return terms.scatter(cache, [0, 2], coordinates, terms.transpose(new, _SWAP), "replace")


def _repeated(view: View, query: View) -> View:
    """Return keys or values with a head for each of the queries' heads."""
    if view.rank < 3 or not 1 < view.shape[-3] < query.shape[-3]:
        return view
    return view.with_axis(-3, (*view.axes[-3], (query.shape[-3] // view.shape[-3], 0)))


def _masks(step: Step, meaning: Attention, scores: View, last_seen: View) -> list[View]:
    """Return what is added to the scores, or is true where a key counts."""
    terms, batch, keys = step.terms, scores.shape[0], scores.shape[-1]
    masks = [] if meaning.mask is None else [step.tensor(meaning.mask)]
    if meaning.padding is not None:
        kept = step.tensor(meaning.padding)
        if kept.shape == (batch,):
            kept = terms.apply("less", terms.iota([keys], 0), terms.reshape(kept, (batch, 1)))
        elif kept.rank != 2:
            raise NoNormalForm("irdump does not know its kind of mask")
        kept = terms.reshape(kept, (batch, 1, 1, keys)).typed(scores.dtype)
        masks.append(terms.mul(terms.apply("sub", 1.0, kept), step.value(meaning.padding_score)))
    if meaning.is_causal:
        *items, queries = last_seen.axes
        rows = last_seen._replace(axes=(*items, *[()] * len(items), queries, ()))
        masks.append(terms.apply("greater_equal", rows, terms.iota([keys], 0)))
    return masks


def rotated(terms: Terms, x: View, angles: Sequence[View], is_interleaved: bool) -> View:
    """Return `[batch, length, heads, width]` turned by those cosines and sines of each place."""
    if angles[0].shape[:-1] not in (x.shape[:2], (1, x.shape[1])):
        raise NoNormalForm(PARTLY_KNOWN)
    half, places = angles[0].shape[-1], range(x.shape[3])
    turned, rest = (terms.slice(x, {3: cut}) for cut in (range(2 * half), places[2 * half :]))
    # Each pair of elements gets an axis of its own, along which the angle repeats.
    pair, sizes = (4, (half, 2)) if is_interleaved else (3, (2, half))
    turned = terms.reshape(turned, (*x.shape[:3], *sizes))
    cos, sin = (
        terms.joined(at, [0], [1], [], *([[2], []] if is_interleaved else [[], [2]]))
        for at in angles
    )
    first, second = (terms.slice(turned, {pair: range(at, at + 1)}) for at in (0, 1))
    swapped = terms.concatenate([second.times(-1), first], pair)
    turned = terms.add(terms.mul(turned, cos), terms.mul(swapped, sin))
    return terms.concatenate([terms.joined(turned, [0], [1], [2], [3, 4]), rest], 3)
