"""The exceptions to the general method, as a table for each dialect.

A key lists operations without their dialect, and `*` is the row of all the others. A dialect that
is listed here is known: its files get no warning.
"""

from irdump.formats.mlir.dialects import iree, linalg, stablehlo, upstream
from irdump.formats.mlir.dialects.rows import Row, cautious

_TABLES = {**upstream.TABLES, **stablehlo.TABLES, **linalg.TABLES, **iree.TABLES}
_ROWS = {
    f"{dialect}.{name}": row
    for dialect, table in _TABLES.items()
    for names, row in table.items()
    for name in names.split()
}
_PLAIN = Row()

UNKNOWN = Row(cautious, quirk="shared")
"""The row of an operation that no table speaks for."""


def row_of(operation: str) -> Row:
    dialect = operation.partition(".")[0]
    if dialect not in _TABLES:
        return UNKNOWN
    row = _ROWS.get(operation) or _ROWS.get(f"{dialect}.*", _PLAIN)
    return UNKNOWN if row.results is cautious else row
