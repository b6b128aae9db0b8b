"""Generated models of any size, built with their formats' own packages."""


def _onnx_model(nodes, values, weights):
    """Return the bytes of a model whose input is the first value, and whose output is the last."""
    from onnx import helper

    graph = helper.make_graph(nodes, "main", values[:1], values[-1:], weights, None, values[1:-1])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def onnx_chain(count, is_typed=True):
    """Return a model of five-node residual blocks, named as PyTorch's exporter would.

    One that is not typed states only its input, with a symbol for the batch.
    """
    from onnx import TensorProto, helper

    names, nodes = ["x"], []
    for index in range(count):
        block, position = divmod(index, 5)
        kind = ("MatMul", "Add", "Relu", "Transpose", "Add")[position]
        second = {0: ["w"], 1: ["b"], 4: [names[5 * block]]}.get(position, [])
        attributes = {"perm": [0, 2, 1]} if kind == "Transpose" else {}
        node = f"/block.{block}/{kind}_{position}"
        names.append(f"{node}_output_0")
        nodes.append(helper.make_node(kind, [names[-2], *second], names[-1:], node, **attributes))
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 16, 16]) for name in names]
    if not is_typed:
        first = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 16, 16])
        values = [first, helper.make_empty_tensor_value_info(names[-1])]
    weights = [
        helper.make_tensor("w", TensorProto.FLOAT, [16, 16], bytes(1024), raw=True),
        helper.make_tensor("b", TensorProto.FLOAT, [16], bytes(64), raw=True),
    ]
    return _onnx_model(nodes, values, weights)


def onnx_weights(layers, width):
    """Return a model with few nodes, and square weights stored inside the file."""
    from random import Random

    from onnx import TensorProto, helper

    noise = Random(0).randbytes(4 * width * width)
    names = [f"h{layer}" for layer in range(layers + 1)]
    nodes = [helper.make_node("MatMul", [names[n], f"w{n}"], [names[n + 1]]) for n in range(layers)]
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]) for name in names]
    weights = [
        helper.make_tensor(f"w{n}", TensorProto.FLOAT, [width, width], noise, raw=True)
        for n in range(layers)
    ]
    return _onnx_model(nodes, values, weights)


def tflite_chain(count):
    """Return a model in which ADD, with a fused activation, and TANH take turns."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def make(kind, **fields):
        record = getattr(schema, f"{kind}T")()
        vars(record).update(fields)
        return record

    fused = {
        "builtinOptionsType": schema.BuiltinOptions.AddOptions,
        "builtinOptions": make("AddOptions", fusedActivationFunction=1),
    }
    operators = [
        make("Operator", opcodeIndex=1, inputs=[at], outputs=[at + 1])
        if at % 2
        else make("Operator", inputs=[at, max(at - 1, 0)], outputs=[at + 1], **fused)
        for at in range(count)
    ]
    tensors = [
        make("Tensor", name=f"block_{at // 2}/t{at}", shape=[1, 16, 16, 8])
        for at in range(count + 1)
    ]
    codes = [
        make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)
        for code in (schema.BuiltinOperator.ADD, schema.BuiltinOperator.TANH)
    ]
    graph = make(
        "SubGraph", name="main", tensors=tensors, operators=operators, inputs=[0], outputs=[count]
    )
    model = make(
        "Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=[make("Buffer")]
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
