"""Everything that irdump raises or warns of."""


class IrdumpError(Exception):
    """The base of every error that irdump raises on purpose."""


class ReadError(IrdumpError):
    """Input that cannot be read.

    Adapters give the cause and the place (`line 7`, `byte 120`, `graphs[0].name`). `load` adds
    the file, so that no adapter has to carry its name around.
    """

    is_final = False
    """True where the adapter understood the logger's marks, so that removing them cannot help."""

    def __init__(self, cause: str, place: str | None = None, excerpt: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.excerpt = excerpt
        self.file: str | None = None

    def __str__(self) -> str:
        message = ": ".join(part for part in (self.file, self.place, self.cause) if part)
        return f"{message}\n{self.excerpt}" if self.excerpt else message


class NotAGraphError(ReadError):
    """Input that is something other than a graph, rather than a damaged one."""


class SeveralGraphsError(ReadError):
    """Input with graphs of several programs, of which none was chosen. `excerpt` lists them."""

    is_final = True


class MissingFileError(ReadError):
    """A side file that cannot be opened. `cause` reads on from its name: "is missing"."""


class EncodingError(ReadError):
    """A constant whose bytes are at hand, and do not give its numbers."""


class InternalError(IrdumpError):
    """A bug in irdump or in a plugin. The exception that showed it is the `__cause__`."""

    @staticmethod
    def describe(error: Exception) -> str:
        """Return what to tell the user of an exception that nothing foresaw."""
        return (
            f"internal error: {error!r:.200}. This is a bug in irdump or in a plugin;"
            " please report it with the traceback that --debug prints"
        )


class WriteError(IrdumpError):
    """Output that cannot be written."""


class RunError(IrdumpError):
    """A runtime that refused a model, or failed or crashed while it ran."""


class UsageError(IrdumpError):
    """A request that cannot be met, such as an unknown format or a name that matches nothing."""


class ForeignOptionError(UsageError):
    """An option of another format than the input's."""

    def __init__(self, message: str, option: str) -> None:
        super().__init__(message)
        self.option = option


class IrdumpWarning(UserWarning):
    """Something was left out or left open, and the rest was read."""
