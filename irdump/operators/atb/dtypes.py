"""The element types of the results of ATB's operations, which no reshape function changes."""

from collections.abc import Iterator
from itertools import chain, repeat

from irdump.operators.atb.parameters import AFTER_NORM, PLAIN, kind, norm, stated_dtype
from irdump.operators.inference.sites import Mismatch, Site

Dtypes = tuple[str | None, ...]

# For each result, its element type, or the input that has it. The last holds for any that follow.
_GROUPS: dict[str, tuple[str | int, ...]] = {
    """Activation AllGather AllGatherV AllToAll AllToAllV AsStrided CohereLayerNorm Concat Cumsum
    Gather GroupTopk IndexAdd Onehot Pad Nonzero Recv Reduce ReduceScatter ReduceScatterV Repeat
    Slice Softmax Split Transdata Transpose""": (0,),
    "FusedAddTopkDiv": ("f32", "i32"),
    "Multinomial": ("i32",),
    "PagedCacheLoad": (4, 5),
    "Rope": (0, 1),
    "RopeQConcat": (3,),
    "Sort": (0, "i32"),
    "SwigluQuant": ("i8", "f32"),
    "TopkToppSampling": ("i32", 0, "f32"),
    "Unpad": ("i64", 1),
    "Where": (1,),
}
_FIXED = {name: dtypes for names, dtypes in _GROUPS.items() for name in names.split()}
_TRUTHS = ("equal", "greater", "less", "logical_and", "logical_or")


def result_dtypes(site: Site) -> Iterator[str | None]:
    """Yield the element type of each result, or None, without end."""
    name = site.call.operation.type.removesuffix("Operation")
    fixed = [at if isinstance(at, str) else site.type(at).dtype for at in _FIXED.get(name, ())]
    dtypes = fixed or _by_parameters(name, site)
    return chain(dtypes, repeat(dtypes[-1]))


def _by_parameters(name: str, site: Site) -> Dtypes:
    call, first = site.call, site.type(0).dtype
    # Integers come out as the float that a parameter names.
    unless_quantized = None if first == "i8" else first
    match name:
        case "Elewise":
            return _elewise(site)
        case "LayerNorm" | "RmsNorm":
            return _normalization(site)
        case "Linear" if call.peek("enAccum"):
            return ("f32",)
        case "Linear" | "LinearParallel":
            return stated_dtype(call, "outDataType", unless_quantized), first
        case "AllReduce":
            is_quantized = len(site.inputs) > 1
            return (stated_dtype(call, "outDataType", None) if is_quantized else first,)
        case "PagedAttention" | "SelfAttention":
            return (unless_quantized or stated_dtype(call, "outDataType", None),)
        case "MultiLatentAttention":
            return site.type(1).dtype, None
        case "ReshapeAndCache":
            return tuple(cache.dtype for cache in site.inputs[len(site.dtypes) : -1]) or (None,)
        case "Fill":
            return (first if site.inputs else "f16",)
        case "Gating":
            # No dump says whether the sums are 64 bits wide.
            return first, None, first
    return (None,)


def _elewise(site: Site) -> Dtypes:
    function, first = kind(site.call, "elewiseType"), site.type(0).dtype
    if function == "cast":
        return (stated_dtype(site.call, "outTensorType", first and _other_float(first)),)
    if function in ("quant", "dynamic_quant"):
        # Some chips make 8-bit floats, whose codes have no names here.
        return "i8" if stated_dtype(site.call, "outTensorType", "i8") else None, "f32"
    if function in (*_TRUTHS, "quant_per_channel"):
        return ("i8",)
    return ("f16" if function == "dequant_per_channel" else first if function else None,)


def _other_float(dtype: str) -> str:
    return "f16" if dtype == "f32" else "f32"


def _normalization(site: Site) -> Dtypes:
    form, first = norm(site.call), site.type(0).dtype
    if form is None:
        return (None,)
    if form.form == PLAIN:
        return "i8" if form.is_quantized else first, "f32"
    if not form.is_quantized:
        return (first,)
    is_second = form.form == AFTER_NORM and site.call.operation.type.startswith("Layer")
    return (first, "i8") if is_second else ("i8", first)


def require_one_dtype(site: Site) -> None:
    """Raise `Mismatch` if inputs that must have one element type do not. ATB converts none."""
    name = site.call.operation.type.removesuffix("Operation")
    is_pair = name in ("Concat", "Linear", "Rope") or (name == "Elewise" and len(site.inputs) == 2)
    form = norm(site.call) if name in ("LayerNorm", "RmsNorm") else None
    one, other = site.type(0).dtype, site.type(form.gamma if form else 1).dtype
    if (is_pair or form) and one and other and one != other:
        raise Mismatch(f"needs its inputs in one element type, and has {one} and {other}")
