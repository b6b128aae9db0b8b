"""The operators whose results do not follow from their inputs, in any dialect."""

import re
from functools import lru_cache

from irdump.model import Operation

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_RANDOM = {"rand", "randn", "randint", "randperm", "random", "rng", "rrelu", "dropout"}
_DISTRIBUTIONS = {"bernoulli", "multinomial", "normal", "poisson", "uniform"}


def is_random(operation: Operation) -> bool:
    """Return whether its type says that it draws numbers: `RandomNormalLike`, `aten.rand_like`."""
    # A wrapper for a foreign operator holds the real one in an attribute.
    wrapped = (operation.attrs.get(key) for key in ("name", "custom_call_target"))
    return any(_is_random(name) for name in (operation.type, *wrapped) if isinstance(name, str))


@lru_cache(maxsize=4096)
def _is_random(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)}
    is_quantiser = "quant" in name.lower()  # `uniform_quantize` draws nothing.
    return bool(words & _RANDOM or (words & _DISTRIBUTIONS and not is_quantiser))
