"""Holds a converted model to the numbers of its source."""

from collections.abc import Mapping

from irdump.analysis.numbers.divergence import RunDiff
from irdump.api.run_diffs import diff_runs
from irdump.api.values import Values
from irdump.dumpers.reports.divergence import details
from irdump.dumpers.reports.tables import render


class IrConversion:
    def check(
        self,
        source: object,
        converted: object,
        *,
        inputs: Values | None = None,
        values_a: Values | None = None,
        values_b: Values | None = None,
        dimensions: Mapping[str, int] | None = None,
        min_sqnr_db: float | None = None,
    ) -> RunDiff:
        """Fail unless the outputs agree, and say where the error enters. See `diff_runs`."""
        __tracebackhide__ = True
        result = diff_runs(
            source,
            converted,
            inputs=inputs,
            values_a=values_a,
            values_b=values_b,
            dimensions=dimensions,
            min_sqnr_db=min_sqnr_db,
        )
        if not result.agree:
            raise AssertionError("".join(render(details(result), color=False)))
        return result
