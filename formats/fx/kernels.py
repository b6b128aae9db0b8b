"""The code that Inductor generates, as in `output_code.py`. It is parsed, and never run.

cpp_fused_gelu_1 = async_compile.cpp_pybinding(..., 'void kernel(const float* in_ptr0, ...')

def call(self, args):
    buf5 = empty_strided_cpu((4, 32), (32, 1), torch.float32)
    extern_kernels.addmm(primals_5, buf4, reinterpret_tensor(primals_4, ...), out=buf5)
    buf6 = buf5; del buf5  # reuse
    cpp_fused_gelu_1(buf6)
"""

import ast
import re
import warnings
from dataclasses import dataclass
from itertools import chain
from typing import Any

from irdump.formats.frameworks.torch_arguments import Arguments, Use, overwritten
from irdump.formats.fx.buffers import Buffer, Dataflow
from irdump.formats.fx.definitions import Pointer, fused_names, pointers
from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.literals import literal
from irdump.formats.fx.schedules import GENERATED, LIBRARY
from irdump.formats.fx.signatures import bind
from irdump.formats.fx.tensors import NUMBER, Type, size, tensor_type
from irdump.limits import RECORD_BYTES
from irdump.model import CALL, Graph, Operation, UniqueNames, Value
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_SOURCE_NODES = re.compile(r"Source Nodes: \[([^\[\]]*+)\], Original ATen: \[([^\[\]]*+)\]")
_HANDLE = "# [Provenance debug handles] "
_CHECKS = ("assert_", "check_", "args.clear", "print")
_ALLOCATIONS = ("empty_strided", "torch.empty_strided")
_PASSING = ("copy_misaligned", "copy_if_misaligned")


@dataclass(slots=True)
class _Program:
    source: Source
    lines: list[str]
    kernels: dict[str, list[Pointer]]
    functions: dict[str, str]
    """The name of each function's graph."""
    examples: dict[str, ast.expr]
    """What the benchmark at the end of the file passes for each input."""


def read_calls(excerpt: Excerpt, text: str, source: Source, names: UniqueNames) -> list[Graph]:
    """Return the graph of `call`, and then those of the functions that it runs."""
    text = text.removeprefix("Output code:").lstrip(" ")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.replace("\0", " "))
    except SyntaxError as error:
        cause = f"is not Python, or is cut short: {error.msg}"
        raise excerpt.error(cause, (error.lineno or 1) - 1, error.text or "") from None
    except (MemoryError, RecursionError):  # So Python's parser says that its stack is full.
        raise excerpt.error("nests its expressions too deeply", 0) from None
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    statements = [*tree.body, *(inner for node in classes for inner in node.body)]
    defined = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    bodies = {name: node for name, node in defined.items() if _is_graph(node)}
    if "call" not in bodies:
        cause = "has no whole function `call` in Python; it may be cut short, or be a C++ wrapper"
        raise excerpt.error(cause, text.count("\n"))
    bodies = {"call": bodies["call"]} | bodies
    examples = {
        ast.unparse(statement.targets[0]): statement.value
        for name in ("get_args", "benchmark_compiled_module")
        for statement in (defined[name].body if name in defined else ())
        if isinstance(statement, ast.Assign)
    }
    functions = {name: names.take("main" if name == "call" else name) for name in bodies}
    program = _Program(source, text.split("\n"), pointers(tree), functions, examples)
    graphs = [_Function(program, functions[name], node).graph for name, node in bodies.items()]
    _pass_types(graphs)
    return graphs


def _pass_types(graphs: list[Graph]) -> None:
    """Give the ends of a subgraph and of its call the types that only the other side states."""
    by_name = {graph.name: graph for graph in graphs}
    for graph in graphs:
        first_calls = {
            name: (operation, role)
            for operation in reversed(graph.operations)
            for role, name in operation.subgraphs.items()
        }
        for name, (operation, role) in reversed(first_calls.items()):
            callee = by_name[name]
            # A branch is not given the condition, and a loop's condition gives no result.
            given = operation.inputs[1:] if role in ("then", "else") else operation.inputs
            results = [] if role == "cond" else operation.outputs
            ends = (
                zip(given, callee.inputs, strict=False),
                zip(results, callee.outputs, strict=False),
            )
            for outer, inner in chain(*ends):
                if outer is not None and inner is not None:
                    one, other = graph.operands[outer], callee.operands[inner]
                    one.dtype = other.dtype = one.dtype or other.dtype
                    if None in (one.shape, other.shape):
                        one.shape = other.shape = other.shape if one.shape is None else one.shape


