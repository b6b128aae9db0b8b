"""Finds the graphs, schedules and messages in a text, and reads none of them.

A log may be very large, so each kind is found by one search for a word, not line by line.

    V0412 10:00:00.123000 77 torch/_dynamo/output_graph.py:2835] [0/0] [__graph_code] TRACED GRAPH
    V0412 10:00:00.123000 77 torch/_dynamo/output_graph.py:2835] {"dynamo_output_graph": ...

The first is from `TORCH_LOGS`, where each line of a message has the same prefix. The second is from
`TORCH_TRACE`, where the message follows with a tab before each line.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from irdump.formats.fx.excerpts import Excerpt
from irdump.plugin.source import Source

BREAK, RECOMPILATION, PROVENANCE = "graph break", "recompilation", "provenance"
UNTITLED = "graph"

_FRAME = r"(?: \[(?P<frame>!?[0-9]++(?:/[0-9-]++){0,2})(?:_(?P<attempt>[0-9]++))?\])?"
_PREFIX = re.compile(
    r"(?:\[rank(?P<rank>[0-9]++)\]: ?)?(?P<own>(?:[VIWE][0-9]{4} [0-9:.]++ (?P<process>[0-9]++)"
    r" [^\s\]]++\]|\[[0-9-]{10} [0-9:,]++\])"  # The second is how torch 2.1 and 2.2 begin.
    rf"{_FRAME}(?: \[__\w++\]| torch[\w.]++: \[[A-Z]++\])?) \Z"
)
_LONGEST_PREFIX = 400
_TITLE = re.compile(r"===== (.*) =====")
_TITLES = {
    "__compiled_fn": "dynamo",
    "BEFORE PRE GRAD": "before_pre_grad",
    "Joint graph": "joint",
    "Forward graph before": "with_tokens",
    "Backward graph before": "with_tokens",
    "Forward graph": "aot",
    "Backward graph": "aot",
    "AFTER POST GRAD": "post_grad",
}
# What is searched for, and the messages that begin with it or end their first line in it.
_MESSAGES = {
    "TRACED GRAPH\n": {"TRACED GRAPH\n": UNTITLED},
    " FUSION\n": {"BEFORE FUSION\n": "pre_fusion", "AFTER FUSION\n": "post_fusion"},
    "Output code:": dict.fromkeys(("Output code: \n", "Output code:\n"), "kernels"),
    "Graph break": dict.fromkeys(("Graph break in", "Graph break (user", "Graph break: "), BREAK),
    "Recompiling function ": {"Recompiling function ": RECOMPILATION},
}
_TRACED = {
    "dynamo_output_graph": "dynamo",
    "after_pre_grad_graph": "pre_grad",
    "aot_joint_graph": "joint",
    **dict.fromkeys(("aot_forward_graph", "aot_backward_graph", "aot_inference_graph"), "aot"),
    **dict.fromkeys(("inductor_post_grad_graph", "after_post_grad_graph"), "post_grad"),
    "inductor_output_code": "kernels",
    "dynamo_graph_break_reason": BREAK,
    "recompile_reasons": RECOMPILATION,
    "inductor_provenance_tracking_node_mappings": PROVENANCE,
}
_TRACE_OPENING = r'(?m)^V[0-9]{4} [0-9:.]++ [0-9]++ [^\s\]]++\] \{"\w++": '
_TRACE_HEADER = rf'\] \{{"(?:artifact": \{{"name": ")?({"|".join(_TRACED)})"(.*)'
_TRACE_FIELD = r'"(rank|compiled_autograd_id|frame_id|frame_compile_id|attempt)": ([0-9]+)'
_SCHEDULE = r"\s*+\w++: \w*(?:SchedulerNode|Fused\w+)\("
# Any module has a `forward`. These show that FX wrote it.
_GENERATED = r';  \w++ = |: "\w++[\[(]|# File: |# No stacktrace found|= torch\.ops\.'


class Record(NamedTuple):
    kind: str
    """The name of a stage, or one of `BREAK`, `RECOMPILATION` and `PROVENANCE`."""
    excerpt: Excerpt
    frame: str = ""
    """Torch's id for it, such as `0/1`, after the rank if there is one."""
    process: str = ""
    attempt: str = ""


def records(source: Source, file: str | None = None) -> list[Record]:
    """Return what the text holds, in its order."""
    text = source.text

    def excerpt(start: int = 0, end: int | None = None, prefix: str = "") -> Excerpt:
        return Excerpt(lambda: source, start, end, prefix, file)

    if text.startswith("# AOT ID: "):
        return [Record("kernels", excerpt())]
    if "Node(" in source.opening and re.match(_SCHEDULE, source.opening):
        is_fused = ".snodes[" in text or "post_fusion" in source.name
        return [Record("post_fusion" if is_fused else "pre_fusion", excerpt())]
    if '] {"' in source.opening and re.search(_TRACE_OPENING, source.opening):
        return list(_in_trace(text, excerpt))
    placed = list(_logged(text, excerpt))
    if all(record.kind in (BREAK, RECOMPILATION) for _, record in placed):
        placed += _printed(text, excerpt)
    ordered = [record for _, record in sorted(placed, key=itemgetter(0))]
    ends: dict[str, int] = {}
    for record in reversed(ordered):
        record.excerpt.end = ends.get(record.process)
        ends[record.process] = record.excerpt.start
    return [_titled(record) if record.excerpt.prefix else record for record in ordered]


