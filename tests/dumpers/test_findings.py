"""The report of `check`."""

import irdump
from irdump.dumpers.reports import findings as report

from support import parsed


def reported(module):
    findings = irdump.check(module)
    return list(report.lines(findings, module, None)), list(report.records(findings, module, None))


def test_finding_says_where_it_is_and_a_weight_goes_by_its_reader():
    module = parsed("input %0", "parameter %1: f32[20] 4 bytes", "%9, %8 = @0_Mix(%0, %1)")
    module.main.operations[0].scope = ("layers.3", "mlp")
    module.main.operations[0].location = "net.py:7"
    lines, records = reported(module)
    assert lines.count("    // in layers.3/mlp, at net.py:7\n") == 2
    places = [(record["scope"], record["location"]) for record in records]
    assert places == [(["layers.3", "mlp"], "net.py:7")] * 2


def test_wide_operation_and_many_scales_make_no_long_line():
    results = ", ".join(f"%{at}" for at in range(2, 4002))
    scales = ", ".join(["0.5"] * 4000)
    weight = f"parameter %1: i8[4000] quantized(axis=0, scale=[{scales}])"
    lines, records = reported(parsed("input %0", weight, f"{results} = @0_Split(%0)"))
    assert len(records) == 4000
    assert max(map(len, lines)) < 200
