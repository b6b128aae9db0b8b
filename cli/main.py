"""The `irdump` command: finds the subcommand, and turns errors into messages and exit statuses."""

import atexit
import errno
import gc
import os
import signal
import sys
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from irdump import __version__
from irdump.cli.adapter_flags import with_adapter_flags
from irdump.cli.console import TROUBLE, describe, reporting, say

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# With its line here, `--help` need not import a command and all its analyses.
COMMANDS = {
    "dump": "Print or convert graphs.",
    "outline": "Show how a model is built, block by block.",
    "check": "List every fault.",
    "diff": "Explain how B differs from A.",
    "passes": "Tell what each pass of a compiler did.",
    "summary": "Count operations, weights, MACs and times.",
    "memory": "Find the peak of tensor memory, and what is live there.",
    "weights": "Show what the weights hold, and what is odd in them.",
    "run": "Run the model with its runtime, and save every tensor.",
    "formats": "List the formats and the dialects.",
    "git-weights": "Name the changed weights of a side file, for `git diff`.",
}

EXAMPLES = """\b
Examples:
  irdump model.onnx                      print a graph (short for `irdump dump`)
  irdump model.onnx -o page.html         write a page to explore
  irdump onert.log -o lowered.json       convert it; the extension picks the format
  irdump model.tflite --around %12       show what surrounds one tensor
  irdump outline model.onnx              show how it is built, on one screen
  irdump check model.onnx                list every fault, and why it is refused
  irdump diff old.onnx new.onnx          explain what a rewrite changed
  irdump passes xla_dump/                tell which pass did what
  irdump summary model.pte               count weights, MACs and times
  irdump memory model.tflite             find the peak of live memory
  irdump weights model.gguf              show what is odd in the weights
  irdump check model.onnx --run          find where the first NaN arises

\b
Exit status: 0 success, 1 a fault or a difference, 2 bad usage or unreadable input.
Shell completion: eval "$(_IRDUMP_COMPLETE=bash_source irdump)", or zsh_source, fish_source.
"""


class Commands(click.Group):
    """Imports a command when it is asked for, and takes `dump` where none is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"irdump.cli.{cmd_name.replace('-', '_')}").command
        return with_adapter_flags(command, ctx.meta.get("arguments"))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["--debug"] and args[1:2] and args[1] in COMMANDS:
            args = [args[1], "--debug", *args[2:]]
        if args and args[0] not in (*COMMANDS, "--help", "-h", "--version"):
            if not ctx.resilient_parsing:
                _catch_slip(ctx, args)
            args = ["dump", *args]
        if not ctx.resilient_parsing:
            ctx.meta["arguments"] = args.copy()
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from irdump.cli.dump import command

        dump = with_adapter_flags(command, None)
        options = dump.shell_complete(click.Context(dump), incomplete)
        items = [*super().shell_complete(ctx, incomplete), *options]
        return items or [CompletionItem(incomplete, type="file")]

    def invoke(self, ctx: click.Context) -> Any:
        with reporting(ctx):
            return super().invoke(ctx)


def _catch_slip(ctx: click.Context, args: list[str]) -> None:
    """Fail on a misspelt or misplaced command, which would otherwise be taken for a file."""
    for before, word in pairwise(["", *args]):
        if word.isalpha() and before[:1] != "-" and not os.access(word, os.F_OK):
            from difflib import get_close_matches

            for meant in get_close_matches(word, [*COMMANDS, "--help"], 1, 0.75):
                ctx.fail(f"there is no file {word!r}; did you mean `irdump {meant} ...`?")


@click.group(
    cls=Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="irdump", message="%(prog)s %(version)s")
def main() -> None:
    """objdump for machine-learning graphs.

    Reads model files, compiler dumps and runtime logs, with no framework installed.
    `irdump dump --help` lists the options of `irdump FILE`.
    """


def run() -> None:
    """Run as a process of its own, which unlike the library may change global state."""
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            # An exception lets `-o` remove its scratch file.
            signal.signal(getattr(signal, name), lambda number, frame: sys.exit(128 + number))
    if sys.stderr is None:
        # Or else click would write its complaints to standard output.
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115 - it stays open to the end
    # Freeing a large graph takes a twentieth of the run. `read` leaves it in this list, which
    # outlives the run in a cycle that the collector is told to pass over.
    kept: list[object] = [None]
    kept.append(kept)
    status: list[int] = []
    # Being the first that is registered, it runs after those of plugins and libraries.
    atexit.register(_leave_at_once, status)
    try:
        if sys.stdout is None and {"--help", "-h", "--version"}.intersection(sys.argv):
            raise OSError(errno.EBADF, "standard output is closed")
        main(prog_name="irdump", obj=kept)
    except OSError as error:  # From click's own output: help, and usage errors.
        say("error", describe(error))
        sys.exit(TROUBLE)
    except SystemExit as ending:
        status += [ending.code] if isinstance(ending.code, int) else []
        raise
    finally:
        gc.freeze()
        _discard_unwritable()


def _leave_at_once(status: list[int]) -> None:
    """End with that status, if any. Python's own clearing up is a twentieth of a short run."""
    if status:
        _discard_unwritable()
        os._exit(status[0])


def _discard_unwritable() -> None:
    """Send a stream that cannot be flushed to the null device.

    Python would otherwise try again at its exit, complain, and change the status to 120.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
