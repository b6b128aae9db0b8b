"""Names a block that was found by structure after what it holds, such as `conv-norm-act`."""

from collections.abc import Iterator, Sequence

from irdump.model import Graph
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import (
    Attention,
    Contraction,
    Conversion,
    Convolution,
    Einsum,
    Elementwise,
    Gather,
    Meaning,
    Normalization,
    Pooling,
    Rearrangement,
    Recurrence,
    Resize,
    ShapeOf,
    Softmax,
)

_MOST_WORDS, _MOST_OPERATORS = 4, 3
_WORDS: dict[type, str] = {
    Attention: "attention",
    Contraction: "linear",
    Convolution: "conv",
    Einsum: "linear",
    Normalization: "norm",
    Pooling: "pool",
    Resize: "resize",
    Softmax: "softmax",
}
_ACTIVATIONS = frozenset(
    """celu clip elu erf erfc gelu gelu_tanh hard_sigmoid hard_swish leaky_relu mish relu selu
    sigmoid silu softplus softsign tanh""".split()
)
# The first that fits is taken. A softmax that is spelled out shows by its exponential.
_PHRASES = (
    ("linear softmax linear", "attention"),
    ("linear exp linear", "attention"),
    ("linear act linear", "mlp"),
)
# Beside a larger unit these go without saying.
_MINOR = ("linear", "norm", "act", "softmax")


def block_name(graph: Graph, dialect: Dialect, path: Sequence[int]) -> str:
    """Return the name for a block whose longest path runs through those positions.

    Where no word fits, it is the first few operators that compute something: `Sin+Mul`.
    """
    if words := block_words(graph, dialect, path):
        return "-".join(words[:_MOST_WORDS])
    meanings, minor = dialect.meanings(graph), Rearrangement | ShapeOf | Conversion
    ranked = sorted(path, key=lambda position: isinstance(meanings[position], minor))
    operators = (dialect.operator(graph.operations[at]).rpartition(".")[2] for at in ranked)
    return "+".join(list(dict.fromkeys(operators))[:_MOST_OPERATORS])


def block_words(graph: Graph, dialect: Dialect, path: Sequence[int]) -> list[str]:
    """Return the words for what the path runs through, such as `conv` and `act`."""
    meanings = dialect.meanings(graph)
    said: list[str] = []
    for position in path:
        for word in _words(graph, position, meanings[position]):
            # An activation that is spelled out may have several functions.
            said += [word] * (word == "linear" or said[-1:] != [word])
    text = " ".join(said)
    for phrase, word in _PHRASES:
        text = text.replace(phrase, word)
    words = [word for word in dict.fromkeys(text.split()) if word != "exp"]
    if "attention" in words or "mlp" in words:
        return [word for word in words if word not in _MINOR]
    return words


def _words(graph: Graph, position: int, meaning: Meaning | None) -> Iterator[str]:
    if type(meaning) in _WORDS:
        yield _WORDS[type(meaning)]
    elif isinstance(meaning, Recurrence):
        yield meaning.cell or "rnn"
    elif isinstance(meaning, Elementwise):
        if meaning.function in _ACTIVATIONS:
            yield "act"
        elif meaning.function in ("sqrt", "rsqrt"):
            yield "norm"
        elif meaning.function == "exp":
            yield "exp"
    elif isinstance(meaning, Gather):
        tables = graph.operations[position].inputs[meaning.data :][:1]
        table = graph.operand(tables[0]) if tables and tables[0] is not None else None
        if table and table.role == "parameter" and len(table.shape or ()) == 2:
            yield "embed"
    if meaning and meaning.activation:
        yield "act"
