"""Runs Graphviz: the one in the pygraphviz wheel, or else an installed `dot`.

Both run in a process of their own, because a layout cannot be interrupted and may crash.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal, NamedTuple

INSTALL_ADVICE = (
    'install irdump with its `pictures` extra (`pip install ".[pictures]"` in its folder),'
    " or Graphviz itself (`apt install graphviz`, `brew install graphviz`)"
)

_ENDINGS = {"plain": "\nstop\n", "svg": "</svg>\n"}
# Like `dot`, this writes each result as soon as it has it, so that a timeout loses only the rest.
_WORKER = """
import sys, pygraphviz
for source in sys.stdin.buffer.read().decode().split("\\0"):
    sys.stdout.buffer.write(pygraphviz.AGraph(string=source).draw(format=sys.argv[1], prog="dot"))
    sys.stdout.buffer.flush()
"""


class Drawings(NamedTuple):
    outputs: list[str | None]
    """One for each source. None where Graphviz failed, or the time ran out."""
    failure: str | None
    """What Graphviz said when it last failed."""


def is_installed() -> bool:
    """Return whether there is a Graphviz to run."""
    return bool(find_spec("pygraphviz") or shutil.which("dot"))


def is_tangled(nodes: int, edges: int) -> bool:
    """Return whether a picture has so many edges that routing them is slow, and shows nothing."""
    return edges > max(100, 3 * nodes)


def draw(sources: Sequence[str], format: Literal["plain", "svg"], seconds: float) -> Drawings:
    """Return the DOT sources laid out, in order and for as long as the time lasts."""
    if find_spec("pygraphviz"):
        command, separator = [sys.executable, "-P", "-c", _WORKER, format], "\0"
    else:
        command, separator = ["dot", f"-T{format}"], "\n"
    deadline = time.monotonic() + seconds
    outputs: list[str | None] = []
    failure = None
    while len(outputs) < len(sources) and (left := deadline - time.monotonic()) > 0:
        written, complaint = _run(command, separator.join(sources[len(outputs) :]), left)
        finished = written.replace("\r\n", "\n").split(_ENDINGS[format])[:-1]
        outputs += [output + _ENDINGS[format] for output in finished]
        if complaint is not None and len(outputs) < len(sources):
            failure = complaint
            # Go on after the source that it failed on, unless it cannot draw at all.
            if not finished and outputs and outputs[-1] is None:
                break
            outputs.append(None)
    return Drawings(outputs + [None] * (len(sources) - len(outputs)), failure)


def _run(command: list[str], text: str, seconds: float) -> tuple[str, str | None]:
    """Return what the command wrote, and its last complaint, which is None after a timeout."""
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired as timeout:
        return (timeout.stdout or b"").decode(errors="replace"), None
    except OSError as error:
        return "", str(error)
    complaints = done.stderr.decode(errors="replace").strip().splitlines()
    complaint = complaints[-1] if complaints else f"it ended with status {done.returncode}"
    return done.stdout.decode(errors="replace"), complaint
