"""The options that say how to read a file, which every command shares."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import IO, Any, TypeVar

import click

import irdump
from irdump.api.reading import open_source
from irdump.api.registry import adapters
from irdump.cli.console import is_debugging, progress, say
from irdump.errors import ForeignOptionError, IrdumpError, UsageError
from irdump.model import Module
from irdump.notation.literals import quote
from irdump.plugin.files import on_open

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(allow_dash=True, readable=False)


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Return one decorator that applies several click options."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def completing(names: Iterable[str]) -> Callable[[Any, Any, str], list[str]]:
    return lambda ctx, param, incomplete: [name for name in names if name.startswith(incomplete)]


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise click.BadParameter(f"expected {param.metavar}, not {pair!r}")
    return dict(pair.split("=", 1) for pair in given)


def _sizes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    size = click.IntRange(0, 2**63 - 1)
    return {name: size(text, param, ctx) for name, text in _pairs(ctx, param, given).items()}


def _shapes(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """What has no `=` names a file, with an entry on each line and `#` before a comment."""
    entries: list[str] = []
    for entry in given:
        if "=" in entry or not os.path.isfile(entry):  # noqa: PTH113
            entries.append(entry)
        else:
            lines = (line.partition("#")[0] for line in open_source(entry).text.splitlines())
            entries += filter(None, map(str.strip, lines))
    return {name.strip(): text for name, text in _pairs(ctx, param, tuple(entries)).items()}


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta[str(param.name)] = value


def remembered(*names: str, **settings: Any) -> Callable[[F], F]:
    """Return an option whose value is kept in the context, so that no command passes it along."""
    return click.option(*names, expose_value=False, callback=_remember, **settings)


debug_option: Callable[[Any], Any] = remembered(
    "--debug", is_flag=True, help="Show a traceback with an error."
)
size_options: Callable[[Any], Any] = options(
    click.option(
        "--dim",
        "dimensions",
        metavar="NAME=SIZE",
        multiple=True,
        callback=_sizes,
        help="Bind a symbolic dimension. The name ? is every unknown one.",
    ),
    click.option(
        "--shape",
        "shapes",
        metavar="NAME=TYPE",
        multiple=True,
        callback=_shapes,
        help="Give an input its shape, as 1,3,8 or f16[1,3,8]. A file may list several.",
    ),
)
source_options: Callable[[Any], Any] = options(
    click.option(
        "--from",
        "source_format",
        metavar="FORMAT",
        shell_complete=completing(adapters),
        help="The input format, where the content does not tell.",
    ),
    size_options,
    click.option(
        "--infer-shapes", is_flag=True, help="List the types that the file leaves out too."
    ),
    click.option("--flatten", is_flag=True, help="Inline the subgraphs that are plain calls."),
    click.option(
        "--fold-constants", is_flag=True, help="Show a computation on constants as one constant."
    ),
    click.option(
        "--option",
        "adapter_options",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_pairs,
        help="An option of the input format, by its keyword.",
    ),
    debug_option,
)

reading_options: Callable[[Any], Any] = options(
    click.option("--profile", type=FILE, help="Take times, backends and order from this profile."),
    click.option(
        "--runs",
        type=click.IntRange(1),
        metavar="N",
        help="Of a profile with runs at different sizes, take group N, as summary numbers them.",
    ),
    click.option(
        "--values",
        metavar="PATH",
        help="Take ranges and sizes from a run's tensors: .npz, safetensors or a folder of .npy.",
    ),
    source_options,
)

inputs_option: Callable[[Any], Any] = click.option(
    "--inputs", metavar="PATH", help="Run on these arrays, and not on seeded ones."
)
run_options: Callable[[Any], Any] = options(
    click.option("--run", is_flag=True, help="Run the model with its runtime, for its numbers."),
    inputs_option,
)

SELECTORS = {
    "around": ("X", "Select what lies near X."),
    "upstream": ("X", "Select what X is computed from."),
    "downstream": ("X", "Select what is computed from X."),
    "op": ("TYPE", "Select operations by type."),
    "backend": ("NAME", "Select operations by backend."),
    "phase": ("NAME", "Select operations by phase, such as backward."),
    "scope": ("GLOB", "Select a scope with all that is inside it. . and / are alike."),
    "source": ("FILE[:LINE]", "Select what that file or line of the source made."),
    "graph": ("NAME", "Select a graph, or the graph that the other selections apply to."),
}

selection_options: Callable[[Any], Any] = options(
    *(
        click.option(f"--{name}", metavar=metavar, multiple=True, help=text)
        for name, (metavar, text) in SELECTORS.items()
    ),
    click.option(
        "--radius", type=click.IntRange(0), metavar="N", help="How far --around goes (2)."
    ),
)

ignore_option: Callable[[Any], Any] = click.option(
    "--ignore",
    metavar="FIELDS",
    multiple=True,
    help="Leave out weights, shape, backend, placement, order, dtype, quantization or attrs.",
)


def read(
    file: str,
    *,
    source_format: str | None,
    adapter_options: dict[str, str],
    dimensions: dict[str, int],
    shapes: dict[str, str],
    infer_shapes: bool,
    flatten: bool,
    fold_constants: bool,
    wants_shapes: bool = False,
    digests: bool = False,
    origins: bool = True,
    is_one_of_several: bool = False,
    values: str | None = None,
    run: bool = False,
    inputs: str | None = None,
    **given: Any,
) -> Module:
    """Return the module in a file, after all that the shared options ask for.

    Of several files, each gets those of the formats' options and the dimensions that fit it.
    `wants_shapes` is for a report that infers them, which it could not do for a selected part.
    """
    selection = {name: chosen for name in SELECTORS if (chosen := given.pop(name, None))}
    if (radius := given.pop("radius", None)) is not None:
        if "around" not in selection:
            raise click.UsageError("--radius needs --around")
        selection["radius"] = radius
    source = standard_input() if file == "-" else file
    keywords: dict[str, Any] = adapter_options | {
        key: value for key, value in given.items() if value is not None and value is not False
    }
    with progress(f"reading {file}"):
        origins = origins or "scope" in selection or "source" in selection
        load = partial(irdump.load, source, source_format, digests=digests, origins=origins)
        if is_one_of_several and file != "-":
            module = _with_fitting_options(load, keywords)
            dimensions = _fitting_dimensions(file, module, dimensions)
        else:
            module = load(**keywords)
        if values or run:
            sized = rewritten(module, dimensions, False, False, None, shapes)
            module, dimensions, shapes = _with_numbers(file, sized, values, inputs), {}, {}
        infers = infer_shapes or (wants_shapes and bool(selection or fold_constants))
        module = rewritten(module, dimensions, flatten, fold_constants, selection, shapes, infers)
    if kept := click.get_current_context().obj:
        kept[0] = module
    return module


def _with_numbers(file: str, module: Module, values: str | None, inputs: str | None) -> Module:
    """Return the module with the ranges of those values, or else of a run."""
    if values:
        return irdump.with_values(module, values)
    from irdump.analysis.numbers.ranges import with_ranges
    from irdump.api.running import run_file

    return with_ranges(run_file(file, module, inputs))


def _with_fitting_options(load: Callable[..., Module], keywords: dict[str, Any]) -> Module:
    while True:
        try:
            return load(**keywords)
        except ForeignOptionError as error:
            say("warning", f"{error}, and is passed over")
            del keywords[error.option]


def _fitting_dimensions(file: str, module: Module, sizes: dict[str, int]) -> dict[str, int]:
    if not sizes:
        return sizes
    from irdump.transforms.dimensions import bindable_names

    known = bindable_names(module)
    for name in sorted(sizes.keys() - known):
        say("warning", f"{file}: no dimension is named {quote(name)}, so that is passed over")
    return {name: size for name, size in sizes.items() if name in known}


def typing_flag(module: Module) -> str | None:
    """Return the option of the module's format that adds types, unless it was given already."""
    format, given = module.format or "", click.get_current_context().params
    taken = adapters[format].options if format in adapters.built_in else {}
    return "--model FILE" if "model" in taken and not given.get("model") else None


