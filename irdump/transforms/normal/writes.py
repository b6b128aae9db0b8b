"""Follows a write in place into every view of that memory, which the dataflow does not show."""

from collections.abc import Callable

import numpy as np

from irdump.transforms.normal.nodes import INPUT, Node, View
from irdump.transforms.normal.steps import Terms
from irdump.transforms.normal.strides import reach

Remake = Callable[[View], View | None]
"""Makes a view of its source again. It gives None where it cannot."""


class Memory:
    """A tensor, and the operands that are views of it."""

    def __init__(self, terms: Terms, owner: int, whole: View) -> None:
        self.terms, self.owner = terms, owner
        self.whole: View | None = whole
        """None after a write that irdump cannot follow."""
        self.last_update = whole
        self.fresh: dict[int, tuple[int, Remake] | None] = {owner: None}
        """The operands that were made since the last write, and how each is made of a source."""
        self._layouts: dict[int, View] = {}
        """Where the others lie in it."""

    def read(self, viewer: int) -> View | None:
        """Return what an operand that is not fresh now holds, or None."""
        layout = self._layouts.get(viewer)
        return self.whole and layout and self.terms.moved(self.whole, layout)

    def write(self, target: int, update: View | None) -> None:
        """Put the update, or for None what is not known, where the target lies."""
        terms, layouts, whole, made = self.terms, self._layouts, self.whole, self.fresh
        self.whole, self.fresh = None, {}
        if not (whole and update):
            return
        if not layouts:
            layouts[self.owner] = terms.whole(Node(INPUT, whole.size, whole.dtype), whole.shape)
        for viewer, how in made.items():
            layout = how[1](layouts[how[0]]) if how and how[0] in layouts else None
            if layout and layout.node is layouts[self.owner].node:
                layouts[viewer] = layout
        if target in layouts and update.size and update.shape == layouts[target].shape:
            self.whole = _written(terms, whole, layouts[self.owner], layouts[target], update)


def _written(terms: Terms, x: View, whole: View, part: View, update: View) -> View | None:
    """Return the tensor with the update in a part of it, or None unless that is a box."""
    ends = (np.unravel_index(part.offset + at, x.shape) for at in reach(part.runs))
    cuts = dict(enumerate(range(first, last + 1) for first, last in zip(*ends, strict=True)))
    box = terms.slice(whole, cuts)
    if box.runs != part.runs:
        return None
    return terms.overwritten(x, cuts, terms.reshape(update, box.shape))