def _places(text: str, word: str) -> Iterator[tuple[int, int]]:
    """Yield the start of each line that has the word, and the word's first place in it."""
    at = text.find(word)
    while at >= 0:
        yield text.rfind("\n", 0, at) + 1, at
        at = text.find("\n", at)
        at = text.find(word, at) if at >= 0 else -1


def _logged(text: str, excerpt: Callable[..., Excerpt]) -> Iterator[tuple[int, Record]]:
    for word, openings in _MESSAGES.items():
        for line, at in _places(text, word):
            for opening, kind in openings.items():
                start = at - opening.index(word)
                if start < line or not text.startswith(opening, start):
                    continue
                if marks := _PREFIX.search(text, max(line, start - _LONGEST_PREFIX), start):
                    rank = f"rank{marks['rank']}" if marks["rank"] else ""
                    frame = ".".join(filter(None, (rank, marks["frame"])))
                    place = excerpt(line, prefix=marks["own"])
                    process = f"{rank} {marks['process']}"
                    if not marks["own"].endswith("[__graph]"):  # That one is a table.
                        yield line, Record(kind, place, frame, process, marks["attempt"] or "")
                elif start == line and kind in (BREAK, RECOMPILATION):
                    yield line, Record(kind, excerpt(line))


def _titled(record: Record) -> Record:
    if record.kind != UNTITLED:
        return record
    return record._replace(kind=_stage(record.excerpt.line_from(f"{record.excerpt.prefix}  =")))


def _stage(text: str) -> str:
    """Return the name of the stage whose title is in the text."""
    if not (title := _TITLE.search(f"={text}")):
        return UNTITLED
    known = (stage for opening, stage in _TITLES.items() if title[1].startswith(opening))
    return next(known, None) or "_".join(re.findall("[a-z]+", title[1].lower())[:3]) or UNTITLED


def _printed(text: str, excerpt: Callable[..., Excerpt]) -> Iterator[tuple[int, Record]]:
    """Yield the graphs that have no prefix. One that lies inside another is part of that."""
    for line, at in _places(text, "graph():\n"):
        if at == line and text[at + 9 : at + 30].lstrip().startswith(("%", "return ")):
            yield line, Record(UNTITLED, excerpt(line))
    indent = None
    is_generated = re.compile(_GENERATED).search
    places = [place for place in _places(text, "def forward(") if not text[slice(*place)].strip()]
    for (line, at), (end, _) in zip(places, [*places[1:], (len(text), 0)], strict=False):
        before = text[max(0, line - 1000) : line].split("\n")[-4:-1]
        is_class = bool(before) and before[-1].lstrip().startswith("class ")
        is_exported = before[-2:-1] == ["ExportedProgram:"]
        if indent is not None and at - line > indent and is_class and not is_exported:
            continue
        title = before[-2] if before[1:] else ""
        if "=====" in title or is_generated(text, at, end) or "\x1b" in text[at : at + 200]:
            indent = at - line
            yield line, Record(_stage(title), excerpt(line))


def _in_trace(text: str, excerpt: Callable[..., Excerpt]) -> Iterator[Record]:
    for header in re.finditer(_TRACE_HEADER, text):
        if '"has_payload"' not in header[2][-80:]:
            continue
        fields = dict(re.findall(_TRACE_FIELD, header[2][-250:]))
        ids = (fields.get(key) for key in ("compiled_autograd_id", "frame_id", "frame_compile_id"))
        frame = "!" * ("compiled_autograd_id" in fields) + "/".join(filter(None, ids))
        rank = f"rank{fields['rank']}" if "rank" in fields else ""
        end = text.find("\nV", header.end())
        place = excerpt(header.end() + 1, None if end < 0 else end, "\t")
        label = ".".join(filter(None, (rank, frame)))
        yield Record(_TRACED[header[1]], place, label, rank, fields.get("attempt", ""))


def break_reason(excerpt: Excerpt) -> str:
    """Return `net.py:7: Failed to trace builtin operator: Dynamo does not know how to...`."""
    lines = [line.strip() for line in excerpt.text(10_000).split("\n") if line.strip()] or [""]
    place = lines[0].partition(" in user code at ")[2]
    reasons = [line.partition("Reason: ")[2] for line in lines[:3] if "Reason: " in line]
    for title, line in pairwise(lines[:12]):
        if line.startswith("Explanation: "):
            reasons = [title.rpartition("Reason: ")[2], line.removeprefix("Explanation: ")]
            break
    return ": ".join(filter(None, (place, *reasons))) or lines[0].removeprefix("Graph break: ")


def recompilation_reasons(excerpt: Excerpt) -> list[str]:
    """Return the guard that failed for each earlier compilation."""
    lines = [line.strip() for line in excerpt.text(100_000).split("\n")]
    if excerpt.prefix == "\t":  # Some versions write a list in JSON, with an entry on each line.
        return [line.rstrip(",").strip('" ') for line in lines if line not in ("", "[", "]")]
    guards = []
    for line in lines[2:]:
        if line.startswith("- "):
            guards.append(line[2:])
        elif line and not excerpt.prefix:
            break
    return [guard for guard in guards if not guard.startswith("User stack")] or lines[:1]
