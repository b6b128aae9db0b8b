"""The operators of tflite. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
