import shutil
import subprocess
import sys

import pytest

import irdump

from support import FIXTURES, load_quietly

pytest_plugins = ["pytester"]

GRAPH = """graph "main" (%0) -> (%3) {
  input %0 "x"
  parameter %1: f32[100] "w" digest "aa"
  %2 "t" = Dense(%0, %1)
  %3 = Softmax(%2) {axis=1}
}"""


@pytest.fixture
def check(pytester):
    """Runs a user's golden test of a graph, and gives the result."""

    def run(graph, *options, arguments=""):
        pytester.makefile(".ir", model=graph)
        pytester.makepyfile(
            test_user=f"def test_model(ir_regression): ir_regression.check('model.ir', {arguments})"
        )
        return pytester.runpytest_inprocess(*options)

    return run


def test_golden_survives_renaming_but_not_a_change(check, pytester):
    check(GRAPH).assert_outcomes(failed=1)
    assert "%w~Dense = Dense(%x, %w)" in (pytester.path / "test_user/test_model.txt").read_text()
    check(GRAPH.replace('"t"', '"other"')).assert_outcomes(passed=1)
    changed = GRAPH.replace("axis=1", "axis=2")
    check(changed).stdout.fnmatch_lines(["*1 x Softmax attrs.axis: 1 -> 2"])
    check(changed, "--force-regen").assert_outcomes(failed=1)
    check(changed).assert_outcomes(passed=1)
    check(GRAPH, "--regen-all").assert_outcomes(passed=1)
    check(changed).assert_outcomes(failed=1)


def test_changed_weight_fails_and_the_message_names_the_way_out(check):
    check(GRAPH, "--regen-all")
    drawn = GRAPH.replace("aa", "bb")
    check(drawn).stdout.fnmatch_lines(["*digest: aa -> bb", '*pass ignore=[[]"weights"].'])
    check(drawn, arguments="ignore=['weights']").assert_outcomes(passed=1)


def test_golden_without_weights_warns_even_where_warnings_are_errors(check):
    check(GRAPH, "--regen-all", arguments="ignore='weights'")
    result = check(GRAPH.replace("aa", "bb"), "-W", "error::irdump.IrdumpWarning")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*lacks the digests of the weights, so they are not compared*"])


def test_goldens_of_the_second_release_pass_on_a_module_without_digests(ir_regression, tmp_path):
    golden = shutil.copy(FIXTURES / "weights/storage_default.golden.txt", tmp_path)
    module = irdump.load(FIXTURES / "onnx/storage.onnx")
    for ignore in (None, []):
        with pytest.warns(irdump.IrdumpWarning, match="not compared"):
            ir_regression.check(module, ignore=ignore, fullpath=golden)
    golden = shutil.copy(FIXTURES / "weights/floats_folded.golden.txt", tmp_path)
    module = irdump.fold_constants(irdump.load(FIXTURES / "weights/floats.hlo", digests=True))
    ir_regression.check(module, ignore=[], fullpath=golden)


@pytest.mark.filterwarnings("ignore:.*passed over")
@pytest.mark.parametrize("is_missing_at_first", [False, True])
def test_missing_weight_file_fails(ir_regression, tmp_path, is_missing_at_first):
    whole = irdump.load(FIXTURES / "onnx/storage.onnx")
    partial = load_quietly(shutil.copy(FIXTURES / "onnx/storage.onnx", tmp_path))
    golden = tmp_path / "golden.txt"
    with pytest.raises(pytest.fail.Exception):
        ir_regression.check(partial if is_missing_at_first else whole, fullpath=golden)
    with pytest.raises(AssertionError, match=r'"storage\.bin" is missing'):
        ir_regression.check(partial, fullpath=golden)


def test_weights_that_are_asked_for_must_be_in_the_golden(check):
    check(GRAPH, "--regen-all", arguments="ignore='weights'")
    check(GRAPH, arguments="ignore=[]").stdout.fnmatch_lines(["*lacks the digests*"])
    check(GRAPH, "--regen-all", arguments="ignore=[]")
    check(GRAPH.replace("aa", "bb"), arguments="ignore=[]").stdout.fnmatch_lines(
        ["*digest: aa -> bb"]
    )


def test_small_weights_count_on_request(check):
    graph = GRAPH.replace('f32[100] "w" digest "aa"', 'f32[2] "w" = [1.0, 2.0]')
    check(graph, "--regen-all", arguments="ignore='weights'")
    check(graph, arguments="ignore=[]").stdout.fnmatch_lines(["*lacks the digests*"])


def folded():
    return irdump.fold_constants(irdump.load(FIXTURES / "compare/fold_a.onnx", digests=True))


def test_folded_weights_count_on_request(ir_regression, tmp_path):
    irdump.dump(irdump.canonical(folded(), ignore="weights"), golden := tmp_path / "golden.txt")
    ir_regression.check(folded(), ignore="weights", fullpath=golden)
    with pytest.raises(AssertionError, match="lacks the digests"):
        ir_regression.check(folded(), ignore=[], fullpath=golden)


def test_folded_golden_of_the_second_release_passes(ir_regression, tmp_path):
    golden = shutil.copy(FIXTURES / "compare/fold_a.release2.txt", tmp_path)
    ir_regression.check(folded(), ignore=[], fullpath=golden)


def test_takes_a_module(ir_regression, tmp_path):
    module = irdump.loads(GRAPH)
    irdump.dump(irdump.canonical(module), tmp_path / "golden.txt")
    ir_regression.check(module, fullpath=tmp_path / "golden.txt")


def test_without_pytest_regressions_only_the_fixture_fails(check):
    result = check(GRAPH, "-p", "no:regressions")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*needs the package pytest-regressions*"])


def test_plugin_imports_nothing_else():
    program = "import sys, irdump.testing.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name for name in loaded if name.startswith(("irdump", "pytest_regressions"))}
    assert ours == {"irdump", "irdump.testing", "irdump.testing.pytest_plugin"}
