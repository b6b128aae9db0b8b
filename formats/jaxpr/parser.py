"""Reads a jaxpr and those that it holds.

    let g = { lambda ; a:f32[4]. let b:f32[4] = tanh a in (b,) } in      one that is shared
    { lambda c:f32[4]; d:f32[4]. let                                     constants; inputs
        e:f32[4] = jit[name=g jaxpr=g] d                  # net.py:7:4 (f)
        f:f32[4] = mul e 2.0:f32[]                        # [jvp(encoder)]
      in (f,) }

What is too long for a line goes on with more indentation, and then each parameter has a line of its
own. A jaxpr is read by a generator that yields one for each jaxpr inside it, so nothing recurses.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from irdump.errors import ReadError
from irdump.formats.frameworks import jax_names
from irdump.formats.jaxpr.values import parameter, scalar, typed
from irdump.limits import MAX_GRAPH_DEPTH
from irdump.model import CALL, Graph, Module, Operation, UniqueNames
from irdump.model.index import present
from irdump.notation.excerpts import error_at, skipped_lines
from irdump.notation.literals import quote
from irdump.plugin.source import Source

Reading = Iterator[Any]

_TYPE = r"(?:[\w<>~]++|\[[^\]\n]*+\]|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})++"
_BINDER = re.compile(rf"(\w++)(?::({_TYPE}))?")
_BINDERS = rf"((?:\s*+\w++(?::{_TYPE})?)*+)\s*+"
_ATOM = re.compile(rf"([\w.+*-]++|\[[^\]\n]*+\]|\([^()\s]*+\))(?::({_TYPE}))?")
_SHARED = re.compile(r"\s*+let (\S++) = (?=\{ lambda )")
_HEADER = re.compile(rf"\s*+\{{ lambda {_BINDERS};{_BINDERS}\. let\b")
_RESULTS = re.compile(rf"((?:\w++:{_TYPE}\s++)*+|(?:\w++ )++)= ")
_UNTYPED_RESULTS = re.compile(r"((?:\w++\s++)*+)= ")
_PRIMITIVE = re.compile(r"([\w.-]++)(\[)?")
_FOOTER = re.compile(
    rf"in \(((?:\s*+{_ATOM.pattern},?)*+)\)(?: : \{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}})? \}}"
)
_SPACE = re.compile(r"[\s;]*+")
_GAP = re.compile(r" *+(?:\n(?: *+\n)*+( *+))?")
_KEY = re.compile(r"\s*+(?:(\w++)=|\])")
_VALUE_PARTS = re.compile(r"[(\[{]|[)\]}]|'[^'\n]*+'| \w++=|\n")
_ACCESS = re.compile(
    rf"(?:(\w++(?::{_TYPE})?)(?:, \w++\[[^\]\n]*+\])? <- )?(\w++)\[([^\]\n]*+)\]"
    rf"(?:( <- | \+= |, )({_ATOM.pattern}))?"
)
_COMMENT = re.compile(r" #(?: (|\[[^#\n]*\]|[^#\n]*?:[0-9].*))?$", re.MULTILINE)
_LOCATION = re.compile(r"(.*?:[0-9]+)(?::[0-9]+)?(?: \(.*)?")
_ROLES = {"body_jaxpr": "body", "cond_jaxpr": "cond", "branches": "branch"}
_CALLS = frozenset(
    """jit pjit xla_call closed_call core_call call custom_jvp_call custom_vjp_call
    custom_vjp_call_jaxpr remat2 remat checkpoint""".split()
)


def read_module(source: Source, text: str, start: int) -> Module:
    parser = _Parser(source, text, start)
    waiting = [parser.program()]
    while waiting:
        if (inner := next(waiting[-1], None)) is None:
            waiting.pop()
        elif len(waiting) > MAX_GRAPH_DEPTH:
            raise parser.error(f"nests graphs deeper than the limit of {MAX_GRAPH_DEPTH}")
        else:
            waiting.append(inner)
    if warning := skipped_lines(parser.text, text.rfind("\n", 0, start) + 1, parser.at):
        source.warn(warning)
    graphs = sorted(parser.graphs, key=lambda graph: graph.name != "main")
    for graph in graphs:
        if any(operation.phase == "backward" for operation in graph.operations):
            graph.kind = "trainable"
    return Module("jaxpr", graphs=graphs)


class _Parser:
    def __init__(self, source: Source, text: str, start: int) -> None:
        self.source, self.at = source, start
        self.graphs: list[Graph] = []
        self.names = UniqueNames()
        self.names.take("main")
        self.comments: dict[int, list[str]] = {}
        """By the start of the line of code that they follow."""
        self._commented = 0
        self.text = _COMMENT.sub(self._set_aside, text)
        self.shared = {
            name: self.names.take(name)
            for name in dict.fromkeys(re.findall(r"let (\S++) = \{ lambda ", self.text))
        }
        self._line = self._scanned = 0

    def _set_aside(self, comment: re.Match[str]) -> str:
        """Keep the comment, and return the spaces that take its place."""
        line = comment.string.rfind("\n", 0, comment.start()) + 1
        if comment.string[line : comment.start()].strip():
            self._commented = line
        self.comments.setdefault(self._commented, []).append(comment[1] or "")
        return " " * len(comment[0])

    def error(self, cause: str) -> ReadError:
        is_cut = not self.text[self.at :].strip().count("\n")
        return error_at(self.text, self.at, cause + "; the text may be cut short" * is_cut)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if not (match := self.take(pattern)):
            raise self.error(f"expected {what}")
        return match

    def line(self) -> int:
        """Return the start of the current line. Each character is searched once."""
        self._line = self.text.rfind("\n", self._scanned, self.at) + 1 or self._line
        self._scanned = self.at
        return self._line

    def program(self) -> Reading:
        unread = dict(self.shared)
        while shared := self.take(_SHARED):
            if shared[1] not in unread:
                raise self.error(f"defines {quote(shared[1])} twice")
            yield self.jaxpr(unread.pop(shared[1]))
            self.expect(re.compile(" in"), "`in`")
        yield self.jaxpr("main")

    def jaxpr(self, name: str) -> Reading:
        header = self.expect(_HEADER, "`{ lambda CONSTANTS; INPUTS. let`")
        scope = _Scope(Graph(name), self.source)
        self.graphs.append(graph := scope.graph)
        scope.define(header[1], "constant")
        graph.inputs = scope.define(header[2], "input")
        results = _RESULTS if ":" in header[0] or not graph.operands else _UNTYPED_RESULTS
        while self.take(_SPACE) and not self.text.startswith("in (", self.at):
            column = self.at - self.line()
            operation = Operation(len(graph.operations), "")
            graph.operations.append(operation)
            binders = self.take(results)
            if self.comments:
                self._origin(operation, has_results=bool(binders))
            if not binders and self._access(scope, operation):
                continue
            primitive = self.expect(_PRIMITIVE, "an equation, or `in (`")
            operation.type = primitive[1]
            if primitive[2]:
                yield from self._parameters(operation, column)
            operation.inputs = self._arguments(scope, column)
            operation.outputs = scope.define(binders[1]) if binders else []
        footer = self.expect(_FOOTER, "`in (RESULTS) }`")
        graph.outputs = [scope.use(*atom) for atom in _ATOM.findall(footer[1])]
        # The printer counts names out, so they say nothing of a result.
        for operand in map(graph.operands.__getitem__, present(graph.outputs)):
            operand.role = operand.role or "temporary"

    def _origin(self, operation: Operation, has_results: bool) -> None:
        """Give the operation the location and the name stack in the comments on its line."""
        comments = self.comments.get(self.line(), [])
        if comments and not comments[0].startswith("["):
            rest_of_line = self.text[self.at : self.at + 200].partition("\n")[0]
            if not has_results and " <- " not in rest_of_line:
                return
            location = _LOCATION.fullmatch(comments.pop(0))
            operation.location = location[1] if location else None
        if comments and comments[0].startswith("["):
            stack = comments.pop(0)[1:-1]
            operation.scope, operation.phase = jax_names.scope(f"{stack}/"), jax_names.phase(stack)

    def _access(self, scope: "_Scope", operation: Operation) -> bool:
        """Take a read or a write of a reference: `b:f32[] <- a[0]`, `a[0] <- b`, `a[0] += b`."""
        access = _ACCESS.match(self.text, self.at)
        if not access or not (access[1] or access[4] in (" <- ", " += ")):
            return False
        self.at = access.end()
        result, reference, index, sign = access.groups("")[:4]
        operation.type = {"": "get", " += ": "addupdate"}.get(sign, "swap")
        written = [scope.use(access[6], access[7] or "")] if sign else []
        variables = [name for name in re.findall(r"\b[a-z]\w*", index) if name in scope.ids]
        operation.inputs = [scope.use(reference, ""), *written, *map(scope.ids.get, variables)]
        operation.attrs["index"] = re.sub(
            r"\b[a-z]\w*", lambda v: "_" if v[0] in scope.ids else v[0], index
        )
        operation.outputs = scope.define(result)
        return True

    def _arguments(self, scope: "_Scope", column: int) -> list[int | None]:
        ids: list[int | None] = []
        while gap := _GAP.match(self.text, self.at):
            at = gap.end()
            has_ended = gap[1] is not None and len(gap[1]) <= column
            if has_ended or self.text.startswith(("in (", ";"), at):
                break
            self.at = at
            ids.append(scope.use(*self.expect(_ATOM, "a variable or a literal").groups("")))
        return ids

    def _parameters(self, operation: Operation, column: int) -> Reading:
        gap = _GAP.match(self.text, self.at)
        ending = _line_ending(column) if gap and gap[1] is not None else None
        while key := self.expect(_KEY, "a parameter, or `]`")[1]:
            is_several = self.text.startswith("(", self.at)
            ahead = self.at + is_several
            if is_several and (space := _SPACE.match(self.text, ahead)):
                ahead = space.end()
            word = _ATOM.match(self.text, ahead)
            is_named = (
                ("jaxpr" in key or key in ("branches", "call")) and word and word[0] in self.shared
            )
            if is_named or self.text.startswith("{ lambda ", ahead):
                self.at = ahead
                yield from self._subgraphs(operation, key, is_several)
            else:
                text = self._value(ending)
                operation.attrs[key] = text if key in ("name", "fmt") else parameter(text)

    def _subgraphs(self, operation: Operation, key: str, is_several: bool) -> Reading:
        role = CALL if operation.type in _CALLS and "bwd" not in key else _ROLES.get(key, key)
        role = "body" if role == "jaxpr" else role
        count = 0
        while not count or (is_several and self.take(_SPACE) and not self.take(re.compile(r"\)"))):
            numbered = f"{role}{count}" if is_several else role
            count += 1
            if self.text.startswith("{", self.at):
                title = operation.attrs.get("name") or f"{operation.type}.{numbered}"
                operation.subgraphs[numbered] = name = self.names.take(str(title))
                yield self.jaxpr(name)
            else:
                word = self.expect(_ATOM, "a jaxpr, or the name of one")[0]
                operation.subgraphs[numbered] = self.shared.get(word, word)

    def _value(self, ending: re.Pattern[str] | None) -> str:
        """Take a parameter's text. On a line of its own it may hold anything, as a format does."""
        start, depth = self.at, 0
        if ending and (end := ending.search(self.text, start)):
            self.at = end.start()
            return self.text[start : self.at].rstrip()
        for part in () if ending else _VALUE_PARTS.finditer(self.text, start):
            if not depth and part[0][0] in " ]\n":
                self.at = part.start()
                return self.text[start : self.at]
            depth += (part[0] in "([{") - (part[0] in ")]}")
        raise self.error("this parameter has no end")


