"""What the names and stacks that JAX leaves on an operation say, in HLO and in MLIR alike."""

import re
from functools import lru_cache

from irdump.model.scopes import Scope

_is_differentiated = re.compile(r"(?<!\w)jvp\(").search
_FRAMEWORK = re.compile(
    r"(?:-packages[/\\](?:jax|jaxlib|flax|haiku|equinox|torch|torch_xla|tensorflow|keras)"
    r"|(?<![^/\\])jax[/\\]_src)[/\\]"
)

_PROGRAM = re.compile(r"(?:p?jit|pmap)\([^()/]*+\)/(?:jit\(main\)/)?")
_TRANSFORM = re.compile(r"(?<!\w)\w++\(|\)")
_CONTROL = re.compile(r"(?<![^/])(?:while/(?:body_pred|body|cond)|cond/branch_[0-9]++_fun)(?![^/])")
# What JAX adds to a path by itself, its private helpers, and the formula of an einsum.
_is_plumbing = re.compile(
    r"|~|_.*|.*->.*|while|scan|p?jit|shard_map|shmap_body|(?:closed|core)_call|checkpoint|remat2?"
    r"|rematted_computation|custom_(?:jvp|vjp)_call(?:_jaxpr)?|custom_lin"
).fullmatch


def is_framework(file: str) -> bool:
    """Return whether the path is of JAX or a library of layers, and so not the user's."""
    return bool(_FRAMEWORK.search(file))


def phase(op_name: str) -> str | None:
    """Return the pass of a gradient, which JAX names `jvp(...)` or `transpose(jvp(...))`."""
    if "transpose(jvp(" in op_name:
        return "backward"
    return "forward" if _is_differentiated(op_name) else None


def scope(op_name: str) -> Scope:
    """Return `("Net", "block_0")` for `jit(step)/transpose(jvp(Net))/while/body/block_0/mul`.

    Transforms and control flow are left out, so that both passes of a layer have one scope.
    """
    # Merged instructions join their paths, and old versions put parameters in brackets.
    return _modules(op_name.partition(";")[0].partition("[")[0].rpartition("/")[0] + "/")


@lru_cache(maxsize=1 << 16)
def _modules(path: str) -> Scope:
    program = _PROGRAM.match(path)
    path = _TRANSFORM.sub("", path[program.end() if program else 0 :])
    return tuple(part for part in _CONTROL.sub("", path).split("/") if not _is_plumbing(part))
