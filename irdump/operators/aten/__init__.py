"""The operators of aten. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
