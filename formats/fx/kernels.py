"""The code that Inductor generates, as in `output_code.py`. It is parsed, and never run.

    cpp_fused_gelu_1 = async_compile.cpp_pybinding(..., 'void kernel(const float* in_ptr0, ...')

    def call(self, args):
        buf5 = empty_strided_cpu((4, 32), (32, 1), torch.float32)
        extern_kernels.addmm(primals_5, buf4, reinterpret_tensor(primals_4, ...), out=buf5)
        buf6 = buf5; del buf5  # reuse
        cpp_fused_gelu_1(buf6)

Each write to a buffer gives a new operand, which `updates` the one that lay there.
"""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from irdump.formats.frameworks.torch_arguments import Arguments, Use, overwritten
from irdump.formats.fx.definitions import Pointer, fused_names, pointers
from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.literals import literal
from irdump.formats.fx.schedules import GENERATED, LIBRARY
from irdump.formats.fx.signatures import bind
from irdump.formats.fx.tensors import NUMBER, UNTYPED, Type, size, tensor_type
from irdump.limits import RECORD_BYTES
from irdump.model import CALL, Graph, Operand, Operation, UniqueNames, Value
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_SOURCE_NODES = re.compile(r"Source Nodes: \[([^\[\]]*+)\], Original ATen: \[([^\[\]]*+)\]")
_HANDLE = "# [Provenance debug handles] "
_CHECKS = ("assert_", "check_", "args.clear", "print")
_ALLOCATIONS = ("empty_strided", "torch.empty_strided")
_PASSING = ("copy_misaligned", "copy_if_misaligned")
_KEEPS_DTYPE = re.compile(r"convolution|attention|mm\b")


@dataclass(slots=True)
class _Buffer:
    name: str | None = None
    type: Type = UNTYPED
    contents: Operand | None = None
    """What it holds now."""
    previous: Operand | None = None
    """What lay in its bytes before it was given them."""
    base: "_Buffer | None" = None
    """The buffer that it is a view of."""
    maker: Operation | None = None
    """The call that returned it, which may have returned several."""
    whole: Operand | None = None
    parts: list[int | None] = field(default_factory=list)
    """The views that were written since it was allocated, which make up `whole`."""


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
    by_name, seen = {graph.name: graph for graph in graphs}, set()
    for graph in graphs:
        for operation in graph.operations:
            for role, name in operation.subgraphs.items():
                callee = by_name[name]
                given = operation.inputs[role in ("then", "else") :]
                pairs = list(zip(given, callee.inputs, strict=False))
                pairs += (
                    zip(operation.outputs, callee.outputs, strict=False) if role != "cond" else ()
                )
                for outer, inner in pairs if (graph.name, name) not in seen else ():
                    if outer is not None and inner is not None:
                        one, other = graph.operands[outer], callee.operands[inner]
                        one.dtype = other.dtype = one.dtype or other.dtype
                        if None in (one.shape, other.shape):
                            one.shape = other.shape = (
                                other.shape if one.shape is None else one.shape
                            )
                seen.add((graph.name, name))


def _is_graph(function: ast.FunctionDef) -> bool:
    takes_list = [argument.arg for argument in function.args.args][-1:] == ["args"]
    is_benchmark = function.name.startswith("benchmark")
    return takes_list and not is_benchmark and isinstance(function.body[-1], ast.Return)


