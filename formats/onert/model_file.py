"""Adds what only the TFLite or Circle file says: names, dtypes, contents and attributes.

onert numbers a subgraph's tensors and operators as the file does, and gives what it adds higher
numbers.
"""

from collections import defaultdict
from copy import deepcopy

from irdump.errors import ReadError, UsageError
from irdump.formats.native.graph_dumper import Call
from irdump.formats.onert.matching import Subgraph, Warn
from irdump.model import Graph, Module, Operand, Operation, Shape, byte_size
from irdump.model.index import present
from irdump.notation.brief import brief_line
from irdump.notation.literals import counted, format_type, quote
from irdump.operators.onert import MERGED, RENAMED, folded


def add_model(built: list[tuple[Graph, Subgraph]], model: Module, warn: Warn) -> None:
    """Add the model's facts to each graph that it matches. Raise `ReadError` for another model."""
    if model.format not in ("tflite", "circle"):
        raise UsageError(f"the model of an onert log is TFLite or Circle, not {model.format}")
    numbered = [(graph, part, part.number) for graph, part in built if part.number is not None]
    causes = {graph.name: _mismatch(part, number, model) for graph, part, number in numbered}
    # A log of several models fits each of their files only in part.
    mains = [graph.name for graph, _, number in numbered if number == 0]
    if len(mains) <= 1 or all(causes[name] for name in mains):
        for name, cause in causes.items():
            if cause:
                raise ReadError(
                    f"the model does not match the log: {cause}", f"graph {quote(name)}"
                )
    matched = [(graph, part, number) for graph, part, number in numbered if not causes[graph.name]]
    holders: dict[str, list[Operand]] = defaultdict(list)
    for graph, subgraph, number in matched:
        for operand, tensor in _add(graph, subgraph, model.graphs[number]):
            holders[tensor.storage or f"tensor_{number}_{tensor.id}"].append(operand)
    for storage, operands in holders.items():
        for operand in operands if len(operands) > 1 else ():
            operand.storage = storage
    if len(matched) < len(built):
        warn(f"the model adds nothing to {counted(len(built) - len(matched), 'graph')} of the log")


def _mismatch(subgraph: Subgraph, number: int, model: Module) -> str | None:
    """Return how the log differs from the model's subgraph of that number, or None."""
    if number >= len(model.graphs):
        return f"the model has only {counted(len(model.graphs), 'subgraph')}"
    theirs, lowering = model.graphs[number], subgraph.lowering
    block = lowering.before or lowering.block
    calls = {call.id: call for call in block.calls}
    for operation in theirs.operations:
        call = calls.pop(operation.id, None)
        if call is None and block.is_closed:
            return f"the log lacks the model's `{brief_line(operation)}`"
        if call and not _is_same(call, operation, theirs):
            ours = brief_line(call.operation())
            return f"the log has `{ours}` where the model has `{brief_line(operation)}`"
    for call in calls.values():
        if call.type != "Permute" and not call.type.endswith("Loss"):
            return f"the model lacks the log's `{brief_line(call.operation())}`"
    # A program may resize the inputs before onert compiles the model.
    resizable = set(theirs.inputs)
    for operand_id, info in lowering.infos.items():
        tensor = theirs.operand(lowering.original(operand_id))
        if tensor is None or tensor.id in resizable:
            continue
        if _conflict(info.shape, tensor.shape):
            shapes = format_type(None, info.shape), format_type(None, tensor.shape)
            return f"%{operand_id} is {shapes[0]} in the log and {shapes[1]} in the model"
        stored = byte_size(tensor) if tensor.role in ("constant", "parameter") else 0
        if info.size and info.size != stored:
            return f"%{operand_id} has {info.size} bytes of data in the log, {stored} in the model"
    return None


def _is_same(call: Call, operation: Operation, theirs: Graph) -> bool:
    names = (operation.type, RENAMED.get(operation.type), MERGED.get(operation.type))
    if folded(call.type) not in [folded(name) for name in names if name]:
        return False
    pairs = _operand_pairs(call, operation)
    # A number that the file does not have is one that a pass has put in a tensor's place.
    return pairs is not None and all(
        ours == tensor or (ours is not None and tensor is not None and not theirs.operand(ours))
        for ours, tensor in pairs
    )


def _operand_pairs(call: Call, operation: Operation) -> list[tuple[int | None, int | None]] | None:
    """Return the log's operand and the file's tensor at each position, if there are as many."""
    # onert pads the outputs of an LSTM with omitted ones.
    outputs = present(call.outputs)
    if (len(call.inputs), len(outputs)) != (len(operation.inputs), len(operation.outputs)):
        return None
    return list(zip([*call.inputs, *outputs], operation.inputs + operation.outputs, strict=True))


def _conflict(ours: Shape | None, theirs: Shape | None) -> bool:
    if ours is None or theirs is None:
        return False
    pairs = zip(ours, theirs, strict=False)
    return len(ours) != len(theirs) or any(isinstance(b, int) and a != b for a, b in pairs)


def _add(graph: Graph, subgraph: Subgraph, theirs: Graph) -> list[tuple[Operand, Operand]]:
    """Add the facts, and return each operand that reads a weight of the file, with that weight."""
    lowering = subgraph.lowering
    tensors: dict[int | None, Operand] = {tensor.id: tensor for tensor in theirs.operands}
    for call in (lowering.before or lowering.block).calls:
        if operator := theirs.operation(call.id):
            pairs = _operand_pairs(call, operator) or []
        elif (ends := call.inputs + call.outputs) in subgraph.plain_copies:
            # Any other Permute may convert the layout or the dtype.
            pairs = [(ends[0], ends[1]), (ends[1], ends[0])]
        else:
            continue
        for ours, known in pairs:
            if ours is not None and known in tensors:
                tensors.setdefault(ours, tensors[known])
    # Where the log states no signature, the graph's inputs are all that nothing writes.
    loose = set() if lowering.signature and lowering.after else set(graph.inputs)
    stored, weights = set(), []
    for operand in graph.operands:
        if tensor := tensors.get(lowering.original(operand.id)):
            if operand.id in loose:
                operand.role = tensor.role
            _add_tensor(operand, tensor, lowering.is_training)
            if operand.role not in (None, "input"):
                stored.add(operand.id)
            # Training copies each weight, so as to change it.
            if operand.role == "parameter" and not lowering.is_training:
                weights.append((operand, tensor))
    graph.inputs = [operand_id for operand_id in graph.inputs if operand_id not in stored]
    for operation in graph.operations:
        if operator := theirs.operation(operation.id):
            operation.attrs, operation.scope = deepcopy(operator.attrs), operator.scope
            if operator.type in MERGED:
                operation.attrs["operator"] = operator.type
    return weights


def _add_tensor(operand: Operand, tensor: Operand, is_training: bool) -> None:
    operand.name, operand.dtype = tensor.name, tensor.dtype
    operand.quantization = deepcopy(tensor.quantization)
    if operand.shape is None:
        operand.shape = tensor.shape
    if operand.role in ("constant", "parameter"):
        operand.value, operand.size = deepcopy(tensor.value), tensor.size
        operand.digest, operand.contents = tensor.digest, tensor.contents
        # In training, `parameter` marks the weights that are trained.
        if not is_training:
            operand.role = tensor.role
