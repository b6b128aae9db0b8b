"""Fuzzes each parser with atheris for a bounded time, starting from its fixtures."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from random import Random

import atheris

SECONDS_FOR_ONE_INPUT = 20
MEMORY_MIB = 2048


def instrument_parsers():
    """Only the parsers guide the search, so the rest is imported first and runs at full speed."""
    formats = import_module("irdump.formats")
    import_module("damage")
    with atheris.instrument_imports(include=["irdump"]):
        for module in walk_packages(formats.__path__, "irdump.formats."):
            import_module(module.name)


def seeds_by_format():
    from irdump.api.detection import detect
    from irdump.plugin.source import Source

    from damage import originals

    found = {}
    for read in originals().values():
        data = read()
        found.setdefault(detect(Source(data)), []).append(data)
    return found


def mutate(data, max_size, seed):
    """Half of the time in ways that keep JSON and zips valid, which changing bytes seldom does."""
    from damage import damaged

    random = Random(seed)
    if random.random() < 0.5:
        with suppress(Exception):  # The data may be too broken already for the chosen kind.
            return damaged(data, random)[:max_size]
    return atheris.Mutate(data, max_size)


def fuzz(format, seconds, folder):
    """Never returns: libFuzzer ends the process."""
    instrument_parsers()
    from damage import exercise

    flags = [
        f"-max_total_time={seconds}",
        f"-timeout={SECONDS_FOR_ONE_INPUT}",
        f"-rss_limit_mb={MEMORY_MIB}",
        f"-artifact_prefix={folder}/",
    ]

    def try_input(data):
        exercise(data, format=format)

    atheris.Setup([sys.argv[0], f"{folder}/corpus", *flags], try_input, custom_mutator=mutate)
    atheris.Fuzz()


def run_apart(format, seconds, seeds):
    """Whether the parser held. If not, its folder stays, with the log and the failing input."""
    folder = Path(tempfile.mkdtemp(prefix=f"irdump-fuzz-{format}-"))
    (folder / "corpus").mkdir()
    for number, data in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(data)
    command = [sys.executable, __file__, format, f"--seconds={seconds}", f"--worker={folder}"]
    with (folder / "log").open("wb") as log:
        status = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    if status:
        print(f"{format}: failed; the log and the input are in {folder}", flush=True)
        return False
    last_line = (folder / "log").read_text(errors="replace").splitlines()[-1]
    print(f"{format}: {last_line}", flush=True)
    shutil.rmtree(folder)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="the default is all that have a fixture")
    parser.add_argument("--seconds", type=int, default=60, help="for each format (default: 60)")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    if arguments.worker:
        fuzz(*arguments.formats, arguments.seconds, arguments.worker)
    seeds = seeds_by_format()
    if unknown := set(arguments.formats) - seeds.keys():
        parser.error(f"no fixture is in the format {min(unknown)}; use {', '.join(seeds)}")
    held = [
        run_apart(format, arguments.seconds, seeds[format]) for format in arguments.formats or seeds
    ]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
