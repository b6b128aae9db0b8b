"""The exceptions to the general method, as a table for each dialect.

A key lists operations without their dialect. `*` is the row of all the others, and without it they
are read by the general method alone.
"""

from irdump.formats.mlir.dialects import iree, linalg, stablehlo, upstream
from irdump.formats.mlir.dialects.rows import UNKNOWN, Row

_TABLES = {**upstream.TABLES, **stablehlo.TABLES, **linalg.TABLES, **iree.TABLES, "tfl": {}}
_ROWS = {
    f"{dialect}.{name}": row
    for dialect, table in _TABLES.items()
    for names, row in table.items()
    for name in names.split()
}
_PLAIN = Row()


def row_of(operation: str) -> Row:
    dialect = operation.partition(".")[0]
    if dialect not in _TABLES:
        return UNKNOWN
    return _ROWS.get(operation) or _ROWS.get(f"{dialect}.*", _PLAIN)
