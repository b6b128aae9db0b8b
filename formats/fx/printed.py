"""The two ways in which FX prints a graph: as Python, and as a list of nodes.

    def forward(self, x: "f32[4]"):
        # File: net.py:7 in forward, code: return x.relu()
        relu: "f32[4]" = torch.ops.aten.relu.default(x);  x = None
        return (relu,)

    graph():
        %x : [num_users=1] = placeholder[target=x]
        %relu : [num_users=1] = call_method[target=relu](args = (%x,), kwargs = {})
        return (relu,)

As Python, each subgraph follows as a class that is indented further.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from irdump.formats.frameworks.torch_traces import Origin, origin_of_frames
from irdump.formats.fx.excerpts import Excerpt, Malformed
from irdump.formats.fx.nodes import Nodes
from irdump.model import Graph, UniqueNames
from irdump.notation.literals import counted
from irdump.plugin.source import Source

_FORWARD = "def forward("
_TYPED = re.compile(r': "\w+[\[(]')
_CUT = "the graph has no `return`; the text may be cut short"
_LONGEST_COMMENT = 2000
_CLASS = re.compile(r"class (\S+)\(torch\.nn\.Module\):\s*+\Z")
_PARAMETER_TOKENS = re.compile(r': "([^"\n]*+)"|#.*|([\[(])|([\])])|(,)|(\w+)')
_DECLARATION = re.compile(r'\b(\w++): "([^"]*+)"')
_LOCATION = re.compile(r"File: (.*?:[0-9]+)(?: in |, code: |$)")
_CALL = re.compile(r"([\w.]++)\((.*)\)").fullmatch
_INDEXED = re.compile(r"(\w++)\[(.*)\]").fullmatch
_GETATTR = re.compile(r'((?:getattr\()++)(self[\w.]*+)((?:, "[^"]*+"\)[\w.]*+)++)')
_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"}
_SIGNS |= {"**": "pow", "@": "matmul", "<<": "lshift", ">>": "rshift", "&": "and_", "|": "or_"}
_SIGNS |= {"^": "xor", "==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}
_ANY_SIGN = "|".join(map(re.escape, _SIGNS))
_BINARY = re.compile(rf"(.+?) ({_ANY_SIGN}) (.+)").fullmatch
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_AUGMENTED = re.compile(rf"(\w++) ({_ANY_SIGN})= (.+)").fullmatch
_STORE = re.compile(r"(\w++)\[(.*?)\] = (.+)").fullmatch
_NODE = re.compile(
    r'%(\w++) : (?:Tensor "([^"]*+)")?.*?\[(?:num_|#)users=[0-9]++\] = (\w++)\[target=([^\]]*+)\]'
    r"(?:\((.*)\))?"
).fullmatch
_NODE_ELEMENT = re.compile(r"args = \(%(\w++), ([0-9]{1,9})\)").match
# A message is printed without quotes, and may hold anything.
_MESSAGE = re.compile(r"(args = \(%\w++, )(.*)(\), kwargs = \{\})")


@dataclass(slots=True)
class _Function:
    graph: str
    indent: int
    start: int
    end: int
    nested: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Printed:
    graphs: list[Graph]
    with_effects: set[str]
    """The names of those in which the order of the nodes matters."""


def read_graphs(excerpt: Excerpt, text: str, source: Source, names: UniqueNames) -> Printed:
    """Return the graph in the excerpt's text, and then those that are nested in it."""
    printed = Printed([], set())
    is_typed = _TYPED.search(text) is not None
    functions = list(_functions(text, names))
    for function in functions or [_Function(names.take("main"), 0, 0, len(text))]:
        nodes = Nodes(function.graph, source, function.nested, "" if functions else "%")
        nodes.is_typed = is_typed and bool(functions)
        reader = (_Python if functions else _Listed)(nodes, text[function.start : function.end])
        try:
            reader.read()
        except Malformed as error:
            line = text.count("\n", 0, function.start) + reader.at
            raise excerpt.error(str(error), line, reader.lines[reader.at]) from None
        if nodes.finish():
            printed.with_effects.add(function.graph)
        printed.graphs.append(nodes.graph)
    return printed


def read_inputs(text: str, source: Source) -> Graph:
    """Return a graph with only the inputs of the one in the text, which is far quicker to read."""
    nodes = Nodes("main", source, {})
    start = text.find(_FORWARD)
    for name, annotation in _parameters(text[start : text.find("):\n", start)]):
        nodes.placeholder(name, annotation)
    return nodes.graph


