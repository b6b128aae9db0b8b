"""Cuts a log of `--mlir-print-ir-after-all` and its kin into dumps, without parsing any.

A dump holds only the operation that its pass ran on. The text of the whole module is kept up to
date by putting each such part in its place, so that any moment of the log can be shown whole:

    // -----// IR Dump After Inliner (inline) //----- //
    module {                                                    module {
      func.func @f() { A }                                        func.func @f() { B }
    }                                               gives       }
    // -----// IR Dump After CSE (cse) //----- //
    func.func @f() { B }

MLIR's printer indents by depth, which tells where an operation ends.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from irdump.errors import ReadError, UsageError
from irdump.model import Module
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import counted, quote
from irdump.plugin.dumps import Dump, Part
from irdump.plugin.source import Source

_HEADER = re.compile(rb"// (?:-----// |\*\*\* )IR Dump (Before|After) ([^\r\n]*)\n?")
# `CSE (cse)` up to LLVM 20 and `CSEPass: cse{options}` later, with `Failed` after the class.
_PASS = re.compile(r"(.*?)( Failed)?(?: \(([\w.-]+)\)|: ([\w.-]+)| \('| //-|\s*\*\*\*|\s*$)")

_ALIAS = re.compile(rb"(?m)^[#!][\w.$-]+ = .*\n?")
_ROOT = re.compile(rb'(?m)^(?:(module)\b|"([a-z_]\w*\.[\w.]+)"\(|([a-z_]\w*\.[a-z_.]+) )(.*)')
_END = re.compile(rb"(?m)^\}(?!.*\{$).*\n?")
_TAIL = re.compile(rb"(?:\n|[#!][\w.$-]+ = .*\n?|\{-#(?s:.*?)#-\}\n?)*+")
_NAME = rb'"[^"\n]*"|[\w$.-]+'
_SYMBOL = re.compile(rb"(?:^ ?(?:public |private |nested )?@|sym_name = )(%b)" % _NAME)
_MENTION = re.compile(rb"(?:@|sym_name = )(%b)" % _NAME)
_LINE_START = re.compile(rb"(?m)^(?=.)")
_MODULE = b"builtin.module"
_NO_BREAK_SPACE = "\xa0".encode()


def in_log(source: Source) -> Iterator[Dump] | None:
    """Return the dumps in a log, or None if it is none."""
    return _dumps(source) if not source.is_binary and _HEADER.search(source.data) else None


def chosen(source: Source, wanted: str | None) -> Source:
    """Return the whole module at a dump of a log, given by its number or as the last of a pass.

    With no choice it is the last dump. A source that is no log is returned as it is.
    """
    logged = in_log(source)
    if logged is None and wanted is None:
        return source
    if logged is None:
        raise UsageError(f"{source.name}: --dump is for a log of passes, and this is none")
    choice, names, number = None, set(), 0
    for number, dump in enumerate(logged, 1):
        names.add(dump.name)
        if wanted == str(number):
            choice = dump
            break
        if wanted in (None, dump.name) and not (choice and dump.fault):
            choice = dump
    if choice is None:
        hint = suggestion(str(wanted), names, 3) or "; `irdump passes` lists them"
        raise UsageError(
            f"{source.name}: none of {counted(number, 'dump')} is {quote(str(wanted))}{hint}"
        )
    if choice.fault:
        raise ReadError(choice.fault, f"dump {choice.label}")
    if wanted is None and number > 1:
        source.warn(
            f"holds {number} dumps, and this is number {choice.label}, at {choice.name};"
            " choose with --dump, or see them all with `irdump passes`"
        )
    return choice.part.whole() if choice.part else choice.open()


def _dumps(log: Source) -> Iterator[Dump]:
    program = _Program()
    # For each symbol, the last pass that began on it with no dump after it, and when.
    running: dict[str | None, tuple[int, str]] = {}
    headers = pairwise(chain(_HEADER.finditer(log.data), [None]))
    for number, (header, following) in enumerate(headers, 1):
        assert header is not None
        words = _PASS.match(header[2].decode(errors="replace").strip())
        assert words is not None
        name = words[3] or words[4] or words[1]
        lines = log.data[header.end() : following.start() if following else len(log.data)]
        text = _Text(_as_printed(lines))
        opened = partial(_source, log, number)
        dump = Dump(name, partial(opened, text.whole), str(number), census=_counts)
        dump = dump._replace(has_failed=bool(words[2]), fault=text.fault)
        if not text.fault:
            was_whole = program.is_whole
            is_part, earlier = program.update(text)
            dump = dump._replace(is_first=program.is_whole and not was_whole)
            if is_part:
                before = None if earlier is None else opened(earlier)
                part = Part(text.label, before, partial(opened, program.text))
                dump = dump._replace(part=part)
        symbol = dump.part.symbol if dump.part else None
        if header[1] == b"Before":
            began = [running[key] for key in running if None in (symbol, key) or key == symbol]
            dump = dump._replace(
                step="before", changed_by=max(began, default=(0, f"(before {name})"))[1]
            )
            running = running if symbol else {}
            running[symbol] = (number, name)
        else:
            running.pop(symbol, None)
        yield dump


def _as_printed(lines: bytes) -> bytes:
    """Return a dump with the printer's line ends and indents, whatever an editor made of them."""
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if _NO_BREAK_SPACE in lines:
        lines = lines.replace(_NO_BREAK_SPACE, b" ")
    if b"\n\t" in lines:
        lines = lines.expandtabs(2)
    if b" \n" in lines:
        lines = b"\n".join(map(bytes.rstrip, lines.split(b"\n")))
    if not _ROOT.search(lines) and (indent := re.match(rb"\n*+( ++)", lines)):
        lines = (b"\n" + lines).replace(b"\n" + indent[1], b"\n")
    return lines


