"""A `repr` that fits a prompt, for records that may hold a million others."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any

_LONGEST = 200


def short_repr(record: Any) -> str:
    """Return a dataclass's `repr` without its defaults, and with long lists and texts cut.

    `Graph(name='cnn', inputs=[0], outputs=[22], operands=<23 Operands>, ...)`
    """
    parts = []
    for field in fields(record):
        value = getattr(record, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if field.repr and not (type(value) is type(default) and value == default):
            parts.append(f"{field.name}={_short(value)}")
    return f"{type(record).__name__}({', '.join(parts)})"


def _short(value: object) -> str:
    if isinstance(value, list) and len(value) > 1 and is_dataclass(value[0]):
        noun = type(value[0]).__name__
        return f"<{len(value):,} {noun}{'es' if noun.endswith('s') else 's'}>"
    text = repr(value)
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
