"""Runs a module by the meanings of its operators, so that a real runtime can judge the tables.

It takes the product's own path: each record is lowered to the normal form, whose nodes numpy
computes. So it judges every rewrite of the normal form too.
"""

import numpy as np

from irdump.model.walks import postorder
from irdump.transforms.normal.calls import inlined
from irdump.transforms.normal.evaluation import Evaluator
from irdump.transforms.normal.graphs import Fed, normal_form
from irdump.transforms.normal.nodes import INPUT, UNKNOWN


class NotUnderstood(Exception):
    pass


def unknowns(view):
    """The operators and reasons that stand in the way of computing the view."""
    nodes = postorder([view.node], lambda node: [operand.node for operand in node.operands])
    return [
        f"{node.origins[0].type if node.origins else 'operand'}: {node.attr('reason')}"
        for node in nodes
        if node.kind == UNKNOWN and node.attr("reason")
    ]


def outputs_of(module, arrays, constants=()):
    """Each output as an array, or as a `NotUnderstood`.

    The inputs at the positions in `constants` are known beforehand, as shapes and axes must be.
    """
    module = inlined(module)
    inputs = {
        operand_id: array if position in constants else Fed(position, array.shape)
        for position, (operand_id, array) in enumerate(zip(module.main.inputs, arrays, strict=True))
    }
    normal = normal_form(module, inputs)
    nodes = postorder(
        [end.node for end in normal.outputs], lambda node: [at.node for at in node.operands]
    )
    given = {node: np.ravel(arrays[node.attr("position")]) for node in nodes if node.kind == INPUT}
    evaluator = Evaluator(given)
    return [
        NotUnderstood(*reasons) if (reasons := unknowns(end)) else evaluator.numbers(end)
        for end in normal.outputs
    ]


def agree(ours, theirs, tolerance=1e-4):
    """Whether they have one shape, and the same numbers but for rounding."""
    theirs = np.asarray(theirs)
    if theirs.dtype.kind in "iub" and ours.dtype.kind in "iub":
        return ours.shape == theirs.shape and (ours.astype(theirs.dtype) == theirs).all()
    wide = theirs.astype(np.float64)
    return ours.shape == theirs.shape and np.allclose(
        ours, wide, tolerance, tolerance, equal_nan=True
    )
