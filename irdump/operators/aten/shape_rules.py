"""The result types of the ATen operators that their meanings do not give."""

from irdump.operators.arguments import Arguments
from irdump.operators.dialect import words
from irdump.operators.expressions import Size
from irdump.operators.inference import by_meaning
from irdump.operators.inference.sites import Results, ShapeRule, Site, Type, Undecided
from irdump.operators.meanings import Meaning, Normalization

_LIKE_FIRST = words("""argsort bernoulli cummax cummin digamma empty_like exp2 frac hardshrink
    index_add index_fill lgamma logit masked_scatter nan_to_num rand_like randn_like scatter_reduce
    signbit sinc softshrink sort threshold""")


def _like(position: int) -> ShapeRule:
    return lambda _, site: [Type(None, site.shape(position))] * len(site.dtypes)


def _layer_norm(meaning: Meaning, site: Site) -> Results:
    """The mean and the inverse deviation follow the result."""
    shape = site.shape()
    axis = site.axis(meaning.axis if isinstance(meaning, Normalization) else None, len(shape))
    statistic = Type(None, (*shape[:axis], *[1] * (len(shape) - axis)))
    return [Type(site.type(0).dtype, shape), statistic, statistic]


def _inference_batch_norm(meaning: Normalization, site: Site) -> Results:
    return [*by_meaning(meaning, site), Type(None, (0,)), Type(None, (0,))]


def _move_axes(meaning: Meaning, site: Site) -> Results:
    given, old = Arguments(site.call, ["self", "source", "destination"]), site.shape()
    sources, places = (site.axes(given.integers(at), len(old)) for at in ("source", "destination"))
    if not len(sources) == len(places) == len({*sources}):
        raise Undecided
    shape: list[Size] = [size for axis, size in enumerate(old) if axis not in sources]
    for place, source in sorted(zip(places, sources, strict=True)):
        shape.insert(place, old[source])
    return [Type(site.type(0).dtype, tuple(shape))]


def _glu(meaning: Meaning, site: Site) -> Results:
    shape = [*site.shape()]
    shape[site.axis(Arguments(site.call, ["self", "dim"]).axis("dim", -1), len(shape))] //= 2
    return [Type(site.type(0).dtype, tuple(shape))]


def _unfold(meaning: Meaning, site: Site) -> Results:
    given, shape = Arguments(site.call, ["self", "dimension", "size", "step"]), [*site.shape()]
    axis, size, step = given.axis("dimension"), given.axis("size"), given.axis("step")
    if not size or not step:
        raise Undecided
    axis = site.axis(axis, len(shape))
    shape[axis] = (shape[axis] - size) // step + 1
    return [Type(site.type(0).dtype, (*shape, size))]


_RULES: dict[str, ShapeRule] = {
    **dict.fromkeys(_LIKE_FIRST, _like(0)),
    **dict.fromkeys(("expand_as", "reshape_as", "view_as"), _like(1)),
    **dict.fromkeys(("moveaxis", "movedim"), _move_axes),
    "_native_batch_norm_legit_no_training": _inference_batch_norm,
    "glu": _glu,
    "native_layer_norm": _layer_norm,
    "unfold": _unfold,
    "unfold_copy": _unfold,
    "view_as_complex": lambda _, site: [Type(None, site.shape(0, 1)[:-1])],
    "view_as_real": lambda _, site: [Type(None, (*site.shape(), 2))],
}
RULES = {f"aten.{name}": rule for name, rule in _RULES.items()}
