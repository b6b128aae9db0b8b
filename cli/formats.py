"""`irdump formats`."""

import click

from irdump.api.profiles import profile_readers
from irdump.api.registry import adapters, emitters
from irdump.cli.outputs import color_option, emit, wants_color
from irdump.dumpers.reports.tables import Table, render
from irdump.operators.dialect import dialects


@click.command("formats")
@color_option
def command() -> None:
    """List the formats and the dialects, those of plugins included."""
    reads = [
        (name, adapters[name].description, " ".join(adapters[name].options)) for name in adapters
    ]
    writes = [
        (name, emitters[name].description, " ".join(emitters[name].extensions)) for name in emitters
    ]
    profiles = [(name, profile_readers[name].description) for name in profile_readers]
    tables = [
        Table(("--from", "reads", "options"), reads),
        Table(("--format", "writes", "extensions"), writes),
        Table(("--profile", "reads"), profiles),
        Table(("dialect", "holds"), [(name, dialects[name].description) for name in dialects]),
    ]
    emit(render(tables, wants_color(None)), None)
