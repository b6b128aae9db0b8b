"""The operators of onnx. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