@lru_cache(maxsize=256)
def _line_ending(column: int) -> re.Pattern[str]:
    return re.compile(rf"\n {{{column}}}(?:\]|  \w++=)")


class _Scope:
    """The variables of one jaxpr. It sees none of the one around it."""

    def __init__(self, graph: Graph, source: Source) -> None:
        self.graph, self.source = graph, source
        self.ids: dict[str, int] = {}

    def _add(self, name: str | None, type: str, role: str | None) -> int:
        operand = typed(type)
        operand.id, operand.name, operand.role = len(self.graph.operands), name, role
        self.graph.operands.append(operand)
        if name:
            self.ids[name] = operand.id
        return operand.id

    def define(self, binders: str, role: str | None = None) -> list[int | None]:
        pairs = _BINDER.findall(binders)
        return [self._add(None if name == "_" else name, type, role) for name, type in pairs]

    def use(self, word: str, type: str) -> int:
        if not type and word in self.ids:
            return self.ids[word]
        value = scalar(word)
        if isinstance(value, str) and word.isidentifier() and not type:
            self.source.warn_once("undefined", f"uses {quote(word)}, which no equation defines")
            return self._add(word, "", None)
        literal = self.graph.operands[self._add(None, type, "constant")]
        if isinstance(value, str):
            literal.notes["value"] = value
        else:
            literal.value = value
        return literal.id