def _is_graph(function: ast.FunctionDef) -> bool:
    takes_list = [argument.arg for argument in function.args.args][-1:] == ["args"]
    is_benchmark = function.name.startswith("benchmark")
    return takes_list and not is_benchmark and isinstance(function.body[-1], ast.Return)


class _Function:
    """Follows the statements of one function, and builds its graph."""

    def __init__(self, program: _Program, name: str, function: ast.FunctionDef) -> None:
        self.program, self.graph = program, Graph(name)
        self.flow = Dataflow(self.graph)
        self.values: dict[str, Any] = {}
        self._commented = function.lineno
        """The line up to which comments were given to a kernel."""
        self._block(function.body)
        for operand in self.graph.operands[: len(self.graph.inputs)] if name == "main" else ():
            if operand.dtype is None:
                cause = f"gives no type for the input {quote(str(operand.name))}"
                program.source.warn_once("untyped", f"{cause}; it may be cut short")

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Assign([ast.Tuple(targets)], ast.Name("args")):
                    for target in targets:
                        given = self._given(ast.unparse(target), "input")
                        self.graph.inputs.append(self.flow.read(given))
                case ast.Assign([target], value):
                    is_reuse = self.program.lines[statement.lineno - 1].endswith("# reuse")
                    self._assign(target, self._value(value), is_reuse)
                case ast.Expr(ast.Call() as call):
                    self._value(call)
                case ast.With(_, body):
                    self._block(body)
                case ast.If(test, body, others):
                    self._control("cond", [self._value(test)], {"then": body, "else": others})
                case ast.While(_, body):
                    self._control("while_loop", [], {"body": body, "cond": body[::-1]})
                case ast.Return(ast.expr() as value):
                    returned = self._value(value)
                    for part in returned if type(returned) is list else [returned]:
                        self.graph.outputs.append(self._output(part))

    def _given(self, name: str, role: str) -> Buffer:
        """Return the buffer of an input or a constant, with the type of the benchmark's example."""
        buffer = self.values[name] = Buffer(name)
        match self.program.examples.get(name):
            case ast.Call(_, [ast.Tuple() | ast.List(), _]) as example:
                buffer.type = self._allocated(example)
            case ast.Constant() if role == "input":
                buffer.type = NUMBER._replace(notes=(("equals", name),))
        buffer.contents = self.flow.operand(buffer, role)
        return buffer

    def _allocated(self, call: ast.Call) -> Type:
        """Return the type of `empty_strided(SIZES, STRIDES, DTYPE)`, or of a call like it."""
        dtypes = call.args[2:3] or [entry.value for entry in call.keywords if entry.arg == "dtype"]
        dtype = str(self._value(dtypes[0])) if dtypes else None
        return _type(dtype, *call.args[:2])

    def _assign(self, target: ast.expr, value: Any, is_reuse: bool = False) -> None:
        match target:
            case ast.Name(name):
                if isinstance(value, Buffer) and is_reuse:
                    old = value.base or value
                    value = Buffer(name, value.type, previous=old.contents or old.previous)
                elif isinstance(value, Buffer) and value.name is None:
                    value.name = name
                    if value.contents:
                        value.contents.name = name
                elif isinstance(value, Buffer) and value.type.is_number and value.contents:
                    value.contents.notes["equals"] = name
                self.values[name] = value
            case ast.Tuple(targets):
                for position, part in enumerate(targets):
                    self._assign(part, self._element(value, position))
            case ast.Subscript(ast.Name(name), ast.Constant(int(position))):
                if type(slots := self.values.get(name)) is dict:
                    slots[position] = value

    def _element(self, whole: Any, position: int) -> Any:
        if type(whole) is dict or (type(whole) is list and 0 <= position < len(whole)):
            return whole.get(position) if type(whole) is dict else whole[position]
        if not (isinstance(whole, Buffer) and whole.maker and position >= 0):
            return None
        skipped = max(0, position - len(whole.maker.outputs))
        self.program.source.budget.spend(skipped * RECORD_BYTES)
        return Buffer(contents=self.flow.result(Buffer(), whole.maker, position))

    def _value(self, node: ast.expr) -> Any:
        """Return a buffer, a literal, or a list of those. A size is its text."""
        match node:
            case ast.Name(name) if name not in self.values and name in self.program.examples:
                return self._given(name, "constant")
            case ast.Name(name):
                return self.values.get(name, name)
            case ast.Constant(None | bool() | float() | str() as constant):
                return constant
            case ast.Tuple(parts) | ast.List(parts):
                return list(map(self._value, parts))
            case ast.BinOp(ast.List(), ast.Mult()):
                return {}
            case ast.Subscript(whole, ast.Constant(int(position))):
                return self._element(self._value(whole), position)
            case ast.Call():
                return self._call(node)
        text = ast.unparse(node)
        value = literal(text)
        return value if type(value) in (int, float, str) else size(text)

    def _call(self, call: ast.Call) -> Any:
        target, arguments = ast.unparse(call.func), call.args
        target = re.sub(r"^self\.partitions\[([0-9]+)\]", r"partition_\1", target)
        if target.startswith(_ALLOCATIONS) and arguments[1:]:
            return Buffer(type=self._allocated(call))
        given = list(map(self._value, arguments))
        first = given[0] if given and isinstance(given[0], Buffer) else None
        if first and arguments[2:] and target in ("reinterpret_tensor", "assert_size_stride"):
            dtype = (first.contents and first.contents.dtype) or first.type.dtype
            stated = _type(dtype, *arguments[1:3])
            if target == "reinterpret_tensor":
                return Buffer(type=stated, base=first.base or first)
            operand = self.graph.operands[self.flow.read(first)]
            first.type = stated._replace(dtype=operand.dtype)
            operand.shape, operand.strides = stated.shape, stated.strides
        elif target in _PASSING:
            return first
        elif target.removesuffix(".run") in self.program.kernels:
            self._kernel(target.removesuffix(".run"), given, call.lineno)
        elif target in self.program.functions:
            operation = self.flow.operation("call", _buffers(given))
            operation.subgraphs[CALL] = self.program.functions[target]
            return Buffer(maker=operation)
        elif not target.startswith(_CHECKS):
            return self._library(target, given, call)
        return None

    def _kernel(self, name: str, given: list[Any], line: int) -> None:
        reads, writes = [], []
        for pointer, buffer in zip(self.program.kernels[name], given, strict=False):
            if not isinstance(buffer, Buffer) or buffer.type.is_number:
                continue
            has_contents = bool((buffer.base or buffer).contents or buffer.maker or buffer.parts)
            # A kernel of the user's names its arguments as it likes.
            is_written = not has_contents if pointer.is_written is None else pointer.is_written
            if not is_written or (pointer.is_read and (has_contents or buffer.previous)):
                reads.append(self.flow.read(buffer, is_overwritten=is_written))
                operand = self.graph.operands[reads[-1]]
                operand.dtype = operand.dtype or pointer.dtype
            if is_written:
                writes.append((buffer, pointer.dtype))
        kind, is_inductors, _ = name.partition("_fused")
        operation = self.flow.operation(kind if is_inductors else "kernel", [])
        operation.name, operation.backend, operation.inputs = name, GENERATED, list(reads)
        for buffer, dtype in writes:
            buffer.type = buffer.type._replace(dtype=buffer.type.dtype or dtype)
            operation.outputs.append(self.flow.write(buffer))
        if fused := self._comments(operation, line) or fused_names(name):
            operation.attrs["fused"] = fused

    def _library(self, target: str, given: list[Any], call: ast.Call) -> Any:
        keywords = {str(entry.arg): self._value(entry.value) for entry in call.keywords}
        owner, _, method = target.rpartition(".")
        if isinstance(call.func, ast.Attribute):
            is_view = isinstance(call.func.value, ast.Call | ast.Subscript)
            if is_view or isinstance(self.values.get(owner), Buffer):
                given, owner = [self._value(call.func.value), *given], "aten"
                if method == "item":
                    return given[0]
        is_torchs = owner.startswith(("torch.ops.", "aten", "extern_kernels"))
        if not is_torchs and not _buffers([*given, *keywords.values()]):
            return ast.unparse(call)
        out = keywords.pop("out", None)
        if owner == "extern_kernels":
            owner, method = "aten", method.removeprefix("bias_")
        written = f"torch.ops.{owner.removeprefix('torch.ops.')}.{method}" if is_torchs else target
        bound = bind(
            written, self._uses(given), {key: self._uses(keywords[key]) for key in keywords}
        )
        arguments = Arguments(bound.positional, bound.keywords)
        operation = self.flow.operation(bound.operator, [])
        operation.inputs, operation.attrs = arguments.inputs, arguments.attrs
        operation.name, operation.backend = target.removeprefix("torch.ops."), LIBRARY
        self._comments(operation, call.lineno)
        targets = _buffers([out]) or (_buffers(given[:1]) if overwritten(operation, {}) else [])
        operation.outputs = list(map(self.flow.write, targets))
        return targets[0] if targets else Buffer(maker=operation)

    def _uses(self, value: Any) -> Any:
        if type(value) in (list, dict):
            return list(map(self._uses, value.values() if type(value) is dict else value))
        if isinstance(value, Buffer):
            return Use(self.flow.read(value), value.type.is_number)
        return value

    def _comments(self, operation: Operation, line: int) -> list[Value]:
        """Note where the kernel came from, and return the operators that went into it."""
        fused: list[Value] = []
        for comment in self.program.lines[self._commented : line]:
            if origins := _SOURCE_NODES.search(comment):
                operation.notes["source_nodes"] = re.findall(r"\w+", origins[1])
                fused = [name.removeprefix("aten.") for name in re.findall(r"[\w.]+", origins[2])]
            elif _HANDLE in comment:
                operation.notes["handle"] = comment.partition(_HANDLE)[2].strip()
        self._commented = line
        return fused

    def _control(self, name: str, given: list[Any], blocks: dict[str, list[ast.stmt]]) -> None:
        """Take a branch or a loop, if each of its blocks calls a graph. Others only check sizes."""
        calls = {}
        for role, block in blocks.items():
            for statement in block:
                match statement:
                    case ast.Assign([ast.Name() as target], ast.List() as listed):
                        self._assign(target, self._value(listed))
                    case ast.Assign([target], ast.Call(ast.Name(function), [ast.Name(listed)])):
                        if function in self.program.functions and role not in calls:
                            calls[role] = target, self.program.functions[function], listed
        if len(calls) == len(blocks):
            target, _, listed = next(iter(calls.values()))
            operation = self.flow.operation(
                f"higher_order.{name}", _buffers([*given, self.values.get(listed)])
            )
            operation.subgraphs = {role: graph for role, (_, graph, _) in calls.items()}
            self._assign(target, Buffer(maker=operation))

    def _output(self, value: Any) -> int | None:
        if value is None or isinstance(value, Buffer):
            return self.flow.read(value) if value else None
        number = self.flow.operand(Buffer(type=NUMBER), "constant")
        number.notes["equals"] = str(value)[:200]
        return number.id


def _buffers(values: list[Any]) -> list[Buffer]:
    """Return the buffers among the values, and in the lists among them."""
    parts = (part for value in values for part in (value if type(value) is list else [value]))
    return [part for part in parts if isinstance(part, Buffer)]


def _type(dtype: str | None, sizes: ast.expr, strides: ast.expr) -> Type:
    def listed(node: ast.expr) -> str:
        return ",".join(map(ast.unparse, getattr(node, "elts", [node])))

    return tensor_type(dtype, listed(sizes), listed(strides), None)
