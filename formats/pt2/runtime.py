"""Runs a program with PyTorch's own operators, one node after another.

`torch.export.load` is not used: it unpickles the archive's example inputs, and evaluates its
expressions and guards as Python.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from irdump.decoding.arrays import numbers
from irdump.decoding.ties import Ties
from irdump.errors import RunError
from irdump.formats.frameworks.torch_arguments import Use
from irdump.formats.frameworks.torch_tensors import torch_dtype_name
from irdump.formats.pt2.archive import archived_programs
from irdump.formats.pt2.arguments import Nested, decode
from irdump.formats.pt2.tensors import Types, variant
from irdump.model import Module, Operand
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_NAMESPACES = ("aten", "prims", "quantized_decomposed")
_TOUCH_FILES = ("from_file", "save")
_ON_NUMBERS = {
    "_operator": """abs add and_ eq floordiv ge getitem gt le lshift lt mod mul ne neg not_ or_ pos
        pow rshift sub truediv xor""",
    "math": "ceil floor log2 sqrt trunc",
    "torch": "_sym_sqrt sym_float sym_int sym_ite sym_max sym_min sym_not sym_sum",
}


def saved(program: Any, folder: str) -> str:
    import_module("torch").export.save(program, path := str(Path(folder, "model.pt2")))
    return path


def tensors(source: Source, module: Module, inputs: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    """Yield the id and the array of each result in the main graph.

    Each is yielded before the next node runs, which may write over it.
    """
    if not source.head.startswith(b"PK"):
        raise RunError("the JSON of a program has no weights; give the .pt2 archive")
    interpreter, values, ids = _Interpreter(source), {}, {}
    for operand in module.main.operands:
        if name := operand.notes.get("placeholder"):
            values[str(name)] = interpreter.tensor(numbers(operand), operand)
        elif operand.id in inputs:
            tensor = interpreter.tensor(inputs[operand.id], operand)
            values[str(operand.name)] = tensor.item() if "equals" in operand.notes else tensor
        elif operand.view_of is None:
            ids[operand.name] = operand.id
    graph = archived_programs(source, Ties())[0].document["graph_module"]["graph"]
    for name in interpreter.steps(graph, values):
        if (array := interpreter.array(values[name])) is not None:
            yield ids[name], array


class _Interpreter:
    def __init__(self, source: Source) -> None:
        self.torch, self.types = import_module("torch"), Types(source)
        self.torch.set_grad_enabled(False)
        self.torch.manual_seed(0)

    @cached_property
    def dtypes(self) -> dict[str | None, Any]:
        members = vars(self.torch).values()
        return {torch_dtype_name(each): each for each in members if type(each) is self.torch.dtype}

    def tensor(self, array: Any, operand: Operand) -> Any:
        """Return a copy in the operand's type, and at its strides, which views rely on."""
        tensor = self.torch.tensor(array).to(self.dtypes[operand.dtype])
        strides = operand.strides or ()
        if strides and all(type(stride) is int and stride for stride in strides):
            return self.torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype).copy_(tensor)
        return tensor

    def array(self, value: Any) -> Any:
        """Return the numbers of a value, or None if it has none."""
        if isinstance(value, int | float):
            return import_module("numpy").array(value)
        if not isinstance(value, self.torch.Tensor):
            return None
        if value.is_floating_point() and value.itemsize < 4 and value.dtype != self.torch.half:
            value = value.float()  # numpy lacks the type.
        return value.to_dense().numpy(force=True)

    def steps(self, graph: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
        """Run the nodes, and yield the name of each result once it is among the values."""
        for node in graph["nodes"]:
            function, target = self._function(node["target"]), node["target"]
            given = [(each["name"], self._argument(each["arg"], values)) for each in node["inputs"]]
            is_named = hasattr(function, "_schema")
            outputs = _flat([decode(self.types, union, "") for union in node["outputs"]])
            try:
                result = function(**dict(given)) if is_named else function(*[v for _, v in given])
            except Exception as error:
                raise RunError(f"{target.removeprefix('torch.ops.')}: {error}") from error
            for output, value in zip(outputs, _flat([result]), strict=False):
                if isinstance(output, Use):
                    values[output.key] = value
                    yield output.key

    def _call(self, graph: dict[str, Any], *arguments: Any) -> list[Any]:
        uses = [decode(self.types, union, "") for union in graph["inputs"]]
        given = zip(uses, arguments, strict=True)
        values = {use.key: value for use, value in given if isinstance(use, Use)}
        for _ in self.steps(graph, values):
            pass
        return _flat([self._argument(union, values) for union in graph["outputs"]])

    def _argument(self, union: object, values: dict[str, Any]) -> Any:
        kind, value = variant(union, "")[0], decode(self.types, union, "")
        if kind == "as_scalar_type":
            return self.dtypes[value]
        if kind in ("as_layout", "as_memory_format"):
            return getattr(self.torch, value)
        if kind == "as_device":
            return self.torch.device("cpu")
        if kind == "as_complex":
            return complex(**value)
        return self._resolved(value, values)

    def _resolved(self, value: Any, values: dict[str, Any]) -> Any:
        if isinstance(value, Use):
            return values[value.key]
        if isinstance(value, Nested):
            return partial(self._call, value.graph)
        return [self._resolved(each, values) for each in value] if type(value) is list else value

    def _function(self, target: str) -> Callable[..., Any]:
        """Return what a node calls. A file can name anything, so only these are allowed."""
        function: Any = None
        match target.split("."):
            case ["torch", "ops", "higher_order", name]:
                function = getattr(_ControlFlow(self.torch), name.lstrip("_"), None)
            case ["torch", "ops", space, name, overload] if space in _NAMESPACES:
                if space == "quantized_decomposed":
                    import_module("torch.ao.quantization.fx._decomposed")
                overloads = getattr(getattr(self.torch.ops, space), name, None)
                function = getattr(overloads, overload, None)
                is_operator = isinstance(function, self.torch._ops.OpOverload)
                function = function if is_operator and name not in _TOUCH_FILES else None
            case [home, name] if name in _ON_NUMBERS.get(home, "").split():
                modules = {"_operator": operator, "math": math, "torch": self.torch}
                function = getattr(modules[home], name)
        if not callable(function):
            raise RunError(f"irdump does not run {quote(target)}; only PyTorch's own operators")
        allowed: Callable[..., Any] = function
        return allowed


class _ControlFlow:
    """The higher-order operators, under their own names. A body is a function."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch

    def cond(self, predicate: Any, then: Any, otherwise: Any, operands: list[Any]) -> Any:
        return (then if predicate else otherwise)(*operands)

    def while_loop(self, goes_on: Any, body: Any, carried: list[Any], fixed: list[Any]) -> Any:
        while goes_on(*carried, *fixed)[0]:
            carried = body(*carried, *fixed)
        return carried

    def map_impl(self, body: Any, mapped: list[Any], fixed: list[Any]) -> Any:
        rows = [body(*row, *fixed) for row in zip(*mapped, strict=True)]
        return list(map(self._torch.stack, zip(*rows, strict=True)))

    def invoke_subgraph(self, body: Any, identifier: str, *operands: Any) -> Any:
        return body(*operands)

    def wrap_with_set_grad_enabled(self, enabled: bool, body: Any, *operands: Any) -> Any:
        return body(*operands)

    def wrap_with_autocast(
        self, device: str, dtype: Any, enabled: bool, cache: bool, body: Any, *operands: Any
    ) -> Any:
        with self._torch.autocast("cpu", dtype, enabled):
            return body(*operands)


def _flat(values: list[Any]) -> list[Any]:
    """Return the values with each list, or tuple of results, spread out."""
    leaves = []
    for value in values:
        is_nested = isinstance(value, list | tuple) and type(value) is not Use
        leaves += _flat(list(value)) if is_nested else [value]
    return leaves
