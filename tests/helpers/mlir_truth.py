"""Compares a module with the facts that MLIR's own bindings give of the same text.

The facts are JSON: `functions` have `blocks`, and `module` holds all else. Values are numbered in
each function as they are defined. `facts` makes them from a live module of any bindings.
"""

from collections import Counter

from irdump.formats.mlir.types import decode_type

CALL_ROLES = ("call", "callee", "called", "dispatch")


def facts(root):
    """Return the facts of an operation, which may come from jaxlib's bindings or from IREE's."""
    functions = []

    def operation(live, numbers):
        live = live.operation
        if "function_type" in live.attributes and len(live.regions[0].blocks):
            function = {"name": live.attributes["sym_name"].value}
            functions.append(function)
            position = len(functions) - 1
            function["blocks"] = blocks(live.regions[0], {})
            return {"name": live.name, "function": position}
        return {
            "name": live.name,
            "operands": [numbers.setdefault(value, len(numbers)) for value in live.operands],
            "results": [numbers.setdefault(value, len(numbers)) for value in live.results],
            "result_types": [str(value.type) for value in live.results],
            "regions": [blocks(region, numbers) for region in live.regions],
        }

    def blocks(region, numbers):
        return [
            {
                "arguments": [numbers.setdefault(value, len(numbers)) for value in block.arguments],
                "argument_types": [str(value.type) for value in block.arguments],
                "operations": [operation(live, numbers) for live in block.operations],
            }
            for block in region.blocks
        ]

    return {"module": operation(root, {}), "functions": functions}


class Score:
    """Counts the operations, and lists those that are wrong or that the module leaves open."""

    def __init__(self, module, truth):
        self.module, self.truth = module, truth
        self.total = Counter()
        self.wrong, self.left_out = [], []
        self.pairs = []
        self.graphs = {graph.name: graph for graph in module.graphs}
        self.functions = {}
        for graph in module.graphs:
            if "visibility" in graph.notes:
                name = graph.name.rpartition("::")[2].partition("#")[0]
                self.functions.setdefault(name, []).append(graph)
        self._region(truth["module"]["regions"][0], self.graphs.get("module"), {}, {})

    def _region(self, blocks, graph, numbers, outer):
        """`outer` has the truth's number for each operand of the enclosing graph."""
        operands = graph.operands if graph else []
        numbers = {operand.id: outer.get(operand.outer) for operand in operands}
        nested = []
        for position, block in enumerate(blocks):
            arguments = [
                operand
                for operand in operands
                if operand.role == "input" and operand.notes.get("block", 0) == position
            ]
            self._values(
                "arguments", block["arguments"], block["argument_types"], arguments, numbers
            )
            ours = [
                operation
                for operation in (graph.operations if graph else [])
                if operation.attrs.get("block", 0) == position
            ]
            theirs = [self._function(fact) for fact in block["operations"]]
            theirs = [fact for fact in theirs if fact]
            self.total.update(fact["name"] for fact in theirs)
            if [operation.type for operation in ours] != [fact["name"] for fact in theirs]:
                names = [operation.type for operation in ours], [fact["name"] for fact in theirs]
                self.wrong.append(("operations", *names))
                continue
            for fact, operation in zip(theirs, ours, strict=True):
                results = [operands[operand_id] for operand_id in operation.outputs]
                self._values(fact["name"], fact["results"], fact["result_types"], results, numbers)
                nested.append((fact, operation))
        for fact, operation in nested:
            self.pairs.append((fact, operation))
            inputs = [numbers[operand_id] for operand_id in operation.inputs]
            if inputs != fact["operands"]:
                self.wrong.append((fact["name"], "operands", inputs, fact["operands"]))
            if operation.attrs.get("successors") != fact.get(
                "successors", operation.attrs.get("successors")
            ):
                self.wrong.append((fact["name"], "successors"))
            regions = [region for region in fact.get("regions", []) if region]
            names = [
                name
                for role, name in operation.subgraphs.items()
                if role.rstrip("0123456789") not in CALL_ROLES
            ]
            for position, region in enumerate(regions):
                if position < len(names):
                    self._region(region, self.graphs[names[position]], {}, numbers)
                elif any("function" not in inner for inner in region[0]["operations"]):
                    self.left_out += [(fact["name"], "body")] * len(region[0]["operations"])
                else:
                    self._region(region, None, {}, {})

    def _function(self, fact):
        """Compare a function with its graph. Return any other operation, a declaration included."""
        if "function" not in fact:
            return fact
        function = self.truth["functions"][fact["function"]]
        if not function["blocks"]:
            return {"name": fact["name"], "operands": [], "results": [], "result_types": []}
        self.total[fact["name"]] += 1
        self._region(function["blocks"], self.functions[function["name"]].pop(0), {}, {})
        return None

    def _values(self, name, their_numbers, their_types, operands, numbers):
        if len(operands) != len(their_numbers):
            self.wrong.append((name, "count", len(operands), their_types))
        for number, text, operand in zip(their_numbers, their_types, operands, strict=False):
            numbers[operand.id] = number
            ours = (operand.dtype, operand.shape, operand.layout, operand.quantization)
            if ours == (None,) * 4 and decode_type(text) != ours:
                self.left_out.append((name, "type"))
            elif ours != decode_type(text):
                self.wrong.append((name, "type", ours, text))
