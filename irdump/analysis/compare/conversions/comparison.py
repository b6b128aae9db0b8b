"""Brings two modules into the normal form, has them verified, and sums up."""

from collections.abc import Iterator
from typing import NamedTuple

from irdump.analysis.compare.changes import Agreement, Change, Occurrence, Pair, Place
from irdump.analysis.compare.conversions.ends import (
    Feeding,
    channel_order,
    feedings,
    listed,
    order_by_name,
)
from irdump.analysis.compare.conversions.findings import NOT_COMPARED
from irdump.analysis.compare.conversions.pairs import value_pairs
from irdump.analysis.compare.conversions.sides import OUTPUT, Side
from irdump.analysis.compare.conversions.verification import Verification
from irdump.model import Module
from irdump.model.nesting import Nesting
from irdump.notation.literals import counted, format_type
from irdump.operators.meanings import Convolution, Normalization
from irdump.transforms.normal.arrangements import TOO_SMALL
from irdump.transforms.normal.calls import inlined
from irdump.transforms.normal.graphs import Normal, normal_form
from irdump.transforms.normal.nodes import INPUT, UNKNOWN, family

_LAYOUTS = {"bf*": "NCHW", "b*f": "NHWC"}
_ONLY_MAIN = "only the main graphs are compared; choose another with --graph"
_GROWTHS = (4, 16, 64, 256, 1024)


class Comparison(NamedTuple):
    modules: tuple[Module, Module]
    """With their calls inlined. Places and pairs refer to these."""
    changes: list[Change]
    weights_not_compared: int
    agreement: Agreement
    pairs: list[Pair]
    operations: dict[tuple[str, int], tuple[str, int]]


def by_meaning(a: Module, b: Module, ignored: set[str]) -> Comparison:
    a, b = inlined(a), inlined(b)
    (fed_a, one), (fed_b, other) = _at_fitting_sizes(a, b)
    ends = listed(a.main, a.main.outputs), listed(b.main, b.main.outputs)
    outputs = other.outputs
    if len(ends[1]) == len(outputs):
        outputs = [outputs[at] for at in order_by_name(*ends)]
    remarks = [
        f"input {at} has its channels elsewhere" for at, _, order in fed_b.inputs.values() if order
    ]
    for at, (view_a, view_b) in enumerate(zip(one.outputs, outputs, strict=False)):
        if order := channel_order(view_b.shape, view_a.shape):
            outputs[at] = other.terms.transpose(view_b, order)
            remarks.append(f"output {at} has its channels elsewhere")
    verification = Verification(Side(one, one.outputs), Side(other, outputs), ignored)
    for change in (*_changes_of_inputs(fed_a, fed_b), *_other_graphs(a, b)):
        verification.findings.changes.add((change.kind, change.field, change.subject), change)
    remarks = [*_remarks(verification), *remarks]
    operations = {
        (a.main.name, origin.id): (b.main.name, partner.origins[-1].id)
        for node, partner in verification.partners.items()
        for origin in (node.origins if partner.origins else ())
    }
    return Comparison(
        (a, b),
        verification.findings.changes.listed(),
        len(verification.uncompared),
        _agreement(verification, remarks, fed_a.sizes or fed_b.sizes),
        value_pairs(verification),
        operations,
    )


def _at_fitting_sizes(a: Module, b: Module) -> list[tuple[Feeding, Normal]]:
    """Return both sides, at larger sizes if some window does not fit, as with raw audio."""

    def grown(growth: int) -> list[tuple[Feeding, Normal]]:
        return [(fed, normal_form(fed.module, fed.inputs)) for fed in feedings(a, b, growth)]

    def fits(sides: list[tuple[Feeding, Normal]]) -> bool:
        return not any(TOO_SMALL in normal.shared.reasons for _, normal in sides)

    sides = grown(1)
    if fits(sides) or not any(fed.sizes for fed, _ in sides):
        return sides
    # Where the last window has only one place, a fault behind it may not show.
    return next((grown(2 * growth) for growth in _GROWTHS if fits(grown(growth))), sides)


def _changes_of_inputs(a: Feeding, b: Feeding) -> Iterator[Change]:
    graphs = a.module.main, b.module.main
    if len(a.inputs) != len(b.inputs):
        old, new = (counted(len(side.inputs), "input") for side in (a, b))
        occurrence = Occurrence(Place(graphs[0].name), Place(graphs[1].name), old, new)
        yield Change("changed", "inputs", 1, [], [], [occurrence], "graph")
    for ids in zip(a.inputs, b.inputs, strict=False):
        operands = listed(graphs[0], ids[:1]) + listed(graphs[1], ids[1:])
        shapes = a.inputs[ids[0]].shape, b.inputs[ids[1]].shape
        families = {"float" if at.quantization else family(at.dtype) for at in operands if at.dtype}
        if shapes[0] != shapes[1] or len(families) > 1:
            old, new = (
                format_type(at.dtype, shape) for at, shape in zip(operands, shapes, strict=True)
            )
            one, other = (Place(graphs[at].name, [], [ids[at]]) for at in (0, 1))
            field = "shape" if shapes[0] != shapes[1] else "dtype"
            yield Change("changed", field, 1, [], [], [Occurrence(one, other, old, new)], "input")


def _other_graphs(a: Module, b: Module) -> Iterator[Change]:
    if not (a.main.outputs or b.main.outputs):
        both = [Occurrence(Place(a.main.name), Place(b.main.name))]
        yield Change(NOT_COMPARED, "outputs", 1, [], [], both, "graph", detail="it has no outputs")
    for at, module in enumerate((a, b)):
        for name in Nesting(module).top_level:
            if name != module.main.name:
                where = [Occurrence.on_one_side(at, Place(name))]
                yield Change(NOT_COMPARED, None, 1, [], [], where, "graph", detail=_ONLY_MAIN)


def _remarks(verification: Verification) -> Iterator[str]:
    """Yield what the conversion did that changes nothing."""
    if verification.transposed:
        yield f"{counted(len(verification.transposed), 'weight')} transposed"
    sides = [side.normal.meanings.values() for side in (verification.a, verification.b)]
    norms = [
        sum(isinstance(at, Normalization) and bool(at.statistics) for at in side) for side in sides
    ]
    if norms[0] != norms[1]:
        yield f"{counted(abs(norms[0] - norms[1]), 'batch norm')} folded"
    layouts = [
        {_LAYOUTS.get(at.layout.image or "") for at in side if isinstance(at, Convolution)}
        for side in sides
    ]
    if layouts[0] != layouts[1] and all(len(own) == 1 and None not in own for own in layouts):
        yield f"{layouts[0].pop()} -> {layouts[1].pop()}"


def _agreement(verification: Verification, remarks: list[str], sizes: dict[str, int]) -> Agreement:
    counts = [
        [node for node in side.nodes if node.kind not in (INPUT, OUTPUT)]
        for side in (verification.a, verification.b)
    ]
    sound = [
        node
        for node in counts[0]
        if node in verification.partners
        and node not in verification.findings.faulty
        and UNKNOWN not in (node.kind, verification.partners[node].kind)
    ]
    weights = {weight.id for view in verification.a.constants for weight in view.node.weights}
    return Agreement(
        len(sound),
        max(map(len, counts)),
        len(weights & verification.compared - verification.findings.faulty_weights),
        len(weights),
        verification.largest_error,
        remarks,
        sizes,
    )
