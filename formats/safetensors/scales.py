"""Points each quantised weight to the tensors that hold its scales, which go by its name."""

from collections.abc import Mapping
from typing import Any

from irdump.errors import MissingFileError
from irdump.model import Operand, Value
from irdump.model.dtypes import is_float
from irdump.plugin.source import Source

Named = Mapping[str | None, Operand]

# The side of the squares that share a `weight_scale_inv`, unless their count says otherwise.
_USUAL_BLOCK = 128
# By the method and the format that `config.json` names.
_PACKINGS = {
    "gptq": "gptq",
    "gptq gptq": "gptq",
    "gptq gptq_v2": "gptq_v2",
    "awq": "awq",
    "awq gemm": "awq",
}


def link_scales(named: Named, source: Source) -> None:
    is_packed = any(str(name).endswith(".qweight") for name in named)
    settings = _settings(source) if is_packed else {}
    for name, weight in named.items():
        if str(weight.dtype).startswith(("i8", "f8")):
            weight.quantization = _of_bytes(weight, named)
        elif settings and weight.dtype == "i32" and str(name).endswith(".qweight"):
            weight.quantization = _of_words(str(name).removesuffix("qweight"), named, settings)


def _sizes(operand: Operand | None) -> list[int]:
    return [size for size in (operand and operand.shape) or () if type(size) is int]


def _of_bytes(weight: Operand, named: Named) -> dict[str, Value] | None:
    scale = named.get(f"{weight.name}_scale_inv") or named.get(f"{weight.name}_scale")
    # Integers there are exponents, or codes with a scale of their own.
    if not (scale and is_float(scale.dtype)):
        return None
    entries: dict[str, Value] = {"scale": scale.name, "axis": 0}
    if _sizes(scale) == [-(-size // _USUAL_BLOCK) for size in _sizes(weight)]:
        entries = {"scale": scale.name, "block_size": _USUAL_BLOCK}
    if zero := named.get(f"{weight.name}_zero_point"):
        entries["zero_point"] = zero.name
    return entries


def _settings(source: Source) -> dict[str, Any]:
    """Return what `config.json` says of the quantiser. The tensors alone leave the packing open."""
    try:
        settings = source.sibling("config.json").json.get("quantization_config")
    except MissingFileError:
        return {}
    return settings if isinstance(settings, dict) else {}


def _of_words(layer: str, named: Named, settings: dict[str, Any]) -> dict[str, Value] | None:
    form = settings.get("checkpoint_format") or settings.get("format")
    method = settings.get("quant_method")
    form = settings.get("version", form) if method == "awq" else form
    packing = _PACKINGS.get(f"{method} {form or ''}".strip().lower())
    block = settings.get("group_size")
    match _sizes(named.get(f"{layer}scales")), _sizes(named.get(f"{layer}qzeros")):
        case [_, outputs], [_, words] if packing and outputs and type(block) is int:
            # Layers may differ in their bits, so the shapes tell those.
            entries: dict[str, Value] = {"packing": packing, "bits": 32 * words // outputs}
            entries |= {"block_size": block} if block > 0 else {}
            entries |= {"scale": f"{layer}scales", "zero_point": f"{layer}qzeros"}
            return entries | ({"groups": f"{layer}g_idx"} if f"{layer}g_idx" in named else {})
    return None
