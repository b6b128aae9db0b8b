"""How the arguments of a PyTorch operator become inputs and attributes, and what it overwrites."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import compress, count
from typing import Any, NamedTuple

from irdump.model import CALL, Graph, Operation, Ref, Value

# No schema gives the arguments of a higher-order operator their names.
ARGUMENT_NAMES = {
    "higher_order.cond": ("pred", "then", "else", "operands"),
    "higher_order.while_loop": ("cond", "body", "carried_inputs", "additional_inputs"),
    "higher_order.map_impl": ("body", "xs", "additional_inputs"),
    "higher_order.scan": ("body", "init", "xs", "additional_inputs"),
    "higher_order.associative_scan": ("body", "xs", "additional_inputs"),
    "higher_order.invoke_subgraph": (CALL, "identifier"),
    "higher_order.with_effects": ("token", "op"),
    "higher_order.auto_functionalized": ("op",),
    "higher_order.auto_functionalized_v2": ("op",),
    "higher_order.wrap_with_set_grad_enabled": ("enabled", "body"),
    "higher_order.wrap_with_autocast": ("device_type", "dtype", "enabled", "cache_enabled", "body"),
}
# The tensors that ATen takes by keyword only to read them. Every other one receives a result.
READ_KEYWORDS = frozenset(
    """alibi_slopes atol attn_mask aweights bias block_table found_inf fweights grad_scale
    lengths lr offsets rtol scales seqlen_k seqused_k sorter spacing weight zero_points""".split()
)
_AUGMENTED = ("__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__")
# These give nothing or work in place, and yet change no value that another node could see.
HARMLESS = ("aten._assert", "aten.sym_constrain_range", "aten.detach_.", "aten.requires_grad_.")


class Use(NamedTuple):
    """A value of the graph. Unless it is a tensor or an object, it is a symbolic number."""

    key: Any
    """Whatever the reader knows the value by."""
    is_number: bool = False


class Arguments:
    """The arguments of one node, each a literal, a `Use`, or lists and maps of those.

    Tensors keep their order in `inputs` and need no name, for the literals among them have one.
    Any other operand, and one whose position would not tell, is also an attribute with a `Ref`.
    """

    __slots__ = ("attrs", "inputs", "keyword_tensors")

    def __init__(self, positional: dict[str, Any], keywords: dict[str, Any]) -> None:
        self.inputs: list[Any] = []
        """The key of each `Use`, or None for a tensor that is left out."""
        self.attrs: dict[str, Value] = {}
        self.keyword_tensors: dict[str, Any] = {}
        last_tensor = lists = None  # Few nodes need these.
        for at, (name, value) in enumerate(positional.items()):
            if value is None and last_tensor is None:
                tensors = compress(count(), map(is_tensor, positional.values()))
                last_tensor = max(tensors, default=0)
            is_list = type(value) is list and _is_tensor_list(value)
            if is_list and lists is None:
                lists = sum(map(_is_tensor_list, positional.values()))
            if type(value) is Use and not (value.is_number and self.attrs):
                self.inputs.append(value.key)
            elif value is None and at < (last_tensor or 0):
                self.inputs.append(None)
            elif is_list and lists == 1:
                self.inputs += [use.key for use in value or ()]
            else:
                self.attrs[name] = self._with_refs(value)
        for name, value in keywords.items():
            self.attrs[name] = self._with_refs(value)
            if is_tensor(value):
                self.keyword_tensors[name] = value.key

    def _with_refs(self, value: Any) -> Value:
        if type(value) is Use:
            self.inputs.append(value.key)
            return Ref(len(self.inputs) - 1)
        if type(value) is list:
            return [entry if type(entry) is int else self._with_refs(entry) for entry in value]
        if type(value) is dict:
            return {key: self._with_refs(value[key]) for key in sorted(value)}
        literal: Value = value
        return literal


def is_tensor(value: object) -> bool:
    return type(value) is Use and not value.is_number


def _is_tensor_list(value: object) -> bool:
    return type(value) is list and bool(value) and all(map(is_tensor, value))


def overwritten(operation: Operation, keyword_tensors: dict[str, Any]) -> list[int | None]:
    """Return the inputs that it writes its results into, as in `max(x, 0, out=(a, b))`.

    PyTorch says so in the names of arguments, or with a `_` after the operator's name.
    `keyword_tensors` has the id of each tensor that is given by keyword.
    """
    has_outs, is_in_place = _naming(operation.type)
    outs = [
        operand_id
        for key, operand_id in keyword_tensors.items()
        if (key not in READ_KEYWORDS if has_outs else key == "out")
    ]
    return outs or (operation.inputs if is_in_place else [])


@lru_cache(maxsize=1 << 12)
def _naming(operator: str) -> tuple[bool, bool]:
    """Return whether its keywords name results as ATen's do, and whether it works in place."""
    space, _, name = operator.partition(".")
    name = name.partition(".")[0]
    is_in_place = name in _AUGMENTED or (name.endswith("_") and not name.endswith("__"))
    # `indices` is a result's name everywhere else.
    return space == "aten" and name != "segment_reduce", is_in_place and space != "_operator"


def number_steps(graphs: Sequence[Graph], with_effects: Collection[str]) -> None:
    """State the order only where it matters, so that comparisons ignore it elsewhere.

    Callers come before what they call. `with_effects` names the graphs in which a node does more
    than compute its results.
    """
    ordered: set[str] = set()
    for graph in reversed(graphs) if with_effects else ():
        callees = (name for operation in graph.operations for name in operation.subgraphs.values())
        if graph.name in with_effects or not ordered.isdisjoint(callees):
            ordered.add(graph.name)
            for step, operation in enumerate(graph.operations):
                operation.step = step
