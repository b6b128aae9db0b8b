"""The time of each layer, from trtexec's `--exportProfile` file or its `--dumpProfile` table."""

import re
from typing import Any

from irdump.decoding.json_fields import optional, required, typed
from irdump.decoding.logs import without_colours
from irdump.errors import ReadError
from irdump.formats.tensorrt import TABLE_TITLE, is_exported_profile, is_profile
from irdump.notation.excerpts import error_at
from irdump.plugin.json_loader import escape_raw_strings, load_records
from irdump.plugin.profiles import Profile, ProfileReader, Timing
from irdump.plugin.source import Source

_REMEDY = "engines of one model differ, so export the layers and the profile from the same one"
_MEANS = "has no medians, as before TensorRT 8.4, so the times are means"

_RAW_NAME = r'(?<="name" : )"(.*?)"(?=, "timeMs")'
_ITERATIONS = re.compile(r"([0-9]{1,18}) iterations.*\n")
_LOG_PREFIX = re.compile(r"\[[^\]]*\] \[I\]")
_NUMBER = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")


def read_times(source: Source) -> Profile:
    runs, times = _exported(source) if is_exported_profile(source) else _table(source)
    timings = [Timing(name, {0: round(milliseconds / 1000, 12)}) for name, milliseconds in times]
    return Profile(timings, _REMEDY, final_format="tensorrt", runs=runs)


def _exported(source: Source) -> tuple[int, list[tuple[str, float]]]:
    """Return the number of runs, and each layer's name and milliseconds."""
    records = load_records(escape_raw_strings(source.text, _RAW_NAME))
    if records.is_cut or not records.items:
        raise error_at(source.text, len(source.text), "the JSON is cut short")
    if records.warning:
        source.warn(records.warning)
    entries = [typed(entry, dict, f"[{row}]") for row, entry in enumerate(records.items)]
    times = [_entry(entry, f"[{row}]", source) for row, entry in enumerate(entries[1:], start=1)]
    return required(entries[0], "count", int, "[0]"), times


def _entry(entry: dict[str, Any], place: str, source: Source) -> tuple[str, float]:
    milliseconds = optional(entry, "medianMs", float, place)
    if milliseconds is None:
        milliseconds = required(entry, "averageMs", float, place)
        source.warn_once("median", _MEANS)
    if not 0 <= milliseconds < 2**63:
        raise ReadError(f"expected a time in milliseconds, not {milliseconds}", place)
    return required(entry, "name", str, place), milliseconds


def _table(source: Source) -> tuple[int, list[tuple[str, float]]]:
    """Return the number of runs, and each layer's name and milliseconds, from a log's table.

    The layer is the last column since TensorRT 8.6, and the first before that.
    """
    text = without_colours(source.text)
    start = text.find(TABLE_TITLE) + len(TABLE_TITLE)
    iterations = _ITERATIONS.match(text, start)
    if not iterations:
        raise error_at(text, start, "expected the number of iterations")
    if (second := text.find(TABLE_TITLE, start)) >= 0:
        raise error_at(text, second, "holds several profiles; save each to a file of its own")
    header, *rows = text[iterations.end() :].split("\n")
    is_name_last, has_median = header.rstrip().endswith("Layer"), "Median" in header
    if not has_median:
        source.warn(_MEANS)
    count, position = 3 + has_median, iterations.end() + len(header) + 1
    times: list[tuple[str, float]] = []
    for row in rows:
        line = _LOG_PREFIX.sub("", row, count=1).strip()
        cells = line.split(None, count) if is_name_last else line.rsplit(None, count)
        name = cells.pop(-1 if is_name_last else 0) if cells else ""
        if len(cells) < count or not all(map(_NUMBER.fullmatch, cells)):
            break
        if name == "Total":
            return int(iterations[1]), times
        times.append((name, float(cells[-2])))
        position += len(row) + 1
    cause = "expected a row of the profile, which ends with its Total; the log may be cut short"
    raise error_at(text, min(position, len(text)), cause)


PROFILEREADER = ProfileReader("trtexec's --exportProfile or --dumpProfile", is_profile, read_times)
