"""Compares ChainerX graphs with the `.truth.json` that was recorded beside their dump."""

DTYPES = {"float16": "f16", "float32": "f32", "float64": "f64"}


def assert_equals_truth(module, truths):
    for graph, truth in zip(module.graphs, truths, strict=True):
        arrays = [operand for operand in graph.operands if operand.gradient_of is None]
        address = {None: None} | {array.id: array.notes["address"] for array in arrays}
        with_gradient = {operand.gradient_of for operand in graph.operands}
        creator = {array: op.notes["address"] for op in graph.operations for array in op.outputs}

        assert [address[array] for array in graph.outputs] == [truth["root"]]
        assert graph.inputs == [array.id for array in arrays if array.id not in creator]
        assert _by_address(
            {
                "address": address[array.id],
                "rank": array.notes["rank"],
                "shape": list(array.shape),
                "dtype": array.dtype,
                "body": None if array.notes["body"] == "gone" else array.notes["body"],
                "has_grad": array.id in with_gradient,
                "creator": creator.get(array.id),
            }
            for array in arrays
        ) == _by_address(array | {"dtype": DTYPES[array["dtype"]]} for array in truth["arrays"])
        # The text does not hold an operation's list of outputs.
        assert _by_address(
            {
                "address": operation.notes["address"],
                "name": operation.type,
                "rank": operation.notes["rank"],
                "inputs": [address[array] for array in operation.inputs],
                "outputs": None,
            }
            for operation in graph.operations
        ) == _by_address(op | {"outputs": None} for op in truth["ops"])


def _by_address(records):
    return sorted(records, key=lambda record: record["address"])
