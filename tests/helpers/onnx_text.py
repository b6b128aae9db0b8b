"""Graphs in ONNX's dialect, written in irdump's own text."""

import irdump


def onnx_module(*lines, opset=17, **opsets):
    """Return a module of one graph, which imports that opset and those other domains."""
    module = irdump.loads("\n".join(['graph "main" () -> () {', *lines, "}"]))
    module.format, module.attrs["opsets"] = "onnx", {"ai.onnx": opset, **opsets}
    return module
