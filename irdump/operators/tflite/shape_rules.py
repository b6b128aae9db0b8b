"""The result types of the TFLite operators that their meanings do not give."""

from struct import unpack_from

from irdump.operators.calls import Input
from irdump.operators.dialect import words
from irdump.operators.expressions import most, product
from irdump.operators.inference import by_meaning
from irdump.operators.inference.arithmetic import like_first
from irdump.operators.inference.sites import (
    Results,
    ShapeRule,
    Site,
    Sizes,
    Type,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import Convolution, Meaning, Recurrence

_SAME = 1


def _known(site: Site, position: int) -> Sizes:
    """Return the elements of that input, all of which must be known."""
    sizes = site.sizes(Input(position))
    if None in sizes:
        raise Undecided
    return tuple(size for size in sizes if size is not None)


def _shaped_by(position: int) -> ShapeRule:
    return lambda _, site: [Type(None, site.sizes(Input(position)))]


def _transposed_with_bias(meaning: Meaning, site: Site) -> Results:
    """MediaPipe's options are three integers: the padding, and the strides across and down."""
    options = site.call.peek("custom_options")
    image, weight = site.shape(0), site.shape(1)
    if not isinstance(options, bytes) or len(options) < 12 or not len(image) == len(weight) == 4:
        raise Undecided
    padding, across, down = unpack_from("<3i", options)
    sizes = []
    for size, kernel, stride in zip(image[1:3], weight[1:3], (down, across), strict=True):
        cut = most(kernel - (size - 1) % stride - 1, 0) if padding == _SAME else 0
        sizes.append((size - 1) * stride + kernel - cut)
    return [Type(None, (image[0], *sizes, weight[0]))]


def _recurrent(weight: int) -> ShapeRule:
    """The weight at that position is multiplied with the last result, and so is as wide."""

    def rule(meaning: Recurrence, site: Site) -> Results:
        if len(site.dtypes) != 1:
            raise Undecided
        return [Type(None, (*site.shape(0, 2)[:-1], site.shape(weight, 2)[1]))]

    return rule


def _transposed(meaning: Convolution, site: Site) -> Results:
    """The first input has the result's shape. A convolution of that must give the image's."""
    shape, image = site.sizes(Input(0)), site.type(2).shape
    if len(shape) == 4 == len(image or ()) and None not in shape and site.type(1).shape:
        inputs = [Type(None, (*shape[:-1], site.shape(1)[-1])), site.type(1)]
        forward = Convolution(meaning.layout, meaning.window)
        for result in by_meaning(forward, Site(site.call, inputs, [None])):
            cause = f"cannot make {shape_text(shape)} of {shape_text(site.shape(2))}"
            for wanted, size in zip((result.shape or ())[:3], site.shape(2), strict=False):
                site.equal(size if wanted is None else wanted, size, cause)
    return [Type(None, shape)]


def _blocks(is_to_batch: bool) -> ShapeRule:
    def rule(meaning: Meaning, site: Site) -> Results:
        old, blocks, edges = site.shape(), _known(site, 1), _known(site, 2)
        if len(edges) != 2 * len(blocks) or len(old) <= len(blocks):
            raise Undecided
        sizes = [
            (size + before + after) // block if is_to_batch else size * block - before - after
            for size, block, before, after in zip(
                old[1:], blocks, edges[::2], edges[1::2], strict=False
            )
        ]
        batch = old[0] * product(blocks) if is_to_batch else old[0] // product(blocks)
        return [Type(None, (batch, *sizes, *old[1 + len(blocks) :]))]

    return rule


def _one_hot(meaning: Meaning, site: Site) -> Results:
    old = site.shape()
    axis = site.axis(site.call.integer("axis", 0), len(old) + 1)
    return [Type(None, (*old[:axis], *site.sizes((Input(1),)), *old[axis:]))]


def _select(meaning: Meaning, site: Site) -> Results:
    """Unlike the second version, its mask may be one for each row."""
    return [Type(None, site.shape(1))] if len(site.shape()) == 1 else by_meaning(meaning, site)


def _broadcast_args(meaning: Meaning, site: Site) -> Results:
    shape = site.broadcast([_known(site, 0), _known(site, 1)])
    return [Type(None, (len(shape),), shape)]


def _rfft(meaning: Meaning, site: Site) -> Results:
    lengths = _known(site, 1)
    if len(lengths) != 2:
        raise Undecided
    return [Type(None, (*site.shape(0, 2)[:-2], lengths[0], lengths[1] // 2 + 1))]


RULES: dict[str, ShapeRule] = {
    **dict.fromkeys(words("MATRIX_SET_DIAG REVERSE_SEQUENCE"), like_first),
    **dict.fromkeys(words("CONV_3D_TRANSPOSE TRANSPOSE_CONV"), _transposed),
    **dict.fromkeys(words("RANDOM_STANDARD_NORMAL RANDOM_UNIFORM"), _shaped_by(0)),
    **dict.fromkeys(words("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"), _recurrent(8)),
    **dict.fromkeys(words("RNN UNIDIRECTIONAL_SEQUENCE_RNN"), _recurrent(2)),
    "BATCH_TO_SPACE_ND": _blocks(is_to_batch=False),
    "BROADCAST_ARGS": _broadcast_args,
    "Convolution2DTransposeBias": _transposed_with_bias,
    "MATRIX_DIAG": lambda _, site: [Type(None, site.shape(0, 1) + site.shape()[-1:])],
    "ONE_HOT": _one_hot,
    "RFFT2D": _rfft,
    "SCATTER_ND": _shaped_by(2),
    "SEGMENT_SUM": lambda _, site: [Type(None, (None, *site.shape(0, 1)[1:]))],
    "SELECT": _select,
    "SPACE_TO_BATCH_ND": _blocks(is_to_batch=True),
    "SPARSE_TO_DENSE": _shaped_by(1),
    "UNIQUE": lambda _, site: [Type(None, (None,)), Type(None, site.shape())],
}
