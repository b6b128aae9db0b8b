"""Hypothesis strategies for modules with every awkward thing in them."""

from hypothesis import strategies as st

from irdump import Arena, Graph, Module, Operand, Operation, Placement, Ref
from irdump.model import KINDS, ROLES

AWKWARD = ["", "a", "a", 'say "hi"', "two\nlines", "back\\slash", "\x1b[31m", "权重", "inf", "?"]
AWKWARD += ["on", "input", "b", "7", "-3", "%3", "$float", "a b", "//", "x<y>", "\u2028", "}"]

names = st.sampled_from(AWKWARD) | st.text(max_size=6)
int64 = st.integers(-(2**63), 2**63 - 1)
ids = st.integers(-1, 9)
references = st.lists(st.none() | ids, max_size=3)
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**70), 2**70),
    st.floats(),
    st.floats(width=32),
    st.sampled_from([2.0, -0.0, 1e-45, float("nan"), float("-inf"), 2**64 - 1]),
    names,
    st.binary(max_size=5),
    st.builds(Ref, st.integers(0, 3) | names),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
entries = st.dictionaries(names, values, max_size=2)
paths = st.lists(names, max_size=2).map(tuple)
shapes = st.lists(st.none() | int64 | names, max_size=3).map(tuple)


def record(kind, required, /, **optional):
    return st.fixed_dictionaries(required, optional=optional).map(lambda fields: kind(**fields))


placements = record(
    Placement,
    {"arena": names, "offset": int64},
    size=int64,
    holds=names,
    element=ids | st.lists(ids, max_size=2),
    first=ids,
    last=ids,
)
operands = record(
    Operand,
    {"id": ids},
    name=names,
    dtype=st.sampled_from(["f32", "tuple<f32[2],i8[]>"]) | names,
    shape=shapes,
    role=st.sampled_from(ROLES),
    layout=names,
    quantization=entries,
    backend=names,
    placements=st.lists(placements, max_size=2),
    gradient_of=ids,
    view_of=ids,
    updates=ids,
    outer=ids,
    size=int64,
    value=values,
    digest=names,
    external=entries,
    storage=names,
    notes=entries,
)
operations = record(
    Operation,
    {"id": ids, "type": names},
    name=names,
    inputs=references,
    outputs=references,
    attrs=entries,
    subgraphs=st.dictionaries(names, names, max_size=2),
    dependencies=st.lists(ids, max_size=2),
    backend=names,
    stream=ids | names,
    phase=names,
    step=ids,
    backward_step=ids,
    seconds=st.floats(),
    flops=int64,
    scope=paths,
    location=names,
    stack=paths,
    notes=entries,
)
graphs = record(
    Graph,
    {
        "name": names,
        "operands": st.lists(operands, max_size=4, unique_by=lambda record: record.id),
        "operations": st.lists(operations, max_size=3, unique_by=lambda record: record.id),
    },
    kind=st.sampled_from(KINDS),
    inputs=references,
    outputs=references,
    attrs=entries,
    single_assignment=st.booleans(),
    notes=entries,
)
modules = record(
    Module,
    {"graphs": st.lists(graphs, min_size=1, max_size=2, unique_by=lambda record: record.name)},
    format=names,
    producer=names,
    attrs=entries,
    arenas=st.lists(
        record(Arena, {"name": names}, size=int64), unique_by=lambda a: a.name, max_size=2
    ),
    notes=entries,
)
