"""The operators of openvino. None is described yet."""

from irdump.operators.dialect import Dialect

DIALECT = Dialect
