"""What the still pictures and the page share: Graphviz, blocks to draw, colours and labels."""

from html import escape

from irdump.notation.literals import printable

# Light enough for black text, and in an order that keeps neighbours distinct.
PALETTE = ("#b9d7f0", "#fdd3a7", "#bfe5b8", "#f6bcbc", "#d9cbec", "#f7ecae", "#b5e6e3", "#ebcfc4")
NEUTRAL = "#eeeeee"
FONT = "Helvetica,Arial,sans-serif"


def shortened(text: str, longest: int) -> str:
    """Return printable text, cut in the middle, since names differ most at their ends."""
    text = printable(text)
    if len(text) <= longest:
        return text
    return f"{text[: longest // 3]}...{text[len(text) - (longest - longest // 3 - 3) :]}"


def label(text: str, longest: int = 48) -> str:
    """Return the shortened text as XML."""
    return escape(shortened(text, longest))