class _Function:
    def __init__(self, program: _Program, name: str, function: ast.FunctionDef) -> None:
        self.program, self.graph = program, Graph(name)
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
                        self._input(ast.unparse(target))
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

    def _input(self, name: str) -> None:
        buffer = self.values[name] = _Buffer(name)
        match self.program.examples.get(name):
            case ast.Call(_, [sizes, strides], keywords):
                dtypes = [self._value(entry.value) for entry in keywords if entry.arg == "dtype"]
                buffer.type = _type(str(dtypes[0]) if dtypes else None, sizes, strides)
            case ast.Constant():
                buffer.type = NUMBER._replace(notes=(("equals", name),))
        buffer.contents = self._operand(buffer, "input")
        self.graph.inputs.append(buffer.contents.id)

    def _operand(self, buffer: _Buffer, role: str | None = None) -> Operand:
        operand = buffer.type.operand(len(self.graph.operands), buffer.name)
        operand.role = role
        self.graph.operands.append(operand)
        return operand

    def _assign(self, target: ast.expr, value: Any, is_reuse: bool = False) -> None:
        match target:
            case ast.Name(name):
                if isinstance(value, _Buffer) and is_reuse:
                    old = value.base or value
                    value = _Buffer(name, value.type, previous=old.contents or old.previous)
                elif isinstance(value, _Buffer) and value.name is None:
                    value.name = name
                    if value.contents:
                        value.contents.name = name
                elif isinstance(value, _Buffer) and value.type.is_number and value.contents:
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
        if not (isinstance(whole, _Buffer) and whole.maker and position >= 0):
            return None
        outputs = whole.maker.outputs
        self.program.source.budget.spend(max(0, position - len(outputs)) * RECORD_BYTES)
        outputs += [None] * (position + 1 - len(outputs))
        buffer = _Buffer()
        if (earlier := outputs[position]) is None:
            buffer.contents = self._result(buffer, whole.maker, position)
            outputs[position] = buffer.contents.id
        else:
            buffer.contents = self.graph.operands[earlier]
        return buffer

    def _result(self, buffer: _Buffer, maker: Operation, position: int) -> Operand:
        """The code states no dtype for what a library returns. A product has that of its input."""
        operand = self._operand(buffer)
        is_product = _KEEPS_DTYPE.search(maker.type) and (not position or "backward" in maker.type)
        if is_product and maker.inputs and maker.inputs[0] is not None:
            operand.dtype = self.graph.operands[maker.inputs[0]].dtype
        return operand

    def _value(self, node: ast.expr) -> Any:
        """Return a buffer, a literal, or a list of those. A size is its text."""
        match node:
            case ast.Name(name) if name not in self.values and name in self.program.examples:
                buffer = self.values[name] = _Buffer(name)  # A global that holds a constant.
                if (
                    isinstance(example := self.program.examples[name], ast.Call)
                    and example.args[1:]
                ):
                    dtypes = [self._value(k.value) for k in example.keywords if k.arg == "dtype"]
                    buffer.type = _type(str(dtypes[0]) if dtypes else None, *example.args[:2])
                buffer.contents = self._operand(buffer, "constant")
                return buffer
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
            dtypes = [*arguments[2:3], *(k.value for k in call.keywords if k.arg == "dtype")]
            dtype = str(self._value(dtypes[0])) if dtypes else None
            return _Buffer(type=_type(dtype, *arguments[:2]))
        given = list(map(self._value, arguments))
        first = given[0] if given and isinstance(given[0], _Buffer) else None
        if first and arguments[2:] and target in ("reinterpret_tensor", "assert_size_stride"):
            dtype = (first.contents and first.contents.dtype) or first.type.dtype
            stated = _type(dtype, *arguments[1:3])
            if target == "reinterpret_tensor":
                return _Buffer(type=stated, base=first.base or first)
            operand = self.graph.operands[self._read(first)]
            first.type = stated._replace(dtype=operand.dtype)
            operand.shape, operand.strides = stated.shape, stated.strides
        elif target in _PASSING:
            return first
        elif target.removesuffix(".run") in self.program.kernels:
            self._kernel(target.removesuffix(".run"), given, call.lineno)
        elif target in self.program.functions:
            operation = self._operation("call", _buffers(given))
            operation.subgraphs[CALL] = self.program.functions[target]
            return _Buffer(maker=operation)
        elif not target.startswith(_CHECKS):
            return self._library(target, given, call)
        return None

    def _kernel(self, name: str, given: list[Any], line: int) -> None:
        reads, writes = [], []
        for pointer, buffer in zip(self.program.kernels[name], given, strict=False):
            if not isinstance(buffer, _Buffer) or buffer.type.is_number:
                continue
            has_contents = bool((buffer.base or buffer).contents or buffer.maker or buffer.parts)
            # A kernel of the user's names its arguments as it likes.
            is_written = not has_contents if pointer.is_written is None else pointer.is_written
            if not is_written or (pointer.is_read and (has_contents or buffer.previous)):
                reads.append(self._read(buffer, is_overwritten=is_written))
                operand = self.graph.operands[reads[-1]]
                operand.dtype = operand.dtype or pointer.dtype
            if is_written:
                writes.append((buffer, pointer.dtype))
        kind, is_inductors, _ = name.partition("_fused")
        operation = self._operation(kind if is_inductors else "kernel", [])
        operation.name, operation.backend, operation.inputs = name, GENERATED, list(reads)
        for buffer, dtype in writes:
            buffer.type = buffer.type._replace(dtype=buffer.type.dtype or dtype)
            operation.outputs.append(self._write(buffer))
        if fused := self._comments(operation, line) or fused_names(name):
            operation.attrs["fused"] = fused

    def _library(self, target: str, given: list[Any], call: ast.Call) -> Any:
        keywords = {str(entry.arg): self._value(entry.value) for entry in call.keywords}
        owner, _, method = target.rpartition(".")
        if isinstance(call.func, ast.Attribute):
            is_view = isinstance(call.func.value, ast.Call | ast.Subscript)
            if is_view or isinstance(self.values.get(owner), _Buffer):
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
        operation = self._operation(bound.operator, [])
        operation.inputs, operation.attrs = arguments.inputs, arguments.attrs
        operation.name, operation.backend = target.removeprefix("torch.ops."), LIBRARY
        self._comments(operation, call.lineno)
        targets = _buffers([out]) or (_buffers(given[:1]) if overwritten(operation, {}) else [])
        operation.outputs = list(map(self._write, targets))
        return targets[0] if targets else _Buffer(maker=operation)

    def _uses(self, value: Any) -> Any:
        if type(value) in (list, dict):
            return list(map(self._uses, value.values() if type(value) is dict else value))
        return Use(self._read(value), value.type.is_number) if isinstance(value, _Buffer) else value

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
            operation = self._operation(
                f"higher_order.{name}", _buffers([*given, self.values.get(listed)])
            )
            operation.subgraphs = {role: graph for role, (_, graph, _) in calls.items()}
            self._assign(target, _Buffer(maker=operation))

    def _operation(self, type: str, buffers: list[_Buffer]) -> Operation:
        inputs: list[int | None] = list(map(self._read, buffers))
        operation = Operation(len(self.graph.operations), type, inputs=inputs)
        self.graph.operations.append(operation)
        return operation

    def _read(self, buffer: _Buffer, is_overwritten: bool = False) -> int:
        if buffer.base and not buffer.contents:
            base = self.graph.operands[self._read(buffer.base)]
            view = self._operand(buffer)
            view.view_of, view.dtype = base.id, view.dtype or base.dtype
            return view.id
        if buffer.contents is None and buffer.whole:
            operation = self._operation("concatenation", [])
            operation.inputs, operation.outputs = buffer.parts, [buffer.whole.id]
            buffer.contents = buffer.whole
        elif buffer.contents is None and buffer.maker:
            buffer.contents = self._result(buffer, buffer.maker, len(buffer.maker.outputs))
            buffer.maker.outputs.append(buffer.contents.id)
        elif buffer.contents is None and buffer.previous and is_overwritten:
            return buffer.previous.id
        elif buffer.contents is None:
            buffer.contents = self._operand(buffer, None if buffer.previous else "workspace")
            buffer.contents.view_of = buffer.previous.id if buffer.previous else None
        return buffer.contents.id

    def _write(self, buffer: _Buffer) -> int:
        old, base = buffer.contents or buffer.previous, buffer.base
        if base and not base.contents and not base.whole:
            base.whole = self._operand(base)
        buffer.contents = operand = self._operand(buffer)
        if base and (whole := base.contents or base.whole):
            operand.view_of = whole.id
            base.parts += [] if base.contents else [operand.id]
        elif old:
            operand.updates = old.id
        return operand.id

    def _output(self, value: Any) -> int | None:
        if value is None or isinstance(value, _Buffer):
            return self._read(value) if value else None
        number = self._operand(_Buffer(type=NUMBER), "constant")
        number.notes["equals"] = str(value)[:200]
        return number.id


def _buffers(values: list[Any]) -> list[_Buffer]:
    """Return the buffers among the values, and in the lists among them."""
    parts = (part for value in values for part in (value if type(value) is list else [value]))
    return [part for part in parts if isinstance(part, _Buffer)]


def _type(dtype: str | None, sizes: ast.expr, strides: ast.expr) -> Type:
    def listed(node: ast.expr) -> str:
        return ",".join(map(ast.unparse, getattr(node, "elts", [node])))

    return tensor_type(dtype, listed(sizes), listed(strides), None)
