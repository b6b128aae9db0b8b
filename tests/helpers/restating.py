"""Takes the shapes of results out of a module, and compares what inference puts back."""

from collections import Counter
from dataclasses import replace

from irdump.model import true_shape
from irdump.model.index import CONSTANT_ROLES
from irdump.operators import dialect_of
from irdump.operators.expressions import substituted, symbols_of
from irdump.operators.inference.sites import UNKNOWN
from irdump.operators.size_text import dimension_of, stated_size
from irdump.transforms.inference import with_shapes
from irdump.transforms.inference.modules import inferred


def results(graph):
    """Each operand that is computed from others, with the operation that does it."""
    writers = Counter(at for operation in graph.operations for at in operation.outputs)
    for operation in graph.operations:
        for at in operation.outputs if operation.inputs else ():
            operand = graph.operand(at)
            is_computed = operand and operand.role not in (*CONSTANT_ROLES, "input", "state")
            if is_computed and writers[at] == 1 and at not in graph.inputs:
                yield operation, operand


def without_shapes(module):
    graphs = []
    for graph in module.graphs:
        bare = {operand.id for _, operand in results(graph)}
        operands = [
            replace(at, shape=None, inferred_shape=None, size=None) if at.id in bare else at
            for at in graph.operands
        ]
        graphs.append(replace(graph, operands=operands))
    return replace(module, graphs=graphs)


def verdict(stated, inferred):
    """`right`, `wrong` or `unknown`. Sizes in the same symbols are compared at two settings."""
    if inferred is None:
        return "unknown"
    if len(stated) != len(inferred):
        return "wrong"
    word = "right"
    for one, other in zip(map(stated_size, stated), map(stated_size, inferred), strict=True):
        if one is None:
            continue
        if other is None or symbols_of(one) != symbols_of(other):
            word = "unknown"
            continue
        for base in (24, 40):
            sizes = {name: base * (at + 1) for at, name in enumerate(sorted(symbols_of(one)))}
            if substituted(one, sizes) != substituted(other, sizes):
                return "wrong"
    return word


def verdicts(module):
    """Yield the verdict on each result that has a stated shape, its operation, and both shapes."""
    inferred = with_shapes(without_shapes(module))
    for graph, typed in zip(module.graphs, inferred.graphs, strict=True):
        for operation, operand in results(graph):
            if (stated := true_shape(operand)) is not None:
                ours = true_shape(typed.operand(operand.id))
                yield verdict(stated, ours), operation, stated, ours


def verdicts_one_by_one(module):
    """The same where each operation has its inputs as stated, so that no unknown hides a rule."""
    dialect, given = dialect_of(module), []
    rule = dialect.result_types

    def recorded(site):
        types = rule(site)
        if isinstance(types, list):
            given.append((site.call, types))
        return types

    dialect.result_types = recorded
    inferred(module, dialect)
    for call, types in given:
        for at, type in zip(call.operation.outputs, [*types, UNKNOWN], strict=False):
            if (stated := true_shape(call.graph.operand(at))) is not None:
                ours = None if type.shape is None else tuple(map(dimension_of, type.shape))
                yield verdict(stated, ours), call.operation, stated, ours
