import pytest

from irdump.formats.frameworks.jax_names import scope


@pytest.mark.parametrize(
    ("op_name", "modules"),
    [
        ("jit(step)/transpose(jvp(Net))/block_0/Dense_1/dot_general", "Net block_0 Dense_1"),
        ("jit(step)/jit(main)/jvp(Net/block_0)/mul", "Net block_0"),
        ("jit(f)/jvp()/while/body/closed_call/checkpoint/rematted_computation/mlp/tanh", "mlp"),
        ("jit(f)/cond/branch_1_fun/body/jit(_where)/select_n", "body"),
        ("jit(f)/attention/jit(softmax)/exp;jit(f)/other/add", "attention softmax"),
        ("jit(f)/vmap(heads)/bhts,bshd->bthd/dot_general", "heads"),
        ("jit(f)/mlp/~/linear/pjit[name=a/b]", "mlp linear"),
        ("model/dense/MatMul", "model dense"),
        ("params['layers'][7]", ""),
    ],
)
def test_scope(op_name, modules):
    assert scope(op_name) == tuple(modules.split())
