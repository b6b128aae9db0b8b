"""What many tests share."""

import io
import os
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner

import irdump
from irdump.analysis.compare.diff import diff_of_readable
from irdump.cli.main import main

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"


def fixture_files():
    """Every input under fixtures/. A folder's `.companions` lists the files that are not one."""
    paths = sorted(FIXTURES.glob("*.json"))
    for folder in sorted(FIXTURES.iterdir()):
        if not folder.is_dir() or folder.name == "golden":
            continue
        companions = folder / ".companions"
        skipped = [
            ".*",
            "README.md",
            *(companions.read_text().split() if companions.exists() else []),
        ]
        paths += [
            path
            for path in sorted(folder.iterdir())
            if path.is_file() and not any(map(path.match, skipped))
        ]
    return paths


def fixture_id(path):
    return path.relative_to(FIXTURES).as_posix()


def outside_files(variable, pattern, *marks):
    """Parameters for the files that match under the folder which that variable names.

    Without the variable there is one skipped parameter. With it, no match is a failure.
    """
    if not os.environ.get(variable):
        return [pytest.param(None, marks=[*marks, pytest.mark.skip(f"{variable} is not set")])]
    root = Path(os.environ[variable])
    paths = sorted(root.glob(pattern))
    assert paths, f"nothing matches {pattern} under {root}"
    return [pytest.param(path, id=path.relative_to(root).as_posix(), marks=marks) for path in paths]


def samples(pattern):
    """Recorded output of real producers, such as `onert/samples/*/onert.log`."""
    return outside_files("IRDUMP_SAMPLES", pattern, pytest.mark.samples)


def corpus(pattern):
    """Large inputs that benchmarks/corpus.py builds, such as `minilm*.onnx`."""
    return outside_files("IRDUMP_CORPUS", pattern)


def readable_diff(a, b):
    """`irdump.diff`, for models whose weights may be missing."""
    return diff_of_readable(a, b, set())


def load_quietly(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irdump.IrdumpWarning)
        return irdump.load(source, **options)


def as_bytes(module, format, **options):
    buffer = io.BytesIO()
    irdump.dump(module, buffer, format, **options)
    return buffer.getvalue()


def assert_round_trips(module):
    for format in ("json", "msgpack", "text"):
        assert irdump.loads(as_bytes(module, format, notes=True)) == module, format


def errors(module):
    """What `check` holds against the module, warnings aside."""
    return [finding for finding in irdump.check(module) if finding.severity == "error"]


def run(*arguments, input=None, env=None):
    """Run the command in this process."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], input=input, env=env)


def parsed(*lines, signature="(%0) -> (%9)"):
    """A module of one graph, from the lines of its text."""
    return irdump.loads("\n".join([f'graph "main" {signature} {{', *lines, "}"]))


def lines_of(module, **options):
    """The lines inside the graphs of the module's text, without their indent."""
    text = irdump.dumps(module, **options)
    return [line.strip() for line in text.splitlines() if line.startswith("  ")]
