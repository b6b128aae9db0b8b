"""The two promises of docs/compatibility.md."""

import inspect
import json
import pkgutil
import re
import runpy
from copy import deepcopy
from dataclasses import is_dataclass
from importlib import import_module

import click
import pytest

import irdump
from irdump import Arena, Graph, Module, Operand, Operation, Placement, Ref
from irdump.analysis import checks
from irdump.api.registry import adapters, emitters
from irdump.cli.main import main
from irdump.model import VERSION, RunGroup, UnplacedTime
from irdump.model.fields import later_fields
from irdump.structure.fields import IGNORABLE
from irdump.testing.golden import IrRegression

from support import FIXTURES, ROOT, run

VALUES = {
    "floats": [2.0, -0.0, 1e-45, 9.999999747378752e-06, float("nan"), float("-inf")],
    "integers": [-(2**63), 2**64 - 1, 2**70],
    "others": [None, True, "RELU", "inf", '权重 "a"\n', b"\x00\xff", Ref(1), Ref("alpha")],
    "two words": {"$float": {}},
}
VERSION_1 = Module(
    "example",
    "compiler 1.0",
    {"opsets": {"ai.onnx": 17}},
    [
        Graph(
            "main", "trainable", [0, None], [3],
            [
                Operand(0, "x", "f32", ("batch", None, 8, "2*n", "a b"), "input", "NCHW", None, "cpu"),
                Operand(1, "w", "i8", (16, 8), "parameter", quantization={"scale": [0.5, 0.25]}, size=128, digest="0123456789abcdef", external={"location": "w.bin"}, notes={"address": 4096}),
                Operand(2, "", "i64", (), "constant", value=7),
                Operand(3, "y", "tuple<f32[2],i32[]>", placements=[Placement("cpu", 64, 8, None, [0, 1], 0, 2), Placement("cpu", 0, 8, "gradient", 1)]),
                Operand(4, "y", None, (16, 8), "temporary", gradient_of=1, view_of=0, updates=1),
                Operand(5),
            ],
            [
                Operation(0, "com.example.Op", "y", [0, None, 99], [3, None], VALUES, {"then": "branch"}, [1], "npu", 2, "forward", 0, 0, 0.25, 100, {"trace": "a.py:1"}),
                Operation(7, "?", "n", [2], [4], stream="copy"),
                Operation(8, "My Op(x)", step=5),
            ],
            {"loss_output": 0}, True, {"seen": True},
        ),
        Graph(
            "branch", "plain", [], [0],
            [Operand(0, role="capture", outer=1), Operand(1, role="state"), Operand(2, role="workspace")],
            [Operation(0, "Add", None, [0, 1], [1, 2])],
            single_assignment=False,
        ),
    ],
    [Arena("cpu", 80), Arena("open")],
    {"options": "-O2"},
)  # fmt: skip


@pytest.mark.parametrize("name", ["module.json", "module.msgpack", "module.txt", "names.txt"])
def test_files_of_version_1_open_whole(name):
    assert irdump.load(FIXTURES / "version1" / name) == VERSION_1


def version_2():
    module = deepcopy(VERSION_1)
    for graph in module.graphs:
        graph.operands[1].storage = "w"
    module.main.operands[2].storage = "a b"
    operation = module.main.operations[0]
    operation.scope, operation.location = ("encoder", "layer.0", "a/b c"), "/src/net.py:12"
    operation.stack = ("train.py:3", "/src/net.py:12")
    return module


@pytest.mark.parametrize("name", ["module.json", "module.msgpack", "module.txt"])
def test_files_of_version_2_open_whole(name):
    assert irdump.load(FIXTURES / "version2" / name) == version_2()


def version_3():
    module = version_2()
    module.dialect, module.guessed_size, module.profiled_dimensions = "onnx", 0, {"a b": 2}
    module.unplaced = [UnplacedTime(0.5, "MemcpyToHost", "copy 1", "gpu"), UnplacedTime(1.0)]
    module.run_groups = [RunGroup("a b=2", 1, 0.5, True), RunGroup("a b=1", 5, 0.25)]
    branch = module.graphs[1]
    branch.faults, branch.incidental = {"unimported_domains": ["com.example"]}, ("name",)
    x, weight, *_, gradient, _ = module.main.operands
    x.strides, x.incidental, x.printed_name = ("8*n", None, 1), ("name", "position"), "arg0"
    weight.faults = {"weight_file": "is missing", "stored_bytes": 0}
    gradient.inferred_shape, weight.made_from = (), "fc.weight"
    gradient.range, gradient.not_finite = [-1.5, 2.0], {"nan": 3}
    operation = module.main.operations[1]
    operation.version, operation.node_index, operation.faults = 2, 0, {"duplicate_name": True}
    operation.notes, operation.runs = {"node_index": 9}, {"then": 0, "body": "2*n"}
    return module


