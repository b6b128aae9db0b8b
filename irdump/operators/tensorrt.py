"""The operators of tensorrt. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
