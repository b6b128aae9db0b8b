import json
import shutil

import pytest

from support import FIXTURES, run

LOWERED = FIXTURES / "lowered.json"
FAULTS = FIXTURES / "onnx/seven_faults.onnx"
CNN, CNN_RUY = FIXTURES / "onert/cnn.log", FIXTURES / "onert/cnn_ruy.log"
UNUSED = '{"inputs": [0, 1], "outputs": [0], "operations": []}'


def report(*arguments, status=0):
    result = run(*arguments, "--format", "json")
    assert result.exit_code == status, result.stderr
    return json.loads(result.stdout)


def test_check_gives_each_finding_with_its_line():
    first = report("check", FAULTS, status=1)["findings"][0]
    assert (first["rule"], first["severity"], first["operation"]) == (
        "read_before_write",
        "error",
        0,
    )
    text = run("check", FAULTS).stdout
    assert f"{first['message']}\n    {first['line']}\n" in text
    assert text.endswith("7 errors, 0 warnings\n")


@pytest.mark.parametrize(
    ("options", "status"), [([], 0), (["--strict"], 1), (["--strict", "--skip", "unused_input"], 0)]
)
def test_warnings_fail_only_when_strict(options, status):
    assert run("check", "-", *options, input=UNUSED).exit_code == status


def test_check_of_several_files_names_each_and_an_unreadable_one_wins():
    findings = report("check", LOWERED, "missing", FAULTS, status=2)["findings"]
    assert {finding["file"] for finding in findings} == {str(FAULTS)}


def test_diff_across_formats_and_stages():
    assert report("diff", CNN_RUY, LOWERED) == {
        "equal": True,
        "weights_not_compared": 9,
        "changes": [],
    }
    stages = report("diff", CNN, CNN, "--stage-a", "before", "--stage-b", "after", status=1)
    assert (stages["changes"][0]["field"], stages["changes"][0]["count"]) == ("backend", 10)
    assert report("diff", CNN, CNN_RUY, "--ignore", "backend,placement")["equal"]


def test_diff_gives_one_example_or_each():
    first = report("diff", CNN, CNN_RUY, status=1)["changes"][0]
    assert [found["b"]["operations"] for found in first["occurrences"]] == [[0], [1], [4]]
    assert "@4_Conv2D" not in run("diff", CNN, CNN_RUY).stdout
    assert "@4_Conv2D" in run("diff", CNN, CNN_RUY, "--each").stdout


def test_diff_reads_the_weights(tmp_path):
    model = FIXTURES / "onnx/encoder.onnx"
    run(model, "--canonical", "-o", tmp_path / "golden.txt")
    assert report("diff", model, tmp_path / "golden.txt") == {
        "equal": True,
        "weights_not_compared": 0,
        "changes": [],
    }


def test_summary_of_a_folder_has_a_row_for_each_graph_file(tmp_path):
    shutil.copy(LOWERED, tmp_path)
    (tmp_path / "notes.md").write_text("nothing here")
    assert [row["operations"] for row in report("summary", tmp_path)["files"]] == [10]
    (tmp_path / "cut.json").write_bytes(LOWERED.read_bytes()[:500])
    whole, cut = report("summary", tmp_path, status=2)["files"]
    assert whole["backends"] == {"cpu": 7, "ruy": 3} and "cut short" in cut["error"]
    assert "cpu 7, ruy 3" in run("summary", tmp_path).stdout


def test_summary_of_a_dump_folder_passes_over_its_side_files(tmp_path):
    for path in (FIXTURES / "xla").glob("mutation.*"):
        shutil.copy(path, tmp_path)
    assert [row["format"] for row in report("summary", tmp_path)["files"]] == ["xla", "mlir"]


def test_memory_names_the_sizes_that_it_takes():
    model = FIXTURES / "onnx/encoder.onnx"
    text = run("memory", model).stdout
    assert "It is for batch=1" in text and "--dim" in text and "estimate" in text
    one, two = (report("memory", model, "--dim", f"batch={n}")["graphs"][0] for n in (1, 2))
    assert (one["unsized"], two["peak_bytes"]) == (0, 2 * one["peak_bytes"])


@pytest.mark.parametrize("command", ["dump", "check", "summary", "memory"])
def test_names_stay_text_on_the_terminal(command):
    name = "\x1b]0;title\x07[bold]x[/bold]"
    operation = {"type": name, "name": name, "backend": name, "inputs": [0], "outputs": [1]}
    operands = [{"id": 0, "name": name, "size": 4}, {"id": 1, "name": name, "size": 4}]
    document = {"name": name, "operands": operands, "operations": [operation]}
    shown = run(command, "-", input=json.dumps(document)).stdout
    assert "\\u001b]0;title\\u0007[bold]x[/bold]" in shown
    assert shown.replace("\n", "").isprintable()


def test_formats_lists_readers_and_writers():
    first_words = {line.split()[0] for line in run("formats").stdout.splitlines() if line}
    assert {"onert", "onnx", "xla", "tree", "svg"} <= first_words


def test_open_sizes_are_named_with_the_flags_that_bind_them():
    encoder = FIXTURES / "onnx/encoder.onnx"
    assert "At batch=1, as in the tables below" in run("summary", encoder).stdout
    refused = run("summary", encoder, "--dim", "sequence=8")
    assert refused.exit_code == 2 and "give --dim batch=N" in refused.stderr


def test_each_of_several_files_gets_the_options_that_fit_it():
    encoder = FIXTURES / "onnx/encoder.onnx"
    result = run("summary", encoder, CNN, "--stage", "before", "--dim", "batch=1", "-f", "json")
    assert result.exit_code == 0 and result.stderr.count("passed over") == 2
    first, second = json.loads(result.stdout)["files"]
    assert first["macs"] == 44_800
    assert second["types"] == report("summary", CNN, "--stage", "before")["types"]
    assert run("check", encoder, "--stage", "before").exit_code == 2


def test_report_says_when_it_has_no_form_for_the_extension(tmp_path):
    result = run("outline", LOWERED, "-o", tmp_path / "outline.html")
    assert "has no html form" in result.stderr
    assert (tmp_path / "outline.html").read_text() == run("outline", LOWERED).stdout


def test_outline_tells_the_time_that_it_could_not_place():
    profile = FIXTURES / "onnxruntime/unnamed.profile.json"
    arguments = FIXTURES / "onnxruntime/unnamed.onnx", "--profile", profile
    microseconds = report("summary", *arguments)["unplaced_seconds"] * 1e6
    assert f"Another {microseconds:.1f} us belong to no" in run("outline", *arguments).stdout
