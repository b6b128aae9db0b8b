"""Runs a model with LiteRT, so that each tensor keeps what its own kernel wrote."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from irdump.model import Module
from irdump.model.dtypes import code_bits
from irdump.model.index import present
from irdump.plugin.source import Source


def tensors(source: Source, module: Module, inputs: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    """Yield the id and the array of each result in the first subgraph."""
    litert, graph = import_module("ai_edge_litert.interpreter"), module.main
    interpreter = litert.Interpreter(
        model_content=bytes(source.data),
        # A delegate never writes the tensors inside it, and the arena gives their bytes to others.
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    for index, array in inputs.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in inputs.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    for operation in graph.operations:
        for operand in filter(None, map(graph.operand, present(operation.outputs))):
            if code_bits(operand.dtype):
                try:
                    yield operand.id, interpreter.get_tensor(operand.id)
                except ValueError:  # It has no elements, or a type that numpy lacks.
                    continue
