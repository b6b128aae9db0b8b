"""Ways to put one fault into an ONNX model. Each raises `NoPlace` where it cannot."""

from onnx import AttributeProto, TensorProto, helper

DTYPES = [
    getattr(TensorProto, name)
    for name in ["FLOAT", "FLOAT16", "INT64", "INT32", "UINT8", "BOOL", "STRING"]
]


class NoPlace(Exception):
    pass


def _pick(random, choices):
    if not (choices := list(choices)):
        raise NoPlace
    return random.choice(choices)


def _node(model, random, is_fit=lambda node: True):
    return _pick(random, filter(is_fit, model.graph.node))


def _tensor_type(values, random, least_rank=0):
    types = [value.type.tensor_type for value in values if value.type.HasField("tensor_type")]
    return _pick(random, [found for found in types if len(found.shape.dim) >= least_rank])


def misspell_operator(model, random):
    _node(model, random).op_type += "x"


def lower_opset(model, random):
    opset = _pick(random, [opset for opset in model.opset_import if opset.version > 1])
    opset.version = random.randrange(min(7, opset.version - 1), opset.version)


def raise_opset(model, random):
    standard = [opset for opset in model.opset_import if not opset.domain]
    _pick(random, [opset for opset in standard if opset.version < 18]).version = 21


def use_unimported_domain(model, random):
    _node(model, random).domain = "com.example"


def drop_input(model, random):
    node = _node(model, random, lambda node: node.input)
    node.input.pop()


def blank_input(model, random):
    node = _node(model, random, lambda node: node.input)
    node.input[random.randrange(len(node.input))] = ""


def add_input(model, random):
    node = _node(model, random, lambda node: node.input)
    node.input.append(node.input[0])


def add_output(model, random):
    _node(model, random).output.append("one_more")


def read_undefined(model, random):
    node = _node(model, random, lambda node: node.input)
    node.input[0] = "undefined"


def add_attribute(model, random):
    _node(model, random).attribute.append(helper.make_attribute("one_more", 1))


def drop_attribute(model, random):
    node = _node(model, random, lambda node: node.attribute)
    del node.attribute[random.randrange(len(node.attribute))]


def change_attribute_kind(model, random):
    node = _node(model, random, lambda node: node.attribute)
    attribute = random.choice(node.attribute)
    value = random.choice([1.5, "one", [1]]) if attribute.type == AttributeProto.INT else 1
    attribute.CopyFrom(helper.make_attribute(attribute.name, value))


def change_input_dtype(model, random):
    found = _tensor_type(model.graph.input, random)
    found.elem_type = random.choice([dtype for dtype in DTYPES if dtype != found.elem_type])


def change_output_dtype(model, random):
    found = _tensor_type(model.graph.output, random)
    found.elem_type = random.choice([dtype for dtype in DTYPES if dtype != found.elem_type])


def change_input_size(model, random):
    found = _tensor_type(model.graph.input, random, least_rank=1)
    random.choice(found.shape.dim).dim_value += 3


def change_input_rank(model, random):
    found = _tensor_type(model.graph.input, random, least_rank=1)
    found.shape.dim.pop()


def move_axis_out_of_range(model, random):
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    axis = _pick(random, [found for found in attributes if found.name == "axis"])
    axis.i = 9


NEED_NO_SHAPES = [
    misspell_operator,
    lower_opset,
    raise_opset,
    use_unimported_domain,
    drop_input,
    blank_input,
    add_input,
    add_output,
    read_undefined,
    add_attribute,
    drop_attribute,
    change_attribute_kind,
    change_input_dtype,
    change_output_dtype,
]
NEED_SHAPES = [change_input_size, change_input_rank, move_axis_out_of_range]
