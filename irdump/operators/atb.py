"""The operators of atb. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
