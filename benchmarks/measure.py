"""Times whole processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

IRDUMP = str(Path(sys.executable).with_name("irdump"))

# A user's Python keeps its compiled files and buffers its output.
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
}


class Cost(NamedTuple):
    seconds: float
    """Of CPU, user and system."""
    mebibytes: float


def cost(command, statuses=(0,)):
    """Run the command, and return its time and peak memory.

    A child starts with its parent's peak memory, so the caller must stay small.
    """
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=_ENVIRONMENT) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)


def in_turn(commands, seconds, statuses=(0,)):
    """Return each command's least cost, since other work on the machine only ever adds to it.

    They take turns for that long and at least three rounds, after one that warms the caches.
    """
    rounds, end = [], time.monotonic() + seconds
    while len(rounds) <= 3 or time.monotonic() < end:
        rounds.append([cost(command, statuses) for command in commands])
    return [min(costs) for costs in zip(*rounds[1:], strict=True)]
