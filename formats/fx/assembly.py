"""From one stage of a frame to a module."""

from irdump.formats.frameworks.torch_arguments import number_steps
from irdump.formats.fx import inputs, training
from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.frames import SCHEDULES, Stage
from irdump.formats.fx.printed import Printed, read_graphs, read_inputs
from irdump.formats.fx.scopes import set_scopes
from irdump.model import Graph, Module, UniqueNames
from irdump.plugin.source import Source

_EXPORTED = "ExportedProgram:"


def read_stage(stage: Stage, source: Source) -> Module:
    """Return the stage as a module, with its forward and backward graphs joined."""
    names = UniqueNames()
    halves = [_read_half(stage, at, source, names) for at in range(len(stage.parts))]
    main = halves[0].graphs[0]
    graphs = [graph for half in halves for graph in half.graphs]
    with_effects = {name for half in halves for name in half.with_effects}
    takes_tangents = any(map(training.is_tangent, main.operands[: len(main.inputs)]))
    is_joint = stage.name == "joint" or (takes_tangents and stage.parts[0].has("_flatten_spec("))
    if halves[1:]:
        training.set_phase(halves[0].graphs, "forward")
        training.set_phase(halves[1].graphs, "backward")
    if halves[1:] and stage.name not in SCHEDULES:
        backward = graphs.pop(len(halves[0].graphs))
        with_effects |= {main.name} if backward.name in with_effects else set()
        training.join(main, backward, source)
    elif halves[1:]:
        # A schedule does not say which of its buffers the backward pass knows by which name.
        halves[1].graphs[0].name = "backward"
    elif is_joint:
        training.mark_joint(main)
    elif takes_tangents:
        training.set_phase(graphs, "backward")
    if not halves[1:] and any(operand.gradient_of is not None for operand in main.operands):
        training.split_phases(main)

    module = Module("fx", graphs=graphs)
    if stage.name in SCHEDULES or stage.name == "kernels":
        module.dialect = "inductor" if stage.name == "kernels" else "inductor_schedule"
        with_effects = {graph.name for graph in graphs}
        for graph in graphs:
            graph.kind = "sequence"
    number_steps(graphs, with_effects)
    inputs.set_ends_apart(main)
    if source.origins:
        set_scopes(main)
    if not stage.frame.is_bare:
        module.notes |= {"frame": stage.frame.name, "stage": stage.title}
    return module


def _read_half(stage: Stage, position: int, source: Source, names: UniqueNames) -> Printed:
    excerpt = stage.parts[position]
    text = excerpt.text()
    if stage.name in SCHEDULES:
        from irdump.formats.fx.schedules import read_schedule

        known = _stated_inputs(stage, position, source)
        half = Printed(read_schedule(excerpt, text, known, source, names), set())
    elif stage.name == "kernels":
        from irdump.formats.fx.kernels import read_calls

        half = Printed(read_calls(excerpt, text, source, names), set())
    else:
        half = read_graphs(excerpt, text, source, names)
    graph = half.graphs[0]
    if _is_exported(excerpt, text):
        inputs.apply_signature(graph, text, source)
    elif any(
        str(operand.name).startswith(("L_", "G_"))
        for operand in graph.operands[: len(graph.inputs)]
    ):
        inputs.name_dynamo_inputs(graph)
    elif not position and not stage.aside:
        inputs.name_lowered_inputs(graph, stage.frame, source)
    return half


def _is_exported(excerpt: Excerpt, text: str) -> bool:
    before = excerpt.open().text[max(0, excerpt.start - 100) : excerpt.start]
    return _EXPORTED in before or "\nGraph signature:" in text


def _stated_inputs(stage: Stage, position: int, source: Source) -> Graph:
    """Return the inputs of the graph that a schedule was made from, or else an empty graph."""
    lowered = stage.frame.only("post_grad") or stage.frame.only("aot")
    if not lowered or stage.aside or len(lowered.parts) != len(stage.parts):
        return Graph()
    return read_inputs(lowered.parts[position].text(), source)
