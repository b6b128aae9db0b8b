"""What holds for every file under fixtures/."""

import pytest

import irdump

from support import assert_round_trips, fixture_files, fixture_id, load_quietly

pytestmark = pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)


def test_text_equals_golden(path, file_regression):
    golden = path.parent / "golden" / f"{path.name}.txt"
    text = irdump.dumps(load_quietly(path))
    file_regression.check(text, fullpath=golden, encoding="utf-8", newline="\n")


def test_round_trips(path):
    assert_round_trips(load_quietly(path, digests=True))


def test_folder_says_where_its_files_came_from(path):
    assert path.name.split(".")[0] in (path.parent / "README.md").read_text(encoding="utf-8")
