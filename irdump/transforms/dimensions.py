"""Gives symbolic dimensions their sizes."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import repeat

from irdump.errors import IrdumpWarning, UsageError
from irdump.model import Dimension, Module, Operand, Shape
from irdump.model.index import present
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import format_value, printable, quote
from irdump.notation.short import short_text
from irdump.operators.expressions import symbols_of
from irdump.operators.made_up import is_made_up_dimension
from irdump.operators.size_text import identifiers, size_of, stated_size
from irdump.transforms.inference import with_shapes

UNNAMED = "?"

_NAME = re.compile(r"[^\W\d][\w.]*+(?!\()")
_INNER_SHAPE = re.compile(r"(?<=\[)[^\[\]]+(?=\])")
_MOST_FLAGS = 4


def bind_dimensions(module: Module, sizes: Mapping[str, int]) -> Module:
    """Return a module with those names replaced in every shape, and `2*n` and the like worked out.

    The name `?` stands for every dimension that is unknown, and has no name or a made-up one.
    """
    typed = with_shapes(module)
    known = bindable_names(module, typed)
    # A formula has an identifier for a name that is none.
    names = {identifier: name for name, identifier in identifiers(known).items()}
    sizes = {name if name in known else names.get(name, name): sizes[name] for name in sizes}
    check_dimension_names(sizes, known)
    if typed is not module:
        module, sizes = _with_true_labels(module, typed, sizes)
    for name, size in module.profiled_dimensions.items():
        if sizes.get(name, size) != size:
            remedy = "choose other runs with --runs" if module.run_groups else "leave out --dim"
            raise UsageError(
                f"the profile ran with {printable(name)}={format_value(size)}; {remedy}"
            )
    negative: dict[str, int] = {}

    def bind(dimension: str | None) -> Dimension:
        if dimension is not None and dimension in sizes:
            return sizes[dimension]
        if UNNAMED in sizes and _is_unnamed(dimension):
            return sizes[UNNAMED]
        if dimension is None:
            return None
        bound = _NAME.sub(lambda match: str(sizes.get(match[0], match[0])), dimension)
        size = dimension if bound == dimension else _simplified(bound)
        if isinstance(size, int) and size < 0:
            negative[dimension] = size
            return bound
        return size

    module = _with_dimensions(module, bind)
    for expression, size in list(negative.items())[:1]:
        others = f", and so do {len(negative) - 1} more" if len(negative) > 1 else ""
        message = f"the dimension {quote(expression)} comes to a negative size, {size}{others}"
        warnings.warn(f"{message}; it stays unknown", IrdumpWarning, stacklevel=2)
    if UNNAMED in sizes:
        module = replace(module, guessed_size=sizes[UNNAMED])
    return module


def _with_true_labels(
    module: Module, typed: Module, sizes: dict[str, int]
) -> tuple[Module, dict[str, int]]:
    """Return the module with the inferred size wherever those being bound bear on a label.

    Return the sizes too, with `?` spelled out for the inputs.
    """
    for old, new in zip(module.main.operands, typed.main.operands, strict=True):
        if UNNAMED in sizes and old.role == "input":
            for label, name in zip(old.shape or (), new.shape or (), strict=False):
                if not isinstance(label, int) and _is_unnamed(label):
                    sizes = {str(name): sizes[UNNAMED]} | sizes
    unmet = sizes.keys() - dimension_names(module)
    of_inputs = {
        size for at in module.main.operands if at.role == "input" for size in at.shape or ()
    }

    @cache
    def bears_on(dimension: Dimension) -> frozenset[str]:
        return symbols_of(stated_size(dimension) or 0).intersection(sizes)

    def true_size(label: Dimension, size: Dimension, is_input: bool) -> Dimension:
        # An exporter may give a result an input's label, whatever its size.
        is_bound = label in sizes and (is_input or label not in of_inputs)
        is_kept = isinstance(label, int) or is_bound or size is None
        return size if not is_kept and (bears_on(size) or bears_on(label)) else label

    def relabelled(old: Operand, new: Operand) -> Operand:
        if new.shape is None or old.shape == new.shape:
            return old
        # A size that depends on the data has no label yet, where it first arises.
        is_first = not unmet.isdisjoint(new.shape)
        unmet.difference_update(new.shape)
        if old.shape is None or len(old.shape) != len(new.shape):
            return new if is_first else old
        shape = map(true_size, old.shape, new.shape, repeat(old.role == "input"))
        return replace(old, shape=tuple(shape))

    graphs = [
        replace(graph, operands=list(map(relabelled, graph.operands, inferred.operands)))
        for graph, inferred in zip(module.graphs, typed.graphs, strict=True)
    ]
    return replace(module, graphs=graphs), sizes


def bindable_names(module: Module, typed: Module | None = None) -> set[str]:
    """Return the names that `bind_dimensions` takes. `typed` is the module `with_shapes`."""
    return dimension_names(module) | dimension_names(typed or with_shapes(module))


def dimension_names(module: Module) -> set[str]:
    """Return the names of the sizes in the module's shapes."""
    names = set(module.profiled_dimensions)

    def note(dimension: str | None) -> Dimension:
        names.update([dimension, *_NAME.findall(dimension)] if dimension else [])
        names.update([UNNAMED] if _is_unnamed(dimension) else [])
        return dimension

    _with_dimensions(module, note)
    return names


