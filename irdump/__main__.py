"""`python -m irdump`."""

from irdump.cli.main import run

run()
