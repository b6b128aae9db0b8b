"""The report of `check`."""

from onnx_text import onnx_module

import irdump
from irdump.dumpers.reports import findings as report

from layered_graphs import network, stripped
from support import parsed, run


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


def softmax_layers():
    module = network(12, activation=lambda layer: "Softmax")
    for operation in module.main.operations[:-1]:
        operation.attrs = {"axes": 1} if operation.type == "Softmax" else {}
    return module


def test_fault_of_every_layer_is_told_once_with_its_count():
    lines, records = reported(softmax_layers())
    assert lines[0].endswith('no attribute "axes"; did you mean "axis"? (the first of 12)\n')
    assert lines[2:] == [
        "    // in layers.0, at net.py:11\n",
        "    // again in layers.{1..11}; --each lists them\n",
        "12 errors, 0 warnings\n",
    ]
    assert len(records) == 12
    lines, _ = reported(stripped(softmax_layers()))
    assert lines[2] == "    // again at @12, @19, @26, @33, ...; --each lists them\n"


def test_each_lists_the_repeats():
    result = run("check", "-", "--each", input=irdump.dumps(softmax_layers()))
    assert result.stdout.count("error[unknown_attribute]") == 12 and "first of" not in result.stdout


def test_faults_that_differ_in_more_than_numbering_stay_apart():
    module = onnx_module(
        "input %0: f32[2,3]",
        "input %1: f32[4,5]",
        *(f'operand %{at} "{name}"' for at, name in ((2, "w.0"), (3, "w.1"), (4, "ghost"))),
        *(f"%{at + 10} = @{at}_Relu(%{at})" for at in (2, 3, 4)),
        "%8 = @5_MatMul(%0, %0)",
        "%9 = @6_MatMul(%1, %1)",
    )
    errors = [line for line in reported(module)[0] if line.startswith("error")]
    assert [line.endswith("(the first of 2)\n") for line in errors] == [True, False, False, False]
