"""What holds for every file under fixtures/."""

import json

import pytest

import irdump

from support import (
    assert_round_trips,
    errors,
    fixture_files,
    fixture_id,
    load_quietly,
    readable_diff,
    run,
)

pytestmark = pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)


def test_text_equals_golden(path, file_regression):
    golden = path.parent / "golden" / f"{path.name}.txt"
    text = irdump.dumps(load_quietly(path))
    file_regression.check(text, fullpath=golden, encoding="utf-8", newline="\n")


def test_command_prints_the_same_though_it_skips_scopes(path):
    assert run(path).stdout == irdump.dumps(load_quietly(path))


def test_round_trips(path):
    assert_round_trips(load_quietly(path, digests=True))


def test_folder_says_where_its_files_came_from(path):
    assert path.name.split(".")[0] in (path.parent / "README.md").read_text(encoding="utf-8")


def test_json_follows_the_schema(path, schema):
    schema.validate(json.loads(irdump.dumps(load_quietly(path, digests=True), "json")))


def test_canonical_form_reads_back_and_is_the_same_graph(path):
    module = load_quietly(path, digests=True)
    form = irdump.canonical(module)
    assert irdump.loads(irdump.dumps(form)) == form
    assert irdump.canonical(form) == form
    result = readable_diff(module, form)
    assert result.equal, result.text()


def test_equals_its_own_default_text(path):
    module = load_quietly(path)
    assert readable_diff(module, irdump.loads(irdump.dumps(module))).equal


@pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")
def test_rewrites_and_selections_add_no_error(path):
    module = load_quietly(path)
    parts = [irdump.flatten(module), irdump.fold_constants(module), irdump.canonical(module)]
    for operation in module.main.operations[1::3]:
        parts.append(irdump.select(module, around=f"@{operation.id}", radius=1))
    rules = {finding.rule for finding in errors(module)}
    assert [error for part in parts for error in errors(part) if error.rule not in rules] == []
