"""Damages files at random, and puts what comes of it through everything that irdump does."""

import gzip
import io
import json
import re
import warnings
import zipfile
from contextlib import suppress

import msgpack
import orjson

import irdump
from irdump.analysis.cost import Costs
from irdump.api.registry import DUMPERS
from irdump.dumpers.html import explorer
from irdump.dumpers.reports import memory as memory_report
from irdump.dumpers.reports import outline as outline_report
from irdump.dumpers.reports import summary as summary_report
from irdump.dumpers.reports.costs import caveats
from irdump.operators import dialect_of

from support import (
    FIXTURES,
    as_bytes,
    assert_round_trips,
    fixture_files,
    fixture_id,
    load_quietly,
    readable_diff,
)

OWN_FORMATS = ("json", "msgpack", "text")

# Between them these use nearly every field of the model.
_WRITTEN = (
    "trainable.json",
    "onnx/attributes.onnx",
    "onnx/control_flow.onnx",
    "onnx/functions.onnx",
    "megengine/two_devices.profile.json",
    "xla/mutation.cpu_after_optimizations.txt",
)
_PACKED = ("fx/control.log", "fx/training.trace.log")
_LAST_RESORT = re.compile("^is nested too deeply")

_NUMBERS = (0, 1, 2, -1, 2**31 - 1, 2**32 - 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1, -(2**63))
_JSON_VALUES = (None, True, 1.5, 1e308, "", "x", "\n", "-1", [], [None], [[]], {}, {"": {}})
_DIGITS = (b"9" * 30, b"9" * 400, b"9" * 5000)  # Too many for 64 bits, a float, and `int`.
_WORDS = (b"", b"?", b"nan", b"1e999", *_DIGITS, "\u0663\u00b2".encode(), b"\\", b'"')
_LENGTHS = (b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0" * 4, b"\xff" * 8 + b"\x7f", b"\xff" * 9 + b"\1")


def originals():
    """Each fixture, and some as irdump writes them: by name, a function that gives the bytes."""
    paths = {fixture_id(path): path for path in fixture_files()}
    files = {name: path.read_bytes for name, path in paths.items()}
    files |= {
        name: lambda name=name: gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())
        for name in _PACKED
    }
    return files | {
        f"{name}.{format}": lambda path=paths[name], format=format: as_bytes(
            load_quietly(path, digests=True), format, notes=True
        )
        for name in _WRITTEN
        for format in OWN_FORMATS
    }


def damaged(data, random):
    """The data after one to three mishaps of one kind."""
    kinds = [_cut, _flip, _flip, _huge_length, _move_range]
    if data.startswith(b"PK"):
        kinds += [_inside_zip] * 15
    elif b"\x81" <= data[:1] <= b"\x8f":
        kinds += [_inside_msgpack] * 5
    elif b"\0" not in data:
        kinds += [_move_line, _move_line, _change_word, _change_word, _change_number] * 2
        if re.match(rb'\{\s*"', data):
            kinds += [_inside_json] * 20
    else:
        kinds += [_nudge] * 5
    kind = random.choice(kinds)
    for _ in range(random.choice((1, 1, 2, 3))):
        data = data and kind(data, random)
    return data


def _cut(data, random):
    return data[: random.randrange(len(data))]


