"""The operators of mil. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