def _functions(text: str, names: UniqueNames) -> Iterator[_Function]:
    """Yield each `forward`. Its end and what is nested in it are known once all are yielded."""
    around: list[_Function] = []
    at = text.find(_FORWARD)
    while at >= 0:
        start = text.rfind("\n", 0, at) + 1
        if not text[start:at].strip():
            header = _CLASS.search(text[max(start - 500, 0) : start])
            name = header[1] if header and around else "main"
            function = _Function(names.take(name), at - start, start, len(text))
            if around:
                around[-1].end = start
            while around[1:] and around[-1].indent >= function.indent:
                around.pop()
            if around:
                around[-1].nested[name] = function.graph
            around.append(function)
            yield function
        line_end = text.find("\n", at)
        at = text.find(_FORWARD, line_end) if line_end > 0 else -1


def _parameters(signature: str) -> list[tuple[str, str]]:
    """Return the name and annotation of each parameter after `self`."""
    parameters: list[tuple[str, str]] = []
    depth, is_next = 0, False
    for annotation, opening, closing, comma, word in _PARAMETER_TOKENS.findall(signature):
        depth += bool(opening) - bool(closing)
        if depth == 1 and word and is_next:
            parameters.append((word, ""))
        elif depth == 1 and annotation and parameters:
            parameters[-1] = parameters[-1][0], annotation
        is_next = bool(comma) or (is_next and not word)
    return parameters


@lru_cache(maxsize=1 << 12)
def _origin(comment: str) -> Origin:
    location = _LOCATION.search(comment[:_LONGEST_COMMENT])
    return origin_of_frames([location[1]]) if location else (None, ())


class _Listed:
    """Reads a list of nodes. `at` is the line that it has come to, for errors."""

    def __init__(self, nodes: Nodes, text: str) -> None:
        self.nodes, self.lines, self.at = nodes, text.split("\n"), 0

    def read(self) -> None:
        nodes = self.nodes
        for at, padded in enumerate(self.lines):
            self.at, line = at, padded.strip()
            if line.startswith("return "):
                nodes.marker = ""
                nodes.values = {name[1:]: value for name, value in nodes.values.items()}
                return nodes.output(nodes.arguments(line.removeprefix("return "))[0])
            if line.startswith("%"):
                self._node(line)
        raise Malformed(_CUT)

    def _node(self, line: str) -> None:
        if not (parts := _NODE(line)):
            raise Malformed("expected a node")
        nodes = self.nodes
        name, annotation, kind, target, text = parts.groups("")
        if kind == "placeholder":
            return nodes.placeholder(name, annotation)
        if kind == "get_attr":
            return nodes.attribute(name, annotation, target)
        index = _NODE_ELEMENT(text) if target.endswith("operator.getitem") else None
        if index and nodes.element(name, annotation, index[1], int(index[2])):
            return None
        if "._assert" in target and (message := _MESSAGE.fullmatch(text)):
            text = f"{message[1]}{message[2]!r}{message[3]}"
        parsed = nodes.arguments(text)[1]
        given, keywords = parsed.get("args"), parsed.get("kwargs")
        takers = {"call_function": nodes.call, "call_method": nodes.method}
        if type(given) is not list or type(keywords) is not dict or not target:
            raise Malformed("expected a node's target, `args` and `kwargs`")
        return takers.get(kind, nodes.module)(name, annotation, target, given, keywords)


