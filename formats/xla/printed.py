"""The quick path: text exactly as XLA prints it.

A token of lark costs microseconds, so regular expressions cut up a whole module of such text. In
any other module, each run of such lines is one token. The rules of grammar.lark stay the
definition: these patterns take nothing that the rules do not, and mean the same by it.
"""

import re

from irdump.formats.xla.program import Computation, Program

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
    rf"|(?!parameter\(|constant\(|b\()[a-z][a-z0-9_-]*+"
    rf"(?>\({_NAME}(?:, {_NAME})*+\)|{_listed(_OPERAND)}))"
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
# Most lines end in this form of an attribute, which is quicker to match as it stands.
_METADATA = r', metadata=\{op_name="[^"\\\n]*+" stack_frame_id=[0-9]++\}(?=\n)'
_ATTRIBUTES = rf"(?:{_METADATA}|, (?!{_INLINE}){_KEY}={_VALUE})*+"
_LINE = rf"(?:ROOT )?+{_NAME} = {_SHAPE} {_CALL}{_ATTRIBUTES}"

# A line is left out where its attributes may go on in the next.
_LINE_END = r'\n\s*+(?![,/{(\["])'
_LINES = f"(?:{_LINE}{_LINE_END})++"
_SIGNATURE = rf"{_listed(f'{_NAME}: {_SHAPE}')} -> {_SHAPE}(?= \{{\n)"
_HEADER = rf"HloModule ({_NAME})(.*+){_LINE_END}"
_TABLE = (
    r"((?:FileNames|FunctionNames|FileLocations|StackFrames)"
    rf"(?:\n[0-9]{{1,18}} (?:{_STRING}|\{{[^{{}}]*+\}}))*+)\n\s*+(?![0-9])"
)
_KEYWORD = "(?:ENTRY|HloModule|FileNames|FunctionNames|FileLocations|StackFrames) "
_COMPUTATION = (
    rf"(ENTRY )?+(?!{_KEYWORD})({_NAME}) (?:{_SIGNATURE} )?+\{{\n *+({_LINES})(?<=\n)"
    rf"\}}(?: // {_NAME})?+(?:{_LINE_END}|\Z)"
)

PATTERNS = {"PRINTED_LINES": _LINES, "_PRINTED_SIGNATURE": _SIGNATURE}

# What follows is used only on text that has matched the patterns above, so it checks little.
instructions = re.compile(
    r"(ROOT |)%?+([^ ]++) = ([^ (][^ ]*+|\(.*?\)) ([a-z][a-z0-9_-]*+)"
    r"\(([^()]*+|.*?)\)(, [\w.-]++=.*+|)\n\s*+"
).findall
"""Return the root mark, name, shape, opcode, arguments and attributes of each line."""

attributes = re.compile(rf", ({_KEY})=({_VALUE})").findall
"""Return each key with its value, from the end of a line."""

operand_names = re.compile(r"(?<![^ %/])([\w.#~-]++)(?:, |$)").findall
"""Return the names in a list of operands, without the shapes and comments before them."""


def program(text: str, start: int, end: int) -> Program | None:
    """Return the module in that part of the text, or None if any of it is not as XLA prints it."""
    header = re.compile(_HEADER).match(text, start, end)
    if not header:
        return None
    pairs = tuple(attributes(header[2]))
    spelled = "".join(f", {key}={value}" for key, value in pairs)
    if spelled != header[2] or len(dict(pairs)) < len(pairs) or re.search(_INLINE, spelled):
        return None
    module, position = Program(header[1].removeprefix("%"), pairs, [], []), header.end()
    while table := re.compile(_TABLE).match(text, position, end):
        module.tables.append(table[1])
        position = table.end()
    next_computation = re.compile(_COMPUTATION).match
    while computation := next_computation(text, position, end):
        entry, name, lines = computation.groups()
        module.computations.append(Computation(name.removeprefix("%"), lines, (), bool(entry)))
        position = computation.end()
    return module if position == end and module.computations else None
