import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump
from irdump.formats.tflite.scopes import set_scopes
from irdump.model.scopes import scope_text

from support import FIXTURES, parsed

TORCH = "__main__.Net/torch.nn.modules.container.Sequential_stages"


def scopes(module):
    set_scopes(module.main)
    return [scope_text(operation.scope) for operation in module.main.operations]


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("Identity", ""),
        ("model/dense/BiasAdd", "model/dense"),
        ("model/re_lu/Relu;model/add/add1", "model/re_lu"),
        ("model/v1.5/add;model/other/add", "model/v1.5"),
        ("jit(f)/jit(main)/Encoder/Dense_0/add;jit(f)/jit(main)/mul", "Encoder/Dense_0"),
        ("__main__.Net;3", ""),
        ("net.Net/net._Mlp_mlp/torch.nn.modules.linear.Linear_up_proj;1", "mlp/up_proj"),
        ("net.Net/net.Block_3/torch.nn.modules.activation.GELU_act;", "Block.3/act"),
        (f"{TORCH}/torch.nn.modules.activation.ReLU_1;;__main__.Net;", "stages.1"),
    ],
)
def test_scope_follows_the_name_of_the_result(name, scope):
    assert scopes(parsed(f'%9 "{name}" = ADD(%0, %0)')) == [scope]


def test_product_lies_in_its_own_layer_though_a_shared_bias_names_others():
    module = parsed(
        '%1 "m/relu/Relu;m/conv/Conv2D" = CONV_2D(%0, %0)',
        '%2 "m/bn/Norm;m/conv/Conv2D;m/conv_1/Conv2D1" = CONV_2D(%1, %0)',
        '%9 "m/bn_1/Norm;m/conv_9/Conv2D;m/depthwise/depthwise" = DEPTHWISE_CONV_2D(%2, %0)',
    )
    assert scopes(module) == ["m/conv", "m/conv_1", "m/depthwise"]


def test_renamed_output_goes_by_its_filter_and_a_widened_weight_by_its_user():
    module = parsed(
        'parameter %1 "m/head/MatMul"',
        'parameter %2 "m/elsewhere/Const"',
        '%3 "m/head/MatMul_dequantize" = DEQUANTIZE(%1)',
        '%4 "m/elsewhere/Const1" = DENSIFY(%2)',
        '%5 "m/elsewhere/Const2" = DEQUANTIZE(%4)',
        '%6 "m/shift/add" = ADD(%0, %5)',
        '%9 "Identity" = FULLY_CONNECTED(%6, %3)',
    )
    assert scopes(module) == ["m/head", "m/shift", "m/shift", "m/shift", "m/head"]


def test_model_with_flat_names_gets_no_scope_from_its_weights():
    module = parsed(
        'parameter %1 "conv/Kernel"',
        '%2 "conv/Kernel_dequantize" = DEQUANTIZE(%1)',
        '%9 "output" = CONV_2D(%0, %2)',
    )
    assert scopes(module) == ["", ""]


def test_scopes_are_the_module_names_of_pytorch():
    operations = irdump.load(FIXTURES / "tflite/torch_cnn.tflite").main.operations
    products = [op for op in operations if "CONV" in op.type or op.type == "FULLY_CONNECTED"]
    assert [scope_text(operation.scope) for operation in products] == [
        *("stem", "stages.0.0", "stages.0.2", "stages.1.0", "stages.1.2", "up_conv", "head")
    ]


def test_fused_name_that_is_too_long_to_search_goes_by_its_first_part():
    name = "m/relu/Relu" + ";m/conv/Conv2D" * 1000
    assert scopes(parsed(f'%9 "{name}" = CONV_2D(%0, %0)')) == ["m/relu"]


@given(st.text("a/;._1Cconv(jit", max_size=30), st.sampled_from(["ADD", "CONV_2D"]))
def test_any_name_gives_a_scope_with_no_empty_part(name, operator):
    module = parsed('%1 "a/b" = NEG(%0)', f'%9 "{name}" = {operator}(%0, %1)')
    set_scopes(module.main)
    assert all(part and "/" not in part for part in module.main.operations[1].scope)
