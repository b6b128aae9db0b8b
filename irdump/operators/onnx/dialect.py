"""The answers to what analyses ask of an ONNX operator."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from irdump.model import CALL, Graph, Module, Operation, Value, fault_detail
from irdump.operators.calls import Call, first_of_each_signature
from irdump.operators.codings import Codings
from irdump.operators.dialect import Rule, words
from irdump.operators.loops import bounded_loop, is_true
from irdump.operators.meanings import Convolution, Meaning, Other, Product, Uncounted
from irdump.operators.onnx import STANDARD_DOMAIN, UNIMPORTED, tables
from irdump.operators.onnx.codings import shown_codings
from irdump.operators.onnx.dtypes import DTYPE_ATTRIBUTES, DTYPES
from irdump.operators.onnx.faults import differing_branches, first_fault, holds_constant
from irdump.operators.onnx.meanings import MEANINGS, scan, softmax
from irdump.operators.onnx.opsets import look_up, missing_import, other_opsets
from irdump.operators.onnx.products import MS, UNCOUNTED
from irdump.operators.onnx.results import RESULTS
from irdump.operators.schemas import (
    Dtypes,
    Fault,
    Lookup,
    Schema,
    SchemaDialect,
    kind_of,
)
from irdump.operators.sharing import Share

if TYPE_CHECKING:
    from irdump.operators.inference.sites import ShapeRule

_OTHER = Other()
_BRANCHES = {"then": "then_branch", "else": "else_branch"}
_NAMED_KINDS = {"type_proto": "string", "sparse_tensor": "tensor"}
# These follow from the operands, are hints, or bear only on training or on further results.
_HARMLESS = words("""
    K N accuracy_level activation_alpha activation_beta broadcast consumed_inputs
    extrapolation_value hidden_size is_test kernel_shape mask_index_type momentum
    noop_with_empty_axes num_outputs onnx_node_name output_sequence qk_matmul_output_mode qk_output
    ratio seed storage_order
