"""The type of the `ir_regression` fixture, under the name that tests import it by."""

from irdump.testing.golden import IrRegression

__all__ = ["IrRegression"]
