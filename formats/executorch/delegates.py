"""The delegates of a method, and the graphs in those whose payload irdump can read."""

from typing import NamedTuple

from irdump.decoding.flatbuffer import File, Range, Tables
from irdump.formats.executorch import xnnpack
from irdump.formats.executorch.schema import COMPILE_SPEC, DELEGATE, PAYLOAD
from irdump.formats.executorch.storage import Storage
from irdump.model import Graph, UniqueNames, Value
from irdump.notation.literals import quote


class Delegate(NamedTuple):
    backend: str | None
    attrs: dict[str, Value]
    graph: Graph | None


class DelegateReader:
    """Equal partitions share a payload, and so they share a graph."""

    def __init__(self, file: File, storage: Storage, names: UniqueNames) -> None:
        self.file = file
        self.storage = storage
        self.names = names
        self.graphs: dict[Range, Graph] = {}

    def read(self, method: str, delegates: Tables) -> list[Delegate]:
        references = delegates.expect(DELEGATE).tables(DELEGATE.processed)
        places = references.scalars(PAYLOAD.location, "?"), references.scalars(PAYLOAD.index, "I")
        columns = zip(
            delegates.strings(DELEGATE.id),
            map(self.storage.payload, *places),
            delegates.table_vectors(DELEGATE.compile_specs),
            strict=True,
        )
        return [self._delegate(method, index, *fields) for index, fields in enumerate(columns)]

    def _delegate(
        self, method: str, index: int, backend: str | None, payload: Range | None, specs: Tables
    ) -> Delegate:
        attrs: dict[str, Value] = {}
        if specs:
            keys, ranges = specs.strings(COMPILE_SPEC.key), specs.ranges(COMPILE_SPEC.value)
            attrs["compile_specs"] = {
                key or "": self.file.blob(*value) for key, value in zip(keys, ranges, strict=True)
            }
        if payload is None:
            self.file.warn("payload", "a delegate names a payload that is not in the file")
            return Delegate(backend, attrs, None)
        if not xnnpack.is_payload(self.file, payload):
            message = (
                f"the payloads of {quote(backend or '')} are not read, and which arguments of"
                " its calls are results is inferred"
            )
            self.file.warn(f"backend {backend}", message)
            return Delegate(backend, attrs | {"payload": self.file.summary(*payload)}, None)
        if payload not in self.graphs:
            graph = self.graphs[payload] = xnnpack.read(self.file, self.storage, payload)
            self.file.spend(len(method) + len(backend or "") * len(graph.operations))
            graph.name = self.names.take(f"{method}/xnnpack_{index}")
            for operation in graph.operations:
                operation.backend = backend
        return Delegate(backend, attrs, self.graphs[payload])