def _source(log: Source, number: int, text: bytes) -> Source:
    return Source(text, f"{log.name}, dump {number}", digests=log.digests)


def _counts(module: Module) -> Counter[str]:
    from irdump.formats.mlir.assembly import operation_counts

    return operation_counts(module)


class _Text:
    """One dump: an operation, with the aliases and resources around it."""

    def __init__(self, lines: bytes) -> None:
        self.fault: str | None = None
        self.whole = self.body = self.kind = self.symbol = b""
        root = _ROOT.search(lines)
        if root is None:
            self.fault = "holds no operation"
            return
        end = _END.search(lines, root.end()) if root[0].endswith(b"{") else root
        if end is None or (end.end() == len(lines) and not lines.endswith((b"\n", b"}"))):
            self.fault = "is cut short, as by a crash"
            return
        tail = _TAIL.match(lines, end.end())
        self.kind = root[2] or root[3] or _MODULE
        self.body = lines[root.start() : end.end()].rstrip() + b"\n"
        aliases = _ALIAS.findall(lines, 0, root.start())
        self.whole = b"".join([*aliases, self.body, tail[0].strip() if tail else b""])
        symbol = _SYMBOL.search(root[4]) or _SYMBOL.search(end[0])
        self.symbol = symbol[1].strip(b'"') if symbol else b""

    @property
    def label(self) -> str:
        return (self.symbol or self.kind).decode(errors="replace")


class _Program:
    """The text of the whole module, as far as the dumps have shown it."""

    def __init__(self) -> None:
        self.text = b""
        self.is_whole = False
        self._latest: dict[tuple[bytes, bytes], bytes] = {}
        """The parts just inside the module, so that an unchanged one costs no search."""

    def update(self, dump: _Text) -> tuple[bool, bytes | None]:
        """Take in a dump. Return whether it is only a part, and if so that part's earlier text."""
        key = (dump.kind, dump.symbol)
        if self._latest.get(key) == dump.body:
            return True, dump.whole
        places = list(self._places(dump))
        if len(places) > 1:
            places.sort(key=partial(self._likeness, dump), reverse=True)
        place = places[0] if places else None
        if dump.kind == _MODULE and (place is None or not place[2]):
            self.text, self._latest, self.is_whole = dump.whole, {}, True
            return False, None
        if place and len(place[2]) > 2:
            self._latest = {}  # The latest dump of what holds this one is stale now.
        elif dump.kind != _MODULE:
            self._latest[key] = dump.body
        if place is None:
            self.text = self.text or b"module {\n}\n"
            last = list(_END.finditer(self.text))[-1:]
            start = end = last[0].start() if last else len(self.text)
            indent, earlier = b"  ", None
        else:
            start, end, indent = place
            earlier = re.sub(rb"(?m)^%b" % indent, b"", self.text[start:end])
        if earlier == dump.body:
            return True, dump.whole
        around = self.text[:start], self.text[end:]
        self.text = _LINE_START.sub(indent, dump.body).join(around)
        root, closing = _ROOT.search(around[0]), _END.search(around[1])
        if earlier is None or not root or not closing:
            return True, earlier
        return True, around[0][: root.start()] + earlier + around[1][closing.end() :]

    def _places(self, dump: _Text) -> Iterator[tuple[int, int, bytes]]:
        """Yield the start, end and indent of each operation of the dump's kind and name."""
        text = self.text
        needle = dump.symbol or dump.kind.rpartition(b".")[2]
        kind = re.escape(dump.kind).replace(b"builtin\\.", rb"(?:builtin\.)?")
        opening = re.compile(rb'( *)"?%b\b"?(.*)' % kind)
        at = text.find(needle)
        while at >= 0:
            start = text.rfind(b"\n", 0, at) + 1
            end = text.find(b"\n", at) + 1 or len(text)
            if line := opening.match(text, start):
                named = _SYMBOL.search(line[2])
                if (named[1].strip(b'"') if named else b"") == dump.symbol:
                    closing = re.compile(rb"(?m)^%b\}(?!.*\{$).*\n?" % line[1])
                    last = closing.search(text, end) if line[0].endswith(b"{") else None
                    yield start, last.end() if last else end, line[1]
            at = text.find(needle, end)

    def _likeness(self, dump: _Text, place: tuple[int, int, bytes]) -> tuple[float, int]:
        """Return how well a place fits, among several of one name: by symbols, then by lines."""
        there = self.text[place[0] : place[1]]
        ours, theirs = set(_MENTION.findall(dump.body)), set(_MENTION.findall(there))
        lines = set(map(bytes.strip, dump.body.splitlines()))
        shared = lines.intersection(map(bytes.strip, there.splitlines()))
        return len(ours & theirs) / max(1, len(ours | theirs)), len(shared)
