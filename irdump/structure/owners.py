"""Which tensors are the same bytes."""

from collections.abc import Iterable, Iterator, Sequence

from irdump.model import Graph, Operand, Placement, byte_size
from irdump.model.walks import roots
from irdump.operators.calls import calls
from irdump.operators.sharing import Element, Path, Share, Sharing

Tensor = int | tuple[int, Path]
"""The id of an operand, or the id of a tuple with the path to one of its arrays."""

Pair = tuple[Tensor, Tensor]
"""A tensor, and the earlier one whose bytes it takes."""


def split(tensor: Tensor) -> tuple[int, Path]:
    """Return the operand's id and the path, which is empty for a whole operand."""
    return (tensor, ()) if isinstance(tensor, int) else tensor


class Owners:
    """The tensors of a graph, and for each the one that owns its memory.

    A tuple is no tensor itself: each of its arrays is.
    """

    def __init__(self, graph: Graph, dialect: Sharing) -> None:
        self.graph, self.dialect = graph, dialect
        self.operands = {operand.id: operand for operand in graph.operands}
        self.elements: dict[Tensor, Element] = {}
        self._arrays: dict[int, Sequence[Tensor]] = {}
        self._places: dict[Tensor, list[Placement]] = {}
        for operand in graph.operands:
            if (elements := dialect.elements(operand)) is not None:
                self._arrays[operand.id] = [(operand.id, element.path) for element in elements]
                self.elements.update(zip(self._arrays[operand.id], elements, strict=True))
            for place in operand.placements:
                self._places.setdefault(self.placed(operand, place), []).append(place)

        carries = dialect.carries(graph)
        self.carried = list(self.pairs(carries, graph.outputs, graph.inputs))
        sources: dict[Tensor, Tensor] = {}
        self.joined: list[Pair] = []
        self._ask_dialect(sources)
        for operand in graph.operands:
            # What the graph carries over is its updates, and their bytes are free in between.
            source = operand.updates if operand.view_of is None and not carries else operand.view_of
            if source is None or not self._is_whole(source) or not self._is_whole(operand.id):
                continue
            if operand.view_of is not None or self._may_share(operand.id, source):
                sources.setdefault(operand.id, source)
        self._roots = roots(sources)

    def root(self, tensor: Tensor) -> Tensor:
        """Return the tensor that owns the memory."""
        return self._roots.get(tensor, tensor)

    def tensors(self, operand_ids: Iterable[int | None]) -> list[Tensor]:
        """Return the tensors of those operands."""
        arrays = self._arrays
        present: list[Tensor] = [operand_id for operand_id in operand_ids if operand_id is not None]
        if not arrays:
            return present
        return [tensor for whole in present for tensor in arrays.get(split(whole)[0], (whole,))]

    def placed(self, operand: Operand, place: Placement) -> Tensor:
        """Return the tensor that one of the operand's placements is for."""
        path = (place.element,) if isinstance(place.element, int) else tuple(place.element or ())
        return (operand.id, path) if operand.id in self._arrays else operand.id

    def place(self, tensor: Tensor) -> Placement | None:
        """Return where the plan puts the tensor's value, or None."""
        return next((at for at in self._places.get(tensor, ()) if at.holds is None), None)

    def size(self, tensor: Tensor) -> int | None:
        """Return the tensor's bytes with its padding, or None where they are not known."""
        if isinstance(tensor, int):
            size = byte_size(self.operands[tensor])
        elif (size := self.elements[tensor].size) is None and (place := self.place(tensor)):
            size = place.size
        return size and size + self.padding(tensor)

    def padding(self, tensor: Tensor) -> int:
        """Return the bytes that the tensor's layout takes beyond those of its elements."""
        if isinstance(tensor, int):
            return self.dialect.padding(self.operands[tensor])
        return self.elements[tensor].padding

    def pairs(
        self, shares: list[Share], outputs: Sequence[int | None], inputs: Sequence[int | None]
    ) -> Iterator[Pair]:
        """Yield each tensor among the outputs with the input's tensor that a share gives it."""
        by_output: dict[int, dict[Path, list[Share]]] = {}
        for share in shares:
            if share.output < len(outputs) and share.input < len(inputs):
                by_output.setdefault(share.output, {}).setdefault(share.output_path, []).append(
                    share
                )
        for position, by_path in by_output.items():
            for tensor in self.tensors([outputs[position]]):
                path = split(tensor)[1]
                # A share of a tuple holds for all that is inside it.
                for length in range(len(path) + 1):
                    for share in by_path.get(path[:length], ()):
                        source, inside = inputs[share.input], share.input_path + path[length:]
                        if source is None:
                            continue
                        if (source, inside) in self.elements:
                            yield tensor, (source, inside)
                        elif not inside and self._is_whole(source):
                            yield tensor, source

    def _ask_dialect(self, sources: dict[Tensor, Tensor]) -> None:
        # Under multiple assignment an id stands for several values, and a share is about one.
        for call in calls(self.graph) if self.graph.single_assignment else ():
            outputs, inputs = call.operation.outputs, call.operation.inputs
            if shares := self.dialect.shares(call):
                for tensor, source in self.pairs(shares, outputs, inputs):
                    if self._may_share(tensor, source) and not self._is_planned_apart(
                        tensor, source
                    ):
                        sources[tensor] = source
                        if source in self._places:
                            self._places.setdefault(tensor, self._places[source])
            elif self.dialect.joins(call):
                parts = self.tensors(inputs)
                self.joined += [
                    (whole, part) for whole in self.tensors(outputs[:1]) for part in parts
                ]

    def _is_whole(self, operand_id: int) -> bool:
        return operand_id in self.operands and operand_id not in self._arrays

    def _may_share(self, tensor: Tensor, source: Tensor) -> bool:
        """Return False where a plan gives the tensor bytes of its own, to be copied back later."""
        own, theirs = self._places.get(tensor), self._places.get(source)
        if not own or not theirs:
            return True
        taken = {(place.arena, place.offset) for place in theirs}
        return any((place.arena, place.offset) in taken for place in own)

    def _is_planned_apart(self, tensor: Tensor, source: Tensor) -> bool:
        """Return whether a plan without times places the tensor, and not its source."""
        place = self.place(tensor)
        return place is not None and place.first is None and source not in self._places
