"""Times whole processes."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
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


def in_turn(commands, runs, statuses=(0,)):
    """Return each command's median cost. They take turns, after a round that warms the caches."""
    rounds = [[cost(command, statuses) for command in commands] for _ in range(runs + 1)][1:]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]