@pytest.mark.parametrize("name", ["module.json", "module.msgpack", "module.txt"])
def test_files_of_version_3_open_whole(name):
    assert irdump.load(FIXTURES / "version3" / name) == version_3()


@pytest.mark.parametrize("kind", [Module, Graph, Operand, Operation, Arena, Placement])
def test_newest_frozen_files_hold_every_later_field(kind):
    document = (FIXTURES / f"version{VERSION}/module.json").read_text(encoding="utf-8")
    assert [name for name in later_fields(kind) if f'"{name}":' not in document] == []


def test_file_states_the_lowest_version_that_holds_its_content():
    def versions(module):
        texts = [irdump.dumps(module), irdump.dumps(module, notes=True)]
        return [int(text.split()[1]) for text in texts] + [
            json.loads(irdump.dumps(module, "json"))["irdump"]
        ]

    assert versions(VERSION_1) == [1, 1, 1]
    module = version_2()
    assert versions(module) == [2, 2, 2]
    for graph in module.graphs:
        graph.operands[1].storage = None
    assert versions(module) == [2, 2, 2]
    module.main.operands[2].storage = None
    assert versions(module) == [1, 2, 2]
    assert irdump.dumps(module) == irdump.dumps(VERSION_1)
    module.main.operands[0].printed_name = "arg0"
    assert versions(module) == [1, 3, 3]
    assert versions(version_3()) == [3, 3, 3]


def test_json_schema_is_current():
    generate = runpy.run_path(str(ROOT / "scripts/generate_json_schema.py"))
    assert json.loads(generate["TARGET"].read_text()) == generate["schema"]()


def test_canonical_text_of_version_1_is_still_the_same_graph():
    result = irdump.diff(irdump.load(FIXTURES / "version1/canonical.txt"), VERSION_1)
    assert result.equal, result.text()


def test_brief_text_of_version_1_opens():
    def wiring(module):
        return [
            (g.name, o.id, o.type, o.inputs, o.outputs) for g in module.graphs for o in g.operations
        ]

    assert wiring(irdump.load(FIXTURES / "version1/module.brief")) == wiring(VERSION_1)


def words(text):
    return re.findall(r"[\w-]+", text)


def code_in(markdown):
    return "\n".join(re.findall(r"(?s)```.*?```|`[^`]+`", markdown))


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(code_in(page.read_text(encoding="utf-8")) for page in PAGES)
SHOWN = {*words(MANUAL), *irdump.__all__}
RECORDED = set((ROOT / "tests/interface.txt").read_text(encoding="utf-8").splitlines())


def parameters(name, function, has_order=True):
    listed = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for at, parameter in enumerate(listed):
        place = f"#{at} " if has_order and parameter.kind == parameter.POSITIONAL_OR_KEYWORD else ""
        stars = "**" * (parameter.kind == parameter.VAR_KEYWORD)
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({place}{stars}{parameter.name}{default})"


def members(name, thing, fields=()):
    """The methods with their parameters, and the attributes other than those fields."""
    for member in set(dir(thing)) - {*fields, *dir(Exception), *dir(tuple), *dir(dict)}:
        if not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(method := inspect.getattr_static(thing, member)):
                yield from parameters(f"{name}.{member}", method)