def standard_input() -> IO[bytes]:
    if sys.stdin is None:
        raise UsageError("standard input is closed")
    if tell := on_open.get():
        with suppress(OSError):  # It may be no real file, as in a test.
            tell("standard input", os.fstat(sys.stdin.fileno()))
    return sys.stdin.buffer


def rewritten(
    module: Module,
    dimensions: Mapping[str, int],
    flatten: bool,
    fold_constants: bool,
    selection: Mapping[str, Any] | None = None,
    shapes: Mapping[str, str] | None = None,
    infer_shapes: bool = False,
) -> Module:
    """Return the module after the rewrites that the options ask for, in their order."""
    selection = dict(selection or {})
    if dimensions:
        module = irdump.bind_dimensions(module, dimensions)
    if shapes:
        module = irdump.bind_shapes(module, shapes)
    if infer_shapes:
        module = irdump.with_shapes(module)
    if flatten:
        # The graph is chosen first, since flattening inlines it and may pass its limit.
        if graphs := selection.pop("graph", None):
            module = irdump.select(module, graph=graphs)
        module = irdump.flatten(module)
    if fold_constants:
        module = irdump.fold_constants(module)
    return irdump.select(module, **selection) if selection else module


class Files:
    """Goes through several files. One that cannot be read is reported, and the rest go on."""

    def __init__(
        self,
        names: Iterable[str],
        read: Callable[[str], Module],
        excused: Callable[[str, IrdumpError], bool] = lambda name, error: False,
    ) -> None:
        self.names, self.read, self.excused = names, read, excused
        self.errors: dict[str, IrdumpError] = {}
        self.passed_over = 0

    def __iter__(self) -> Iterator[tuple[str, Module]]:
        for name in self.names:
            try:
                module = self.read(name)
            except IrdumpError as error:
                if self.excused(name, error):
                    self.passed_over += 1
                    continue
                if is_debugging(click.get_current_context()):
                    raise
                say("error", error)
                self.errors[name] = error
            else:
                yield name, module
