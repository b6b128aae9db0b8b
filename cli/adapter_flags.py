"""The flags that follow from the options which adapters declare."""

from collections.abc import Iterable
from copy import copy

import click

from irdump.api.registry import adapters
from irdump.cli.inputs import FILE
from irdump.model import Module
from irdump.plugin.interfaces import Option

_TYPES = {bool: None, int: click.INT, float: click.FLOAT, str: click.STRING, Module: FILE}


def with_adapter_flags(command: click.Command, arguments: list[str] | None) -> click.Command:
    """Return the command with the adapters' flags, if it reads files and the arguments need them.

    Asking means importing every adapter and, if those will not do, looking up the plugins. A plain
    run pays for neither.
    """
    if "--from" not in _flags(command):
        return command
    command = copy(command)
    command.params = command.params.copy()
    given = {word.partition("=")[0] for word in arguments or () if word.startswith("--")}
    if arguments is None or "-h" in arguments or given - _flags(command):
        _add(command, adapters.built_in)
    if given - _flags(command):
        _add(command, adapters.plugins)
    return command


def _flags(command: click.Command) -> set[str]:
    return {flag for parameter in command.params for flag in parameter.opts}


def _add(command: click.Command, formats: Iterable[str]) -> None:
    takers: dict[str, dict[str, Option]] = {}
    for format in formats:
        for name in adapters[format].options:
            takers.setdefault(name, {})[format] = adapters[format].option(name)
    taken = {parameter.name for parameter in command.params}
    for name, by_format in takers.items():
        option, flag = next(iter(by_format.values())), f"--{name.replace('_', '-')}"
        # One whose name the command uses itself can still be given through --option.
        if option.type in _TYPES and name not in taken and flag not in _flags(command):
            command.params.append(
                click.Option(
                    [flag],
                    type=_TYPES[option.type],
                    is_flag=option.type is bool,
                    metavar=option.metavar,
                    help=f"{', '.join(by_format)}: {option.help}",
                )
            )
