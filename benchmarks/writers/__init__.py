"""A module for each format. Its `write` saves a module of shapes.py as that producer would."""

import sys
from pathlib import Path

# The tests' FlatBuffer writer needs no package, and there is none for ExecuTorch here.
sys.path.append(str(Path(__file__).parents[2] / "tests/helpers"))


def listed(ids, prefix="%"):
    return ", ".join(f"{prefix}{operand_id}" for operand_id in ids)


def callee_of(operation):
    """Return the position of the graph that it calls, or None."""
    return int(operation.subgraphs["call"][1:]) if operation.subgraphs else None
