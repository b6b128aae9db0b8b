"""What each dialect's operators mean, behind one lookup, so that analyses name none.

A dialect is separate from a container: `.pt2` and `.pte` files share one. Each is imported only
when a module that names it is asked about.
"""

from typing import TYPE_CHECKING

from irdump.model import Module

if TYPE_CHECKING:
    from irdump.operators.dialect import Dialect


def dialect_of(module: Module) -> "Dialect":
    """Return the facts about the module's operators. Without a dialect, none is known."""
    # Adapters import parts of this package for every file, and need no dialect.
    from irdump.operators.dialect import Dialect, dialects

    name = module.dialect
    return (dialects[name] if name and name in dialects else Dialect)(module)
