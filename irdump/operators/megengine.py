"""The operators of megengine. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
