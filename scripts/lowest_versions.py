"""Prints pip constraints that hold each dependency at the lowest version that irdump allows."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["golden"]:
    print(requirement.replace(">=", "=="))
