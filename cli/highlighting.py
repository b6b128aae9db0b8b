"""Colours irdump's notation, and the reports that quote it."""

import re
from typing import Any

import click

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_STYLES: dict[str, tuple[str, dict[str, Any]]] = {
    "removed": (r"^  - .*", {"fg": "red"}),
    "added": (r"^  \+ .*", {"fg": "green"}),
    "heading": (r"^(?:added|removed|changed|rewritten) +[0-9]+ x .*", {"bold": True}),
    "block": (r"^  +[^\s%/][^=\n]*?:(?=$|  )", {"fg": "blue", "bold": True}),
    "comment": (r"(?<!\S)// .*", {"dim": True}),
    "error": (r"\berror(?=\[)|%-?[0-9]+!", {"fg": "red", "bold": True}),
    "warning": (r"\bwarning(?=\[)", {"fg": "yellow", "bold": True}),
    "operand": (rf"%(?:[\w./#~?-]+|{_STRING})", {"fg": "cyan"}),
    "operation": (rf'(?:@-?[0-9]+_|(?<== ))(?:[^\s("]+|{_STRING})(?=\()', {"bold": True}),
    "string": (_STRING, {"fg": "green"}),
    "type": (r"(?<=: )\w*\[[^\]\s]*\]|\b(?:[a-z]+[0-9]\w*|bool)\[[^\]\s]*\]", {"fg": "yellow"}),
    "backend": (r'(?<= on )[^\s,"]+', {"fg": "magenta"}),
    "keyword": (
        r"^ *(?:irdump|arena|(?:\w+ )?graph|input|constant|parameter|state|capture|operand)(?= )",
        {"fg": "blue"},
    ),
}
_TOKEN = re.compile(
    "|".join(f"(?P<{name}>{pattern})" for name, (pattern, _) in _STYLES.items()), re.M
)


def highlight(text: str) -> str:
    return _TOKEN.sub(lambda token: click.style(token[0], **_STYLES[str(token.lastgroup)][1]), text)