""")


class Onnx(SchemaDialect):
    description = "ONNX's operators, and those of com.microsoft"
    is_exact = True
    harmless = _HARMLESS
    optional_attrs = ("opsets",)
    implied_domains = (STANDARD_DOMAIN, "onnx", "")
    restates_shapes = True

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._lookups: dict[tuple[str, str], Lookup] = {}
        self._shares: dict[Hashable, list[Share]] = {}
        self._firsts: dict[int, tuple[Graph, list[int]]] = {}
        self.table = MEANINGS | {
            "Softmax": lambda call: softmax(call, self._opset(call), is_log=False),
            "LogSoftmax": lambda call: softmax(call, self._opset(call), is_log=True),
            "Loop": self._loop,
            "Scan": lambda call: scan(call, self._opset(call)),
        }

    def rule(self, operation: Operation) -> Rule | None:
        operator = self.operator(operation)
        if rule := self.table.get(operator):
            return rule
        return _OTHER if operator in tables.operator_names() and operator not in UNCOUNTED else None

    def shares(self, call: Call) -> list[Share]:
        """Whether an operation is a view follows from its type alone."""
        key = call.operation.type, len(call.operation.outputs), bool(call.operation.subgraphs)
        if key not in self._shares:
            self._shares[key] = super().shares(call)
        return self._shares[key]

    def first_alike(self, graph: Graph) -> Sequence[int]:
        if id(graph) not in self._firsts:
            self._firsts[id(graph)] = graph, first_of_each_signature(graph)
        return self._firsts[id(graph)][1]

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        from irdump.operators.onnx.shape_rules import shape_rules

        return shape_rules(self._opset)

    def _loop(self, call: Call) -> Meaning:
        """Its first input is the most trips, and it goes on while its body gives true."""
        body = self.module.graph(call.operation.subgraphs.get("body"))
        starts = call.input(1) is None or is_true(self, call.graph, call.operation.inputs[1])
        goes_on = body and body.outputs and is_true(self, body, body.outputs[0], body.inputs[1:2])
        inputs = "ng".ljust(len(call.operation.inputs), "c")
        return bounded_loop(call.input_integer(0), bool(starts and goes_on), inputs)

    def codings(self, call: Call) -> Codings:
        return shown_codings(call)

    def is_fallback_backend(self, backend: str) -> bool:
        return backend.removesuffix("ExecutionProvider").lower() == "cpu"

    def precision(self, call: Call, product: Product) -> str | None:
        operator = self.operator(call.operation)
        if operator in (f"{MS}DynamicQuantizeMatMul", f"{MS}DynamicQuantizeLSTM"):
            return "u8"
        if operator.startswith(f"{MS}MatMulNBits"):
            # Below this level the weights are widened, and multiplied in floating point.
            return "i8" if call.operation.attrs.get("accuracy_level") == 4 else None
        factor = call.input(product.factors[0]) if product.factors else None
        return self.dtypes(call.graph).get(factor.id) if factor and not factor.dtype else None

    def defaults(self, call: Call) -> Mapping[str, Value]:
        schema = self.lookup(call.graph, call.operation).schema
        declared = (schema and schema.attributes) or {}
        defaults: dict[str, Value] = {
            name: row.default for name, row in declared.items() if row.default is not None
        }
        meaning = self.meaning(call) if "kernel_shape" in call.operation.attrs else None
        if isinstance(meaning, Convolution) and isinstance(meaning.weight, int):
            # Without it, the weight says so.
            sizes = call.stated_shape(meaning.weight)
            spatial = sizes[1:-1] if meaning.layout.weight == "o*i" else sizes[2:]
            defaults["kernel_shape"] = list(spatial) if sizes else call.peek("kernel_shape")
        return defaults

    def _opset(self, call: Call) -> int:
        """Return the version of the standard operators, which is a recent one if none is stated."""
        return self.opsets(call.graph).get(STANDARD_DOMAIN, 13)

    def opsets(self, graph: Graph) -> Mapping[str, int]:
        """Return the version of each domain that the graph imports."""
        return self._opsets.get(graph.name, {})

    @cached_property
    def _opsets(self) -> dict[str, Mapping[str, int]]:
        """A function may have imports of its own, which hold for the graphs inside it too."""
        by_graph: dict[str, Mapping[str, int]] = {}
        stated = _imports(self.module.attrs)
        # The first IR versions had no imports.
        if not stated and self.module.format == "onnx" and self._ir_version < 3:
            stated = {STANDARD_DOMAIN: 1}
        elif not stated and self.module.dialect != self.module.implied_dialect:
            # Another format that borrows these operators need not name their versions.
            stated = tables.newest_opsets()
        for graph in self.module.graphs:
            inherited = by_graph.get(graph.name, stated)
            own = {**inherited, **_imports(graph.attrs)}
            missing = fault_detail(graph, UNIMPORTED)
            left_out = missing if isinstance(missing, list) else []
            by_graph[graph.name] = {domain: own[domain] for domain in own if domain not in left_out}
            for operation in graph.operations if self.module.graphs[1:] else ():
                for role, name in operation.subgraphs.items():
                    if role != CALL:
                        by_graph.setdefault(name, by_graph[graph.name])
        return by_graph

    @property
    def _ir_version(self) -> int:
        version = self.module.attrs.get("ir_version")
        return version if isinstance(version, int) else 0

    def lookup(self, graph: Graph, operation: Operation) -> Lookup:
        if CALL in operation.subgraphs:
            return self._look_up_function(graph, operation)
        key = graph.name, operation.type
        if key not in self._lookups:
            opsets, is_onnx = self.opsets(graph), self.module.format == "onnx"
            lookup = look_up(self.operator(operation), opsets) if opsets or is_onnx else Lookup()
            # The warnings beside a schema are for other tools, and none reads onnxruntime's files.
            self._lookups[key] = Lookup(lookup.schema) if lookup.schema and not is_onnx else lookup
        return self._lookups[key]

    def _look_up_function(self, graph: Graph, operation: Operation) -> Lookup:
        """A call may leave out any of the function's inputs and outputs, but have no more."""
        domain, _ = tables.split_type(operation.type)
        if domain not in self.opsets(graph) and self.module.format == "onnx":
            return Lookup(None, missing_import(domain))
        return Lookup(self._functions.get(operation.subgraphs[CALL]))

    @cached_property
    def _functions(self) -> dict[str, Schema]:
        return {
            graph.name: Schema(most_inputs=len(graph.inputs), most_outputs=len(graph.outputs))
            for graph in self.module.graphs
        }

    def faults(self, call: Call, schema: Schema) -> Iterable[Fault]:
        opset = self.opsets(call.graph).get(STANDARD_DOMAIN, 0)
        fault = first_fault(call, schema, self._graphs, opset)
        if not fault and call.operation.type == "If":
            fault = differing_branches(*(self._given_by(call, role) for role in _BRANCHES))
        return (fault,) if fault else ()

    def _given_by(self, call: Call, role: str) -> Dtypes:
        """Return the element types of that subgraph's outputs."""
        graph = self._graphs.get(call.operation.subgraphs.get(role, ""))
        return [*map(self.dtypes(graph).get, graph.outputs)] if graph else []

    @cached_property
    def _graphs(self) -> dict[str, Graph]:
        return self.module.graphs_by_name()

    def severity(self, call: Call, fault: Fault) -> str:
        # A branch may be written for other shapes and never run, and a loop's shapes may change.
        is_unsure = fault.rule == "shape_mismatch" and call.graph is not self.module.main
        # onnxruntime turns a Constant into an initializer before it checks anything.
        is_unseen = fault.rule == "unknown_attribute" and call.operation.type == "Constant"
        return "warning" if is_unsure or (is_unseen and holds_constant(call)) else fault.severity

    def operator_names(self) -> Collection[str]:
        return tables.operator_names()

    def attribute_kinds(self, call: Call, schema: Schema) -> Mapping[str, str | None]:
        """Undo what the adapter did: it names element types, and moves graphs elsewhere."""
        declared = schema.attributes or {}
        kinds = {name: kind_of(value) for name, value in call.operation.attrs.items()}
        for name, kind in kinds.items():
            wanted = declared[name].kind if name in declared else None
            if kind == _NAMED_KINDS.get(wanted or "") or _is_named_dtype(name, call, wanted):
                kinds[name] = wanted
        if call.operation.type == "Constant" and holds_constant(call):
            kinds.setdefault("value", None)
        for role in call.operation.subgraphs:
            name, is_listed, _ = role.partition(".")
            kinds[_BRANCHES.get(name, name)] = "graphs" if is_listed else "graph"
        return kinds

    def remedy(self, call: Call, rule: str, subject: str) -> str | None:
        operator = self.operator(call.operation)
        opset = self.opsets(call.graph).get(tables.split_type(operator)[0], 0)
        return other_opsets(operator, opset, rule, subject)

    def result_dtypes(self, call: Call, schema: Schema, inputs: Dtypes) -> Dtypes:
        results = list(super().result_dtypes(call, schema, inputs))
        if results and results[0] is None and (rule := RESULTS.get(call.operation.type)):
            results[0] = rule(call, inputs)
        subgraphs = call.operation.subgraphs
        if graph := self._graphs.get(subgraphs.get("then") or subgraphs.get("body", "")):
            # A Loop's body gives the condition first.
            given = graph.outputs[call.operation.type == "Loop" :]
            for position, output in enumerate(given[: len(results)]):
                operand = None if output is None else graph.operand(output)
                dtype = operand.dtype if operand else None
                # Containers may be wrapped or unwrapped on the way.
                if dtype in DTYPES.values() and call.operation.type in ("If", "Loop", "Scan"):
                    results[position] = dtype
        return results


class OnnxRuntime(Onnx):
    description = "ONNX's operators as onnxruntime's files and profiles name them"

    def operator(self, operation: Operation) -> str:
        # A profile names no domains.
        if operation.type not in tables.operator_names():
            for prefix in (MS, f"{MS}nchwc."):
                if prefix + operation.type in tables.operator_names():
                    return prefix + operation.type
        return operation.type

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        # A profile may name the operations and none of their operands.
        is_bare = isinstance(meaning, Product) and not call.graph.operands
        return Uncounted("shape") if is_bare else meaning


def _is_named_dtype(name: str, call: Call, wanted: str | None) -> bool:
    return (
        wanted == "int"
        and name in DTYPE_ATTRIBUTES
        and call.operation.attrs[name] in DTYPES.values()
    )


def _imports(attrs: Mapping[str, Value]) -> dict[str, int]:
    stated = attrs.get("opsets")
    pairs = stated.items() if isinstance(stated, dict) else ()
    return {domain: version for domain, version in pairs if isinstance(version, int)}
