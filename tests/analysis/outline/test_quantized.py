"""A QDQ model, whose quantiser has gathered the weights' operations at the top."""

import irdump


def qdq(first_bias=0):
    weights, layers = [], []
    for layer in range(3):
        base, scope = 10 * layer + 10, f"scope [layer.{layer}]"
        weights += [
            f"parameter %{base}: i32[2] = [{first_bias + layer}, 7]",
            f"%{base + 1}: f32[2] = DequantizeLinear(%{base}, %1)",
        ]
        layers += [
            f"%{base + 2}: f32[2] = Add(%{base - 7 if layer else 0}, %{base + 1}) {scope}",
            f"%{base + 3}: f32[2] = Relu(%{base + 2}) {scope}",
        ]
    head = ["irdump 1 from onnx", "attr opsets={ai.onnx=17}", 'graph "g" (%0) -> (%33) {']
    given = ["input %0: f32[2]", "parameter %1: f32[] = 0.5", "%2: f32[2] = Neg(%0)"]
    return irdump.loads("\n".join([*head, *given[:2], *weights, given[2], *layers, "}"]))


def test_integer_biases_are_weights_and_not_structure():
    assert [(row.name, row.repeats) for row in irdump.outline(qdq()).blocks] == [
        ("layer.{0..2}", 3)
    ]
    assert irdump.diff(qdq(), qdq(5), ignore="weights").equal
    assert not irdump.diff(qdq(), qdq(5)).equal


def test_compact_listing_opens_each_block_once():
    assert irdump.dumps(qdq(), "compact").count("layer.{0..2} x 3:") == 1
