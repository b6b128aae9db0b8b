"""A listing as a person would write it: under headings, with each repeated block once."""

from collections.abc import Iterator

from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    # Every `-o` imports this file to ask for its extensions.
    from irdump.dumpers.compact.listing import listing

    return listing(module)


EMITTER = Emitter(
    "a listing for the eye, which does not read back", write, listing=True, wants_shapes=True
)
