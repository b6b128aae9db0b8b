"""What the `<data>` of a layer says in an execution graph."""

import re

from irdump.errors import ReadError
from irdump.formats.openvino.document import integer
from irdump.formats.openvino.layers import Layer
from irdump.model import Operand, Operation
from irdump.notation.literals import quote

KEYS = frozenset(
    """execOrder execTimeMcs originalLayersNames outputLayouts outputPrecisions primitiveType
    runtimePrecision""".split()
)

# `brgconv_avx512_f32` and `jit_uni_I8`; a GPU's kernels have two underscores there.
_PRECISION = re.compile(
    r"(?i)_+(b?fp?[0-9]+(e[0-9]m[0-9])?|n?[iuf][0-9]+|bool(ean)?|dynamic|string)$"
)
_MICROSECONDS = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")


def order(layer: Layer) -> int:
    return integer(layer.data.get("execOrder"), "execOrder", layer.place)


def seconds(layer: Layer) -> float | None:
    """Return None for `not_executed`, which also stands for less than a microsecond."""
    stated = layer.data.get("execTimeMcs", "not_executed")
    if stated == "not_executed":
        return None
    if not _MICROSECONDS.fullmatch(stated):
        raise ReadError(f"expected a time for execTimeMcs, not {quote(stated[:40])}", layer.place)
    return float(stated) / 1e6


def set_facts(operation: Operation, layer: Layer) -> None:
    """Give the operation its time and kernel, and the names of the layers fused into it."""
    kernel = layer.data.get("primitiveType", "")
    operation.step, operation.seconds = operation.id, seconds(layer)
    operation.backend = _PRECISION.sub("", kernel) or None
    if precision := layer.data.get("runtimePrecision"):
        operation.attrs["runtimePrecision"] = precision
    operation.notes |= {"execOrder": order(layer), "primitiveType": kernel}
    if fused := fused_names(layer):
        operation.notes["originalLayersNames"] = fused


def fused_names(layer: Layer) -> list[str]:
    """Return the names that the file lists. It escapes no commas, so the layer's own is spared."""
    listed, own = layer.data.get("originalLayersNames", ""), layer.name or ""
    before, is_listed, after = f",{listed},".partition(f",{own},")
    return list(filter(None, [*before.split(","), is_listed and own, *after.split(",")]))


def set_layouts(outputs: list[Operand], layer: Layer) -> None:
    """Give each output its order of dimensions. The file has one for each, or one for all."""
    layouts = layer.data.get("outputLayouts", "").split(",")
    for operand, layout in zip(outputs, layouts * len(outputs), strict=False):
        operand.layout = None if layout in ("", "undef") else layout
