"""The result types of the ONNX operators that their meanings do not give."""

from collections.abc import Callable

from irdump.operators.calls import Call
from irdump.operators.inference.sites import Results, ShapeRule, Site
from irdump.operators.onnx.shape_rules import attention, classical, control, fused, standard


def shape_rules(opset_of: Callable[[Call], int]) -> dict[str, ShapeRule]:
    """Return the rule for each operator. Some depend on the version of the standard operators."""

    def at_opset(rule: Callable[[Site, int], Results]) -> ShapeRule:
        return lambda meaning, site: rule(site, opset_of(site.call))

    return {
        **attention.RULES,
        **classical.RULES,
        **control.RULES,
        **fused.RULES,
        **standard.RULES,
        "DFT": at_opset(standard.fourier_transform),
        "PRelu": at_opset(standard.parametric_relu),
        "Scan": at_opset(control.scan),
    }
