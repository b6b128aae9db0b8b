"""Finds the calls of a module that is run several times with the same weights.

A tracer numbers only the innermost module of a later call, so that the calls lie interleaved:

    layer/query  layer/key  layer/query_1  layer/key_1

Each is given a scope of its own, and they then fold as layers do:

    layer/call.0/query  layer/call.0/key  layer/call.1/query  layer/call.1/key
"""

import re
from collections import Counter
from math import gcd

from irdump.model import Graph
from irdump.model.scopes import Scope

_LATER_CALL = re.compile(r"(.+)_([1-9][0-9]{0,5})")


def with_calls(graph: Graph, scopes: list[Scope]) -> list[Scope]:
    """Return the scopes of the graph's operations, with a level for each call of such a module."""
    distinct = dict.fromkeys(filter(None, scopes))
    calls = {scope: _module_and_call(scope, distinct) for scope in distinct}
    counts = Counter(module for module, _ in calls.values())
    if len(counts) == len(calls):
        return scopes
    for module, number in calls.values():
        # Numbers with gaps count something else.
        counts[module] = counts[module] if number < counts[module] else 1
    times: dict[Scope, int] = {}
    members: Counter[Scope] = Counter()
    for module, count in counts.items():
        for end in range(1, len(module) + 1):
            times[module[:end]] = gcd(times.get(module[:end], 0), count)
            members[module[:end]] += 1
    hosts: dict[Scope, Scope] = {}
    for module in counts:
        outer = (module[:end] for end in range(1, len(module) + 1))
        if host := next((at for at in outer if times[at] > 1 and members[at] > 1), None):
            hosts[module] = host
    shared = {hosts[at] for at in _sharing_weights(graph, scopes, calls) if at in hosts}
    moved: dict[Scope, Scope] = {}
    for scope, (module, number) in calls.items():
        if (host := hosts.get(module, ())) in shared:
            call, again = divmod(number, counts[module] // times[host])
            inside = module[len(host) :]
            inside = (*inside[:-1], f"{module[-1]}_{again}") if again else inside
            moved[scope] = (*host, f"call.{call}", *inside)
    return [moved.get(scope, scope) for scope in scopes]


def _module_and_call(scope: Scope, known: dict[Scope, None]) -> tuple[Scope, int]:
    match = _LATER_CALL.fullmatch(scope[-1])
    if match and (module := (*scope[:-1], match[1])) in known:
        return module, int(match[2])
    return scope, 0


def _sharing_weights(
    graph: Graph, scopes: list[Scope], calls: dict[Scope, tuple[Scope, int]]
) -> set[Scope]:
    """Return the modules whose first two calls read the same matrix. `dense_1` may be another."""
    matrices = {operand.id for operand in graph.operands if len(operand.shape or ()) > 1}
    matrices.intersection_update(at.id for at in graph.operands if at.role == "parameter")
    read = {
        (*calls[scope], weight)
        for operation, scope in zip(graph.operations, scopes, strict=True)
        for weight in operation.inputs
        if scope and weight in matrices
    }
    return {module for module, call, weight in read if call == 1 and (module, 0, weight) in read}
