"""The operators of mlir. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
