"""irdump's fixtures. pytest imports this file on every run, so it imports little."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from irdump.testing.conversions import IrConversion
    from irdump.testing.golden import IrRegression


@pytest.fixture
def ir_regression(request: pytest.FixtureRequest) -> "IrRegression":
    """Holds a graph against a golden file of its canonical text: `ir_regression.check(source)`."""
    from irdump.testing.golden import IrRegression

    try:
        files = request.getfixturevalue("file_regression")
    except pytest.FixtureLookupError:
        files = None
    if files is None:
        pytest.fail("ir_regression needs the package pytest-regressions", pytrace=False)
    return IrRegression(files)


@pytest.fixture
def ir_conversion() -> "IrConversion":
    """Holds a model to the numbers of its source: `ir_conversion.check(source, converted)`."""
    from irdump.testing.conversions import IrConversion

    return IrConversion()
