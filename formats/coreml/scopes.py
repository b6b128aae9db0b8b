"""Scopes, from the names of weights, which are all that is left of the source's modules.

The converter turns `layers.0.mlp.fc1.weight` into `layers_0_mlp_fc1_weight_to_fp16`, so the dots
have to be found again. A module's name ends after an index, and where the paths of the weights
part. An operation that has no weight belongs to the innermost module that holds the nearest
operations with weights, before it and after it:

    linear(layers_0_mlp_fc1_weight)      layers.0/mlp/fc1
    gelu                                 layers.0/mlp
    linear(layers_0_mlp_fc2_weight)      layers.0/mlp/fc2
    add                                  layers.0
    layer_norm(layers_0_norm_weight)     layers.0/norm
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from irdump.model import Graph
from irdump.model.index import present
from irdump.model.scopes import Scope, scope_of_name, shared_scope

# torch.export puts `p_` before a parameter. `conv_3_weight_0` is named after an operation instead.
_WEIGHT = re.compile(r"(?:p_)?(\w{1,300}?)_(?:weight|bias)(?!_[0-9])(?:_|$)")


def add_scopes(graph: Graph) -> None:
    paths = {
        operand.id: match[1]
        for operand in graph.operands
        if operand.role != "input" and (match := _WEIGHT.match(operand.name or ""))
    }
    scopes = _parted(paths.values())
    placed = []
    for position, operation in enumerate(graph.operations):
        # A compressed weight is the result of an operation, which goes with it.
        weights = present(operation.inputs + operation.outputs)
        own = (scopes[paths[weight]] for weight in weights if weight in paths)
        operation.scope = scope_of_name(operation.name) or next(own, ())
        # The converter merges equal weights under one name, which fits only the first reader.
        for weight in present(operation.inputs):
            paths.pop(weight, None)
        if operation.scope:
            placed.append((position, operation.scope))
    for (first, before), (last, after) in pairwise(placed):
        scope = shared_scope([before, after])
        for operation in graph.operations[first + 1 : last]:
            operation.scope = scope


def _parted(paths: Iterable[str]) -> dict[str, Scope]:
    """Return the scope for each path: `("layers.0", "mlp", "fc1")` for `layers_0_mlp_fc1`."""
    words_of = {path: path.split("_") for path in paths}
    followers: dict[str, set[str]] = defaultdict(set)
    for words in words_of.values():
        for at, word in enumerate(words):
            followers["_".join(words[:at])].add(word)
    scopes = {}
    for path, words in words_of.items():
        names = words[:1]
        for at, word in enumerate(words[1:], 1):
            if word.isdigit():
                names[-1] += f".{word}"
            elif words[at - 1].isdigit() or len(followers["_".join(words[:at])]) > 1:
                names.append(word)
            else:
                names[-1] += f"_{word}"
        scopes[path] = tuple(filter(None, names))
    return scopes
