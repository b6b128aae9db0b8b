"""The quick path: lines exactly as XLA prints them.

A token of lark costs microseconds, so a whole run of such lines or computations is one token,
which a regular expression cuts up. Any other line goes through the rules of grammar.lark. They
stay the definition: these patterns take nothing that the rules do not, and mean the same by it.
"""

import re
from collections.abc import Iterator

_NAME = r"%?+[A-Za-z0-9_][A-Za-z0-9_.-]*+"
_KEY = r"[A-Za-z_][A-Za-z0-9_.-]*+"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_ARRAY = (
    r"[a-z][a-z0-9]*+\[(?:[0-9]{1,18}+(?:,[0-9]{1,18}+){0,63}+)?+\]"
    r"(?:\{[0-9,]*+(?::[\w()#*,]*+)?+\})?+"
)


def _listed(element: str) -> str:
    """Return the pattern for `(a, b, /*index=5*/c)`."""
    return rf"\((?:(?:/\*index=[0-9]++\*/)?+{element}(?:, (?!\))|(?=\))))*+\)"


def _braces(depth: int) -> str:
    """Return the pattern for braces that are nested at most that deeply."""
    inner = f"|{_braces(depth - 1)}" if depth > 1 else ""
    return rf'\{{(?:[^"{{}}\n]++|{_STRING}{inner})*+\}}'


_SHAPE = f"(?>{_ARRAY}|{_listed(f'(?>{_ARRAY}|{_listed(_ARRAY)})')})"
_OPERAND = rf"(?:(?!%){_SHAPE} )?+{_NAME}(?:#[0-9]{{1,18}}+){{0,9}}+"
_CALL = (
    r'(?>parameter\([0-9]{1,18}\)|constant\([^()"\n]*+\)'
    rf"|(?!parameter\(|constant\(|b\()[a-z][a-z0-9_-]*+{_listed(_OPERAND)})"
)
_VALUE = (
    rf'(?:{_braces(8)}|(?<![}}"])[^\s,"(){{}}\[\]/]++|{_STRING}|\[[^\[\]"\n]*+\]|\([0-9,]*+\)'
    r"|(?<=\]) (?=\{))++"
)
# A computation that is written in the place of its name.
_INLINE = (
    r"(?:calls|to_apply|body|condition|select|scatter|(?:true|false)_computation)=\{"
    r"|(?:branch|called)_computations=\{[^{}]*+\{"
)
_LINE = rf"(?:ROOT )?+{_NAME} = {_SHAPE} {_CALL}(?:, (?!{_INLINE}){_KEY}={_VALUE})*+"

# A line is left out where its attributes may go on in the next.
_LINE_END = r'\n\s*+(?![,/{(\["])'
_LINES = f"(?:{_LINE}{_LINE_END})++"
_SIGNATURE = rf"{_listed(f'{_NAME}: {_SHAPE}')} -> {_SHAPE}(?= \{{\n)"
_COMPUTATION = rf"{_NAME} (?:{_SIGNATURE} )?+\{{\n *+{_LINES}(?<=\n)\}}(?: // {_NAME})?+"

PATTERNS = {
    "PRINTED_COMPUTATIONS": f"(?:{_COMPUTATION}{_LINE_END})++",
    "PRINTED_LINES": _LINES,
    "_PRINTED_SIGNATURE": _SIGNATURE,
}

# What follows is used only on text that has matched the patterns above, so it checks little.
instructions = re.compile(
    r"(ROOT |)%?+(\S++) = ([^ (][^ ]*+|\(.*?\)) ([a-z][a-z0-9_-]*+)"
    r"\(([^()]*+|.*?)\)(, [\w.-]++=.*+|)\n\s*+"
).findall
"""Return the root mark, name, shape, opcode, arguments and attributes of each line."""

attributes = re.compile(rf", ({_KEY})=({_VALUE})").findall
"""Return each key with its value, from the end of a line."""

operand_names = re.compile(r"(?<![^ %/])([\w.#~-]++)(?:, |$)").findall
"""Return the names in a list of operands, without the shapes and comments before them."""

_OPENING = re.compile(r"%?+([\w.-]++) .*+\n *+")
_CLOSING = re.compile(r"\n\}.*+\s*+")


def computations(text: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the lines of each computation."""
    position = 0
    while opening := _OPENING.match(text, position):
        closing = _CLOSING.search(text, opening.end())
        assert closing
        yield opening[1], text[opening.end() : closing.start() + 1]
        position = closing.end()
