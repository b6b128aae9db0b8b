"""What irdump gives an adapter, and what it makes of one."""

import pytest

import irdump
from irdump import Adapter, Graph, Module, Option
from irdump.api.reading import open_source
from irdump.api.registry import adapters

from support import FIXTURES, ROOT, run


@pytest.fixture
def install(monkeypatch):
    """Puts an adapter where a plugin's entry point would."""

    class Entry:
        def __init__(self, adapter):
            self.load = lambda: adapter

    def install(**plugins):
        entries = {name: Entry(adapter) for name, adapter in plugins.items()}
        monkeypatch.setitem(vars(adapters), "plugins", entries)

    return install


def is_toy(source):
    return source.head.startswith(b"TOY")


def test_declared_option_becomes_a_flag_of_its_type(install):
    def read(source, toy_width=0, toy_fast=False):
        return Module(attrs={"width": toy_width, "fast": toy_fast}, graphs=[Graph()])

    install(toy=Adapter("a toy", is_toy, read, {"toy_width": Option(int), "toy_fast": bool}))
    listing = run("-", "--toy-width", "3", "--toy-fast", input="TOY").stdout
    assert "attr fast=true\nattr width=3\n" in listing
    assert "it is for toy" in run(FIXTURES / "lowered.json", "--toy-fast").stderr


def test_help_lists_the_flags_of_built_in_adapters():
    assert "onert: Before or after lowering." in run("summary", "--help").stdout


@pytest.mark.parametrize("error", [TypeError("x"), KeyError("x"), IndexError("x")])
def test_unforeseen_exception_is_a_bug_and_not_damage(error, install):
    def read(source):
        raise error

    install(toy=Adapter("a toy", is_toy, read))
    with pytest.raises(irdump.InternalError) as caught:
        irdump.loads("TOY")
    assert caught.value.__cause__ is error
    result = run("-", input="TOY")
    assert (result.exit_code, "a bug in irdump" in result.stderr) == (2, True)
    assert "Traceback" not in result.stderr
    assert "Traceback" in run("-", "--debug", input="TOY").stderr


def test_wrong_file_is_explained_only_when_no_plugin_takes_it(install):
    binary_model = b"MGBC" + bytes(100)
    with pytest.raises(irdump.ReadError, match="MegEngine binary model"):
        irdump.loads(binary_model)
    install(mge=Adapter("", lambda source: True, lambda source: Module("mge", graphs=[Graph()])))
    assert irdump.loads(binary_model).format == "mge"


def test_sibling_never_leaves_the_folder(tmp_path):
    (tmp_path / "model/inner").mkdir(parents=True)
    for name in ("secret", "model/main", "model/inner/side"):
        (tmp_path / name).write_text(name)
    (tmp_path / "model/link").symlink_to(tmp_path / "secret")
    for source in map(open_source, (tmp_path / "model/main", tmp_path / "model")):
        assert source.sibling("inner/side").text == "model/inner/side"
        for name in ("../secret", "link", str(tmp_path / "secret"), "inner", "absent", "a\0"):
            with pytest.raises(irdump.MissingFileError):
                source.sibling(name)


def test_each_entry_of_formats_is_an_adapter_by_its_name():
    entries = {path.stem for path in (ROOT / "formats").glob("[!_]*")}
    assert entries - {"native", "frameworks"} == adapters.built_in.keys() - {"circle"}
