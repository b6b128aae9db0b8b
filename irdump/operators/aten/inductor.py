"""Inductor's kernels, beside the operators that it leaves to libraries."""

from irdump.model import Graph, Operation
from irdump.operators.aten import Aten, productless
from irdump.operators.aten.products import PRODUCTS
from irdump.operators.dialect import Rule, rows
from irdump.operators.meanings import Other, Uncounted

_IN_KERNEL = Uncounted("whose products lie inside a generated kernel")
_UNORDERED = Uncounted("as a schedule gives no order of their operands; see --dump kernels")
_PRODUCTS = {
    "cpp": ("mm", "addmm", "bmm", "baddbmm", "flex_attention", "_int_mm"),
    **dict.fromkeys(("triton_red", "triton_per"), ("mm", "bmm")),
}
_LOOPS = "cpp triton triton_poi triton_red triton_per triton_spl triton_for triton_unk"


class Inductor(Aten):
    description = "The kernels that torch.compile generates, and its calls of ATen"
    allows_unused = True
    is_exact = False
    table = Aten.table | rows({f"{_LOOPS} concatenation": Other(), "triton_tem": _IN_KERNEL})

    def rule(self, operation: Operation) -> Rule | None:
        # A small product may become a loop, and a C++ template has the name of any other kernel.
        # Triton's pointwise kernels only add a product's bias, or pad its factors.
        fused = operation.attrs.get("fused")
        products = _PRODUCTS.get(operation.type, ())
        if isinstance(fused, list) and any(name in products for name in fused):
            return _IN_KERNEL
        return super().rule(operation)


class Schedule(Aten):
    description = "The nodes of Inductor's schedule, before and after fusion"
    allows_unused = True
    is_exact = False
    table = rows(
        {"pointwise reduction MultiOutput ConcatKernel ComputedBuffer DynamicScalar": Other()}
    )

    def rule(self, operation: Operation) -> Rule | None:
        if rule := self.table.get(operation.type):
            return rule
        name = operation.type.replace("extern_kernels.", "aten.")
        if ".".join(name.split(".")[:2]) in PRODUCTS:
            return _UNORDERED
        return Other() if productless(name) else None

    def is_kernel(self, graph: Graph) -> bool:
        return graph.name not in ("main", "backward")