def library():
    # These set their attributes in `__init__`.
    instances = {
        "GraphBuilder": irdump.GraphBuilder(Graph()),
        "ReadError": irdump.ReadError(""),
        "Source": irdump.Source(b""),
    }
    for name in irdump.__all__:
        thing = getattr(irdump, name)
        yield name
        if inspect.isfunction(thing):
            yield from parameters(name, thing)
        elif is_dataclass(thing) or issubclass(thing, tuple):
            is_given_by_position = re.search(rf"\b{name}\(\s*[\w\"][^=,)]*[,)]", MANUAL)
            yield from parameters(name, thing, has_order=bool(is_given_by_position))
            yield from members(name, thing, inspect.signature(thing).parameters)
        elif thing is irdump.Dialect:
            # The manual shows none of its methods, though it has their names for other things.
            yield from members(name, thing, set(dir(thing)) - {"description", "table"})
        else:
            yield from members(name, instances.get(name, thing))
    yield from parameters("ir_regression.check", IrRegression.check)


def rule_names():
    """The rules of every file in `checks`, so that a new file cannot be left out."""
    for module in pkgutil.iter_modules(checks.__path__, f"{checks.__name__}."):
        yield from getattr(import_module(module.name), "RULES", ())


def command_line():
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"irdump {name}"
        for option in main.get_command(context, name).params:
            if isinstance(option, click.Option) and not option.hidden:
                yield from (f"irdump {name} {flag}" for flag in option.opts)
    for name in adapters.built_in:
        yield f"--from {name}"
        yield from (f"--from {name} option {option}" for option in adapters[name].options)
        yield from (f"--from {name} rule {rule}" for rule in adapters[name].rules)
    yield from (f"--format {name}" for name in emitters.built_in)
    yield from (f"--ignore {name}" for name in IGNORABLE)
    yield from (f"rule {name}" for name in rule_names())


def report_keys():
    """The keys of real reports. Maps from a name to a count are not followed."""
    lowered, sequence = FIXTURES / "lowered.json", FIXTURES / "sequence.json"
    runs = [
        ("check", FIXTURES / "onnx/seven_faults.onnx", lowered),
        ("diff", FIXTURES / "onert/cnn.log", lowered),
        ("summary", lowered),
        ("summary", sequence),
        ("summary", "missing", lowered),
        ("memory", lowered),
        ("outline", lowered),
        ("summary", FIXTURES / "onnx/encoder.onnx", "--dim", "batch=1"),
    ]
    pending = [
        (f"{words[0]} json ", json.loads(run(*words, "-f", "json").stdout)) for words in runs
    ]
    for path, record in pending:
        for key, value in record.items():
            yield path + key
            inner = [value] if key in ("a", "b") else value if isinstance(value, list) else []
            pending += [(f"{path}{key}.", member) for member in inner if isinstance(member, dict)]


@pytest.fixture(scope="module")
def interface():
    """A line for each name that works today, shown in the manual or not."""
    return {*library(), *command_line(), *report_keys()}


def names_in(line):
    """The names in a line of the interface: `Source`, `sibling` and `name`, but no default."""
    return words(re.sub(r"#\d+|=.*", "", line))


def is_shown(line):
    """Whether the manual has each name in code. An argument given by position needs no name."""
    names = names_in(line)[:-1] if "#" in line else names_in(line)
    if line.startswith("--from") and "option" in names:
        return not SHOWN.isdisjoint([names[-1], f"--{names[-1].replace('_', '-')}"])
    if method := re.match(r"([A-Z]\w*)\.(\w+)", line):
        # `graph.forget()` is no promise of `module.forget()`.
        owner, member = method.groups()
        if not re.search(rf"(?i)(?:{owner}\.|(?<![\w.])){member}\b", MANUAL):
            return False
    return SHOWN.issuperset(names)


def test_what_the_manual_shows_is_recorded(interface):
    missing = sorted(filter(is_shown, interface - RECORDED))
    assert not missing, "add these to tests/interface.txt:\n" + "\n".join(missing)


def test_what_is_recorded_works_or_has_an_upgrade_step(interface):
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    newest = changelog.split("\n## ")[1]
    steps = newest.partition("### Upgrading")[2].partition("\n#")[0]
    # The first column has what breaks. The second has its replacement, which is no excuse.
    named = words(code_in("".join(re.findall(r"(?m)^\|[^|]*", steps))))
    broken = sorted(line for line in RECORDED - interface if names_in(line)[-1] not in named)
    assert not broken, "keep these, or name them in CHANGELOG.md:\n" + "\n".join(broken)


def test_manual_shows_every_rule():
    rules = {*rule_names(), *(rule for name in adapters.built_in for rule in adapters[name].rules)}
    assert rules - SHOWN == set()
