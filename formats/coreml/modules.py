"""A whole model: the functions of a program, or the stages of a pipeline."""

from irdump.decoding import weights
from irdump.decoding.protobuf.schema import Message, text
from irdump.errors import ReadError
from irdump.formats.coreml.constants import Constants
from irdump.formats.coreml.features import compiled_attrs, feature_attrs, feature_type
from irdump.formats.coreml.files import (
    CONVERT_AGAIN,
    KINDS,
    PIPELINES,
    PROGRAM,
    is_specification,
    model_file,
)
from irdump.formats.coreml.graphs import function_graphs
from irdump.formats.coreml.program import Program
from irdump.formats.coreml.scopes import add_scopes
from irdump.model import CALL, Graph, GraphBuilder, Module, UniqueNames, Value
from irdump.model.index import present
from irdump.notation.literals import quote
from irdump.plugin.source import Source

_MOST_NESTED_PIPELINES = 20
_CONVERTER = "com.github.apple.coremltools.version"


def read_module(source: Source) -> Module:
    file = model_file(source)
    reader = ModuleReader(file)
    try:
        if is_specification(file):
            reader.add_specification()
        else:
            from irdump.formats.coreml.text import parse

            reader.add_program(parse(file))
    except ReadError as error:
        error.file = file.name
        raise
    module = reader.module
    for graph in module.graphs:
        add_scopes(graph)
    reader.contents.ties.name_shared(module)
    return module


class ModuleReader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.module = Module("coreml")
        self.contents = Constants(source)
        self.names = UniqueNames()

    def add_program(self, program: Program, default: str = "", prefix: str = "") -> list[Graph]:
        """Add the graphs of a program, and return those of its functions, the default one first."""
        self.module.notes |= program.attrs
        match program.attrs.get("buildInfo"):
            case {"coremltools-version": str(version)}:
                self.module.producer = f"coremltools {version}"
        functions = sorted(program.functions, key=lambda other: other.name != (default or "main"))
        self.source.budget.spend(len(prefix) * len(functions))
        names = [self.names.take(prefix + function.name) for function in functions]
        graphs = []
        for function, name in zip(functions, names, strict=True):
            added = function_graphs(function, name, self.contents, self.names)
            added[0].attrs = compiled_attrs(added[0].attrs)
            self.module.graphs += added
            graphs.append(added[0])
        return graphs

    def add_specification(self) -> None:
        # Only this form needs protobuf, which is slow to import.
        from irdump.formats.coreml.specification import ProgramReader

        self.programs = ProgramReader(self.source)
        model = self.programs.messages.root("Model")
        self._add_model(model, "", 0)
        self.module.notes["specification_version"] = model.version
        metadata = model.description.metadata
        entries: dict[str, Value] = {
            text(entry.key): text(entry.value) for entry in metadata.entries
        }
        if version := entries.get(_CONVERTER):
            self.module.producer = f"coremltools {version}"
        for key in ("author", "description", "license", "version"):
            if stated := getattr(metadata, key):
                entries[key] = text(stated)
        if entries:
            self.module.notes["metadata"] = dict(sorted(entries.items()))

    def _add_model(self, model: Message, prefix: str, depth: int) -> Graph | None:
        """Add the graphs of a program or a pipeline, and return the one that runs by default."""
        number, content = _content(model)
        description = model.description
        if number in PIPELINES:
            if depth > _MOST_NESTED_PIPELINES:
                raise ReadError(
                    f"nests pipelines deeper than the limit of {_MOST_NESTED_PIPELINES}"
                )
            messages, is_bare = self.programs.messages, KINDS[number] == "pipeline"
            holder = messages.decode("Pipeline" if is_bare else "PipelineHolder", content)
            return self._add_pipeline(holder if is_bare else holder.pipeline, model, prefix, depth)
        if number != PROGRAM:
            return None
        program = self.programs.program(content)
        graphs = self.add_program(program, text(description.default_function), prefix)
        inputs = {prefix + text(stated.name): stated.inputs for stated in description.functions}
        for graph in graphs:
            graph.attrs |= feature_attrs(
                inputs.get(graph.name, () if inputs else description.inputs)
            )
        return graphs[0] if graphs else None

    def _add_pipeline(self, pipeline: Message, model: Message, prefix: str, depth: int) -> Graph:
        """Add a graph with an operation for each stage, wired by the names of their features."""
        features = model.description.inputs
        graph = Graph(self.names.take(f"{prefix}main"), attrs=feature_attrs(features))
        self.module.graphs.append(graph)
        builder = GraphBuilder[str](graph)
        for feature in features:
            dtype, shape, _ = feature_type(feature)
            builder.add_input(text(feature.name), dtype=dtype, shape=shape)
        for index, lazy in enumerate(pipeline.models):
            name = text(pipeline.names[index]) if index < len(pipeline.names) else f"model{index}"
            self.source.budget.spend(len(prefix))
            stage = self.programs.messages.decode("Model", lazy)
            self._add_stage(
                builder, stage, name, self._add_model(stage, f"{prefix}{name}/", depth + 1)
            )
        graph.outputs = [builder[text(feature.name)] for feature in model.description.outputs]
        return graph

    def _add_stage(
        self, builder: GraphBuilder[str], stage: Message, name: str, callee: Graph | None
    ) -> None:
        number, content = _content(stage)
        kind = KINDS.get(number, "?")
        if callee:
            inputs = [callee.operands[given].name or "" for given in present(callee.inputs)]
            results = [callee.operands[result] for result in present(callee.outputs)]
            outputs = [(result.name or "", result.dtype, result.shape) for result in results]
        else:
            inputs = [text(feature.name) for feature in stage.description.inputs]
            outputs = [
                (text(feature.name), *feature_type(feature)[:2])
                for feature in stage.description.outputs
            ]
        operation = builder.add_operation(kind, inputs, [], name=name)
        # A stage may give a feature a new value under its old name.
        for output, dtype, shape in outputs:
            result = builder.define(output)
            result.dtype, result.shape = dtype, shape
            operation.outputs.append(result.id)
        if callee:
            operation.subgraphs[CALL] = callee.name
            return
        message = f"the stage {quote(name)} is a {kind} model, and is shown as one operation"
        remedy = f"; {CONVERT_AGAIN}" if kind.startswith("neuralNetwork") else ""
        self.source.warn_once(kind, message + remedy)
        place = self.programs.messages.locate(content)
        operation.attrs["parameters"] = weights.blob_summary(self.source, *place)


def _content(model: Message) -> tuple[int, bytes]:
    """Return the number of the field that holds the model, which tells its kind, and its bytes."""
    fields = ((field.number, content) for field, content in model.ListFields())
    return next(((number, content) for number, content in fields if number in KINDS), (0, b""))