def _overwrite(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def _flip(data, random):
    at = random.randrange(len(data))
    return _overwrite(data, at, bytes([data[at] ^ 1 << random.randrange(8)]))


def _nudge(data, random):
    """Small numbers are indices, tags and offsets, and a near one is often still valid."""
    at = random.choice([at for at, byte in enumerate(data[:20_000]) if 0 < byte < 48] or [0])
    return _overwrite(data, at, bytes([(data[at] + random.choice((-4, -1, 1, 2, 4))) % 256]))


def _huge_length(data, random):
    at = random.randrange(len(data))
    return _overwrite(data, at - at % random.choice((1, 4)), random.choice(_LENGTHS))


def _moved(items, random, longest):
    """Bytes or a list, with a run of it deleted, doubled, or swapped with another."""
    length = random.randint(1, longest)
    first, second = sorted(random.randrange(len(items)) for _ in range(2))
    if second - first >= length and random.random() < 1 / 3:
        one, other = items[first : first + length], items[second : second + length]
        return _overwrite(_overwrite(items, second, one), first, other)
    at = random.choice((first, second))
    return items[:at] + items[at : at + length] * random.choice((0, 2)) + items[at + length :]


def _move_range(data, random):
    return _moved(data, random, 64)


def _move_line(data, random):
    return b"".join(_moved(data.splitlines(keepends=True), random, random.choice((1, 1, 12))))


def _replace_match(pattern, data, random, others):
    matches = list(re.finditer(pattern, data))
    if not matches:
        return data
    start, end = random.choice(matches).span()
    new = random.choice((random.choice(matches)[0], random.choice(others)))
    return data[:start] + new + data[end:]


def _change_word(data, random):
    return _replace_match(rb"[\w.]+|\S", data, random, _WORDS)


def _change_number(data, random):
    numbers = [b"%d" % number for number in _NUMBERS]
    return _replace_match(rb"\d+", data, random, [*numbers, *_WORDS])


def _change_value(document, random):
    """Remove one value, double it, or put another in its place."""
    places, containers = [], [document]
    for container in containers:
        for key in container if isinstance(container, dict) else range(len(container)):
            places.append((container, key))
            if isinstance(container[key], dict | list):
                containers.append(container[key])
    if not places:
        return document
    container, key = random.choice(places)
    old = container[key]
    alike = [holder[at] for holder, at in places if type(holder[at]) is type(old)]
    action = random.randrange(6)
    if action == 0:
        del container[key]
    elif action == 1 and isinstance(container, list):
        container.insert(key, old)
    elif action <= 3 and not isinstance(old, dict | list):
        container[key] = random.choice(random.choice((alike, _NUMBERS)))
    else:
        container[key] = random.choice(_JSON_VALUES + _NUMBERS[:4])
    return document


def _inside_json(data, random):
    return json.dumps(_change_value(json.loads(data, strict=False), random)).encode()


def _inside_msgpack(data, random):
    return msgpack.packb(_change_value(msgpack.unpackb(data), random))


def _inside_zip(data, random):
    """The checksums are right, so the damage gets past them."""
    members = unzipped(data)
    weights = [len(members[name]) if name.endswith(".json") else 100 for name in members]
    [name] = random.choices(list(members), weights)
    if random.random() < 0.05:
        del members[name]
    else:
        # An earlier mishap may have left a member that does not parse.
        with suppress(ValueError, zipfile.BadZipFile):
            members[name] = damaged(members[name], random)
    return zipped(members, random.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)))


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def attempt(source, **options):
    """The module, or None if the input is refused for a cause that the adapter foresaw."""
    try:
        return load_quietly(source, **options)
    except irdump.IrdumpError as error:
        if isinstance(error, irdump.InternalError):
            raise
        if _LAST_RESORT.search(getattr(error, "cause", "")):
            raise
        str(error).encode()
        return None


def exercise(source, **options):
    """Whether the bytes or the file could be read. Anything but output or a clear error raises."""
    module = attempt(source, **options)
    module = attempt(source, digests=True, **options) or module
    if module is None:
        return False
    assert_round_trips(module)
    exercise_module(module)
    return True


def exercise_module(module):
    """Run every analysis, report and emitter."""
    with warnings.catch_warnings(action="ignore", category=irdump.IrdumpWarning):
        for format in DUMPERS.keys() - {"svg", "html", *OWN_FORMATS}:
            as_bytes(module, format)
        orjson.dumps(explorer.facts(module, "", irdump.check(module), seconds=0))
        notes = list(caveats(Costs(module), "--infer-shapes"))
        summary, outline = irdump.summarize(module), irdump.outline(module)
        assert (outline.operations, outline.macs) == (summary.operations, summary.macs)
        list(summary_report.details(summary, module, notes))
        list(outline_report.details(outline, notes, False))
        list(memory_report.details(irdump.memory(module), module, False, None))
        # Damage to a weight shows only once it is read.
        with suppress(irdump.ReadError):
            irdump.canonical(module)
            assert readable_diff(module, module).equal
        irdump.fold_constants(module)
        with suppress(irdump.UsageError):
            if dialect_of(module).is_exact and module.graphs:
                irdump.diff(module, module, by="meaning").text(each=True)
            irdump.flatten(module)


def bend(module, random):
    """Change a few attributes, types and edges in place, as no adapter would."""
    for _ in range(random.randint(1, 6)):
        graph = random.choice(module.graphs)
        if not (graph.operations and graph.operands):
            continue
        with_attrs = [operation for operation in graph.operations if operation.attrs]
        operation = random.choice(random.choice((with_attrs, graph.operations)) or graph.operations)
        ends = random.choice((operation.inputs, operation.outputs))
        operand = graph.operand(random.choice(ends or [None])) or random.choice(graph.operands)
        junk = random.choice((*_JSON_VALUES, *_NUMBERS[:7], [0], [-9, 9], ["x"], [[1, 2]], b"x"))
        match random.randrange(7):
            case 0 | 1 if operation.attrs:
                operation.attrs = {**operation.attrs, random.choice(list(operation.attrs)): junk}
            case 2:
                operand.shape = random.choice((None, (), (0,), (-3, 2), ("n", None), (2,) * 6))
            case 3:
                operand.dtype = random.choice((None, "string", "i4", "tuple<f32[2]>", "tuple<"))
            case 4:
                operand.value = junk
            case 5:
                del ends[random.randrange(len(ends) + 1) :]
            case _:
                ends.insert(0, random.choice((None, -5, random.choice(graph.operands).id)))
        graph.forget()
