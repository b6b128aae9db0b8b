"""Standard error: messages, warnings, progress and the exit status."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import click

from irdump.errors import InternalError, IrdumpError, IrdumpWarning
from irdump.notation.literals import printable

FAULT_OR_DIFFERENCE = 1
"""The status when `check` finds an error or `diff` a difference."""
TROUBLE = 2
INTERRUPTED = 130

_PATIENCE_SECONDS = 0.7


def say(label: str, message: object) -> None:
    lines = map(printable, str(message).split("\n"))
    # With nowhere to say it, the exit status is all that is left.
    with suppress(OSError):
        click.echo(f"irdump: {label}: " + "\n".join(lines), err=True)


def is_terminal(stream: TextIO | None) -> bool:
    """Return whether it is a terminal. A standard stream that was closed at the start is None."""
    return stream is not None and stream.isatty()


def is_debugging(ctx: click.Context) -> bool:
    return bool(ctx.meta.get("debug"))


@contextmanager
def reporting(ctx: click.Context) -> Iterator[None]:
    """Show warnings as they come, and end any failure with one message and status 2."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", IrdumpWarning)
        warnings.showwarning = lambda message, *args, **keywords: say("warning", message)
        try:
            yield
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except Exception as error:
            if is_debugging(ctx):
                import traceback

                traceback.print_exc()
            say("error", describe(error))
            ctx.exit(TROUBLE)


@contextmanager
def progress(activity: str | Callable[[], str]) -> Iterator[Callable[[float], None]]:
    """On a terminal, show what is going on and for how long, once it has taken a moment.

    An activity that is a function is asked again as the work goes on. Work that knows what
    share of it is done tells that to the function which is yielded, and gets a bar.
    """
    share: float | None = None

    def tell(done: float) -> None:
        nonlocal share
        share = done

    if not is_terminal(sys.stderr):
        yield tell
        return
    from threading import Event, Thread

    done = Event()

    def show() -> None:
        if done.wait(_PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            *([] if share is None else [BarColumn()]),
            TimeElapsedColumn(),
        )
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
            task = display.add_task("", total=None if share is None else 1)
            while not done.is_set():
                now = activity if isinstance(activity, str) else activity()
                display.update(task, description=printable(now), completed=share)
                done.wait(0.2)

    thread = Thread(target=show, daemon=True)
    thread.start()
    try:
        yield tell
    finally:
        done.set()
        thread.join()


def describe(error: Exception) -> str:
    """Return the one message that a failure ends with."""
    if isinstance(error, IrdumpError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return InternalError.describe(error)
