"""The operators of hlo. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
