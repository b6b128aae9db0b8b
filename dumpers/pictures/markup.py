"""The labels of Graphviz, which look like HTML."""

from irdump.dumpers.pictures import label


def text(name: str, longest: int = 48) -> str:
    """Return the name as markup, where Graphviz expands `\\N` and refuses an empty element."""
    return label(name, longest).replace("\\", "\\\\") or " "


def small(markup: str, colour: str = "#444444") -> str:
    return f'<font point-size="9" color="{colour}">{markup}</font>'


def stacked(rows: list[str]) -> str:
    """Return a table with the rows one above another."""
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{cells}</table>'
