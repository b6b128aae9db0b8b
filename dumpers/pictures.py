"""What the pictures share: colours, and names made fit for a label."""

from html import escape

from irdump.notation.literals import printable

# Light enough for black text, and in an order that keeps neighbours distinct.
PALETTE = ("#b9d7f0", "#fdd3a7", "#bfe5b8", "#f6bcbc", "#d9cbec", "#f7ecae", "#b5e6e3", "#ebcfc4")
NEUTRAL = "#eeeeee"
FONT = "Helvetica,Arial,sans-serif"


def label(text: str, longest: int = 48) -> str:
    """The text as XML, shortened in the middle, since names differ most at their ends."""
    text = printable(text)
    if len(text) > longest:
        text = f"{text[: longest // 3]}...{text[len(text) - (longest - longest // 3 - 3) :]}"
    return escape(text)