class _Python(_Listed):
    """Reads a `forward`."""

    def read(self) -> None:
        nodes, lines = self.nodes, self.lines
        indent = " " * (lines[0].index(_FORWARD) + 4)
        width, foreign = len(indent), 0
        for at in range(self._placeholders(), len(lines)):
            self.at, line = at, lines[at]
            statement = line[width:]
            if statement.startswith(" #"):  # As torch 2.5 to 2.9 indent a comment.
                statement = statement[1:]
            if not line.startswith(indent) or statement[:1] in " ":
                foreign += bool(line.strip())
            elif statement[0] == "#":
                nodes.origin = _origin(statement) if nodes.source.origins else nodes.origin
            elif statement.startswith("return "):
                if foreign:
                    passed = f"passed over {counted(foreign, 'line')} inside a graph"
                    nodes.source.warn_once("foreign", passed)
                return self._return(statement.removeprefix("return "))
            else:
                self._statement(statement)
        raise Malformed(_CUT)

    def _placeholders(self) -> int:
        """Take the inputs, and return the first line after them."""
        lines = self.lines
        ends = (at for at, line in enumerate(lines) if line.rstrip().endswith(":"))
        body = next(ends, len(lines)) + 1
        parameters = _parameters("\n".join(lines[:body]))
        # Nested arguments are flattened in the body, with their types on a line before that.
        first = next((at for at in range(body, len(lines)) if " = " in lines[at]), 0)
        names, flattens, _ = lines[first].partition(" = fx_pytree.tree_flatten_spec(")
        if flattens:
            types = dict(_DECLARATION.findall("\n".join(lines[body:first])))
            parameters = [(name, types.get(name, "")) for name in re.findall(r"\w+", names)]
            body = first + 1
        for name, annotation in parameters:
            self.nodes.placeholder(name, annotation)
        return body

    def _return(self, text: str) -> None:
        if text == "(" or text.endswith("["):
            # Each value has a line of its own, with a comment that says what it is.
            parts = [text]
            for line in self.lines[self.at + 1 :]:
                parts.append(line.partition("  # ")[0].strip())
                if parts[-1].startswith((")", "]")):
                    break
            text = text + " ".join(filter(None, parts[1:])).replace(" )", ")").replace(" ]", "]")
        unflattened = text.removeprefix("pytree.tree_unflatten(")
        if unflattened != text:
            text = unflattened.removesuffix(", self._out_spec)")
        if not text.strip():
            raise Malformed(_CUT)
        self.nodes.output(self.nodes.arguments(text)[0])

    def _statement(self, statement: str) -> None:
        nodes = self.nodes
        code, is_parted, rest = statement.rpartition(";  ")
        if not (is_parted and rest.endswith(" = None")):
            code = statement
        head, _, expression = code.partition(" = ")
        name, _, annotation = head.partition(":")
        if not name.isidentifier():
            name = name.rstrip()
            if not name.isidentifier():
                return self._update(code)
        annotation = annotation[2:-1] if annotation.startswith(' "') else ""
        if expression.startswith("torch.") and (call := _CALL(expression)):
            return nodes.call(name, annotation, call[1], *nodes.arguments(call[2]))
        return self._expression(name, annotation, expression)

    def _expression(self, name: str, annotation: str, text: str) -> None:
        nodes = self.nodes
        if chain := _GETATTR.match(text):
            path = re.sub(r', "([^"]*+)"\)', r".\1", chain[3])
            text = f"{chain[2]}{path}{text[chain.end() :]}"
        call = _CALL(text)
        dotted = call[1] if call else text
        owner, _, member = dotted.partition(".")
        if call and owner == "self":
            nodes.module(name, annotation, member, *nodes.arguments(call[2]))
        elif call and member and nodes.knows(owner):
            nodes.method(name, annotation, member, *nodes.arguments(f"{owner}, {call[2]}"))
        elif call:
            nodes.call(name, annotation, dotted, *nodes.arguments(call[2]))
        elif owner == "self":
            nodes.attribute(name, annotation, member)
        elif text.isidentifier():
            nodes.alias(name, text)
        elif owner.isidentifier() and member.isidentifier():
            nodes.call(name, annotation, "getattr", [*nodes.arguments(owner)[0], member], {})
        elif indexed := _INDEXED(text):
            whole, index = indexed.groups()
            is_position = index.isascii() and index.isdigit() and len(index) < 10
            if not (is_position and nodes.element(name, annotation, whole, int(index))):
                # Tuples become lists, so a list stands in a tuple, which means the same.
                index = f"({index},)" if index.startswith("[") else index
                self._operator(name, annotation, "getitem", whole, index)
        elif binary := _BINARY(text):
            self._operator(name, annotation, _SIGNS[binary[2]], binary[1], binary[3])
        elif text[:1] in _UNARY:
            self._operator(name, annotation, _UNARY[text[0]], text[1:])
        else:
            raise Malformed("expected a node")

    def _update(self, code: str) -> None:
        """Take `x += 1;  y = x` or `x[0] = 1;  y = x`."""
        update, _, naming = code.rpartition(";  ")
        name, _, annotation = naming.partition(" = ")[0].partition(': "')
        if augmented := _AUGMENTED(update):
            function = f"i{_SIGNS[augmented[2]].rstrip('_')}"
            self._operator(name, annotation[:-1], function, augmented[1], augmented[3])
        elif store := _STORE(update):
            self._operator(name, "", "setitem", *store.groups())
        else:
            raise Malformed("expected a node")

    def _operator(self, name: str, annotation: str, function: str, *operands: str) -> None:
        given = self.nodes.arguments(", ".join(operands))[0]
        self.nodes.operator(name, annotation, function, given)
