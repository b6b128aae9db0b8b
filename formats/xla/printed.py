"""The quick path: lines exactly as XLA prints them.

A token of lark costs microseconds, so a whole run of such lines is one token, and one regular
expression cuts it up. Any other line goes through the rules of grammar.lark, which stay the
definition: these patterns take nothing that the rules do not, and give it the same meaning.
"""

import re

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

PATTERNS = {
    # The lookahead leaves out a line whose attributes may go on in the next.
    "PRINTED_LINES": rf'(?:{_LINE}\n\s*+(?![,/{{(\["]))++',
    "_PRINTED_SIGNATURE": rf"{_listed(f'{_NAME}: {_SHAPE}')} -> {_SHAPE}(?= \{{\n)",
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
