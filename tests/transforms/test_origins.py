import pytest

import irdump
from irdump.transforms.origins import matching_scopes

from layered_graphs import network, stripped


def scopes(**selection):
    return {"/".join(op.scope) for op in irdump.select(network(12), **selection).main.operations}


@pytest.mark.parametrize("pattern", ["layers.1", "layers/1", "*layers.1", "/layers.1/", "l*s.1"])
def test_scope_takes_all_that_is_inside_it_and_no_longer_number(pattern):
    assert scopes(scope=pattern) == {"layers.1", "layers.1/up", "layers.1/down"}


def test_scope_is_also_tried_below_the_root_and_combines():
    assert len(scopes(scope="up")) == 12
    assert scopes(scope=["layers.2", "embed"], op="MatMul") == {
        "embed",
        "layers.2/up",
        "layers.2/down",
    }


def test_scope_that_matches_nothing_gets_the_nearest():
    with pytest.raises(irdump.UsageError, match=r'nearest are "layers.3/down"'):
        scopes(scope="*layers.3.dwon")
    with pytest.raises(irdump.UsageError, match="no operation a scope"):
        irdump.select(stripped(network(1)), scope="a")


@pytest.mark.parametrize(
    "source", ["net.py:10", "src/net.py:10", "/elsewhere/src/net.py:10", "n*.py:10"]
)
def test_source_takes_the_end_of_a_path(source):
    assert {scope.rpartition("/")[2] for scope in scopes(source=source)} == {"up"}


def test_source_takes_any_frame_of_the_stack():
    module = network()
    module.main.operations[1].stack = ("train.py:7", "/src/net.py:1")
    assert [op.id for op in irdump.select(module, source="train.py").main.operations] == [1]
    with pytest.raises(irdump.UsageError, match="nearest lines are 7"):
        irdump.select(module, source="train.py:8")
    with pytest.raises(irdump.UsageError, match=r'did you mean "net\.py"'):
        irdump.select(module, source="et.py")


def test_scope_takes_a_range_as_reports_write_it():
    assert scopes(scope="layers.{1..2,10}/up") == {"layers.1/up", "layers.2/up", "layers.10/up"}


def selected(pattern, *paths):
    operations = [irdump.Operation(0, "A", scope=tuple(path.split("/"))) for path in paths]
    return sorted(
        "/".join(scope) for scope in matching_scopes([pattern], [op.scope for op in operations])
    )


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.{0..1}/b.{2,10}", ["a.0/b.10", "a.1/b.2"]),
        ("*.{2..3}", ["a.1/b.2", "a.3/b.7"]),
        ("b.{7,7..7}", ["a.3/b.7"]),
        ("c{09..10}", ["c09", "c10"]),
        ("{query,key}", ["d/key", "d/query"]),
        ("{c{09..10},d/key}", ["c09", "c10", "d/key"]),
        ("e{0,1}", ["e{0,1}"]),
    ],
)
def test_scope_takes_every_list_that_an_outline_prints(pattern, expected):
    paths = "a.0/b.10 a.1/b.2 a.3/b.7 a.10/b.20 c09 c10 d/query d/key d/value e{0,1} e0 e1"
    assert selected(pattern, *paths.split()) == expected


def test_range_is_never_spelled_out():
    heads = [f"heads.{number}" for number in range(5001)]
    assert selected("heads.{0..4999}", *heads) == sorted(heads[:5000])
    with pytest.raises(irdump.UsageError, match=r'no scope matches "heads\.3"'):
        selected(f"heads.{{0..{10**17}}}", *heads[:3])
    with pytest.raises(irdump.UsageError, match='no scope matches "kye"'):
        selected("{query,kye}", "query", "key")