def open_sizes(module: Module) -> set[str]:
    """Return the names to bind first: those in the inputs, from which the others follow, or all."""
    main = module.main
    inputs = replace(main, operands=list(filter(None, map(main.operand, present(main.inputs)))))
    return dimension_names(Module(graphs=[inputs])) or dimension_names(Module(graphs=module.graphs))


def check_dimension_names(given: Iterable[str], known: set[str]) -> None:
    """Raise `UsageError` for a name that is not known."""
    for name in sorted(set(given) - known):
        others = f"; give {dimension_flags(known)}" if known else "; no dimension here is symbolic"
        hint = suggestion(name, known, 3) or others
        raise UsageError(f"no dimension is named {quote(name)}{hint}")


def dimension_flags(names: set[str]) -> str:
    """Return `--dim batch=N --dim '?=N'` for what `dimension_names` gave, less the expressions."""
    plain = sorted(name for name in names if _NAME.fullmatch(name) and not _is_unnamed(name))
    flags = [f"--dim {printable(short_text(name, 40))}=N" for name in plain[:_MOST_FLAGS]]
    flags += ["..."] * (len(plain) > _MOST_FLAGS) + [f"--dim '{UNNAMED}=N'"] * (UNNAMED in names)
    return " ".join(flags) or "--dim NAME=SIZE"


def without_made_up_dimensions(module: Module) -> Module:
    """Return the module with `unk__7` and the like as unknown sizes."""
    return _with_dimensions(module, lambda name: None if _is_unnamed(name) else name)


def _is_unnamed(dimension: str | None) -> bool:
    return dimension is None or is_made_up_dimension(dimension)


def _with_dimensions(module: Module, change: Callable[[str | None], Dimension]) -> Module:
    """Return the module with `change` applied to each dimension that is no number."""

    @cache
    def changed(dimension: Dimension) -> Dimension:
        return dimension if isinstance(dimension, int) else change(dimension)

    def inner_dimension(text: str) -> str:
        size = text if text.isdigit() else changed(None if text == UNNAMED else text)
        return UNNAMED if size is None else str(size)

    def inner_shape(match: re.Match[str]) -> str:
        return ",".join(map(inner_dimension, match[0].split(",")))

    @cache
    def new_type(dtype: str | None, shape: Shape | None) -> tuple[str | None, Shape | None] | None:
        new = dtype and _INNER_SHAPE.sub(inner_shape, dtype), shape and tuple(map(changed, shape))
        return None if new == (dtype, shape) else new

    def retyped(operand: Operand) -> Operand:
        if operand.inferred_shape:
            operand = replace(operand, inferred_shape=tuple(map(changed, operand.inferred_shape)))
        new = new_type(operand.dtype, operand.shape)
        return replace(operand, dtype=new[0], shape=new[1]) if new else operand

    graphs = [
        replace(graph, operands=list(map(retyped, graph.operands))) for graph in module.graphs
    ]
    return replace(module, graphs=graphs)


def _simplified(expression: str) -> Dimension:
    """Return the whole number that plain arithmetic comes to, or else the text."""
    size = size_of(expression)
    return size if isinstance(size, int) else expression
