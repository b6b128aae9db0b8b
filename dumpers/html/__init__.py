"""Holds the place of the page."""

from irdump.plugin.interfaces import Emitter

EMITTER = Emitter("not written yet", lambda module, options: [""], (".html",))
