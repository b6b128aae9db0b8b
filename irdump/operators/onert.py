"""The operators of onert. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
