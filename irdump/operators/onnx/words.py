"""The words that string attributes take.

Only those that onnxruntime enforces are here, with every word that it takes at any opset. It runs
a ScatterND with any `reduction`, for one.
"""

from collections.abc import Sequence

from irdump.model import Operation
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

# An attribute alone stands for that of any operator.
_WORDS = {
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "direction": "forward reverse bidirectional",
    "BitShift.direction": "LEFT RIGHT",
    "DepthToSpace.mode": "DCR CRD",
    "Gelu.approximate": "none tanh",
    "GridSample.mode": "nearest linear cubic",
    "GridSample.padding_mode": "zeros border reflection",
    "Pad.mode": "constant reflect edge wrap",
    "Resize.coordinate_transformation_mode": """half_pixel half_pixel_symmetric pytorch_half_pixel
        align_corners asymmetric tf_half_pixel_for_nn tf_crop_and_resize""",
    "Resize.keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "Resize.mode": "nearest linear cubic",
    "Resize.nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "RoiAlign.mode": "avg max",
    "Upsample.mode": "nearest linear cubic",
}
# For each operator, the opset that renamed its modes, and their names before it.
_OLDER_MODES = {"GridSample": (20, "nearest bilinear bicubic"), "Upsample": (7, "nearest bilinear")}
_MAY_BE_EMPTY = ("auto_pad", "direction", "nearest_mode")
# What frameworks and other opsets call the same thing.
_SYNONYMS = {
    "bicubic": "cubic",
    "bilinear": "linear",
    "circular": "wrap",
    "cubic": "bicubic",
    "linear": "bilinear",
    "replicate": "edge",
    "trilinear": "linear",
}


def wrong_word(operation: Operation, name: str, word: str, opset: int) -> str | None:
    """Return why the attribute cannot be that word, to follow the operator's name, or None."""
    words = _words(operation, name, opset)
    is_any_case = operation.type == "RoiAlign"
    if not words or (word.lower() if is_any_case else word) in words:
        return None
    if not word and name in _MAY_BE_EMPTY:
        return None
    meant = _SYNONYMS.get(word)
    hint = f"; write {quote(meant)}" if meant and meant in words else suggestion(word[:100], words)
    return f"does not take {quote(word)} for `{name}`, only {', '.join(words)}{hint}"


def _words(operation: Operation, name: str, opset: int) -> Sequence[str]:
    renamed_at, older = _OLDER_MODES.get(operation.type, (0, ""))
    if name == "mode" and 0 < opset < renamed_at:
        return older.split()
    if name == "nearest_mode" and operation.attrs.get("mode", "nearest") != "nearest":
        return ()
    return _WORDS.get(f"{operation.type}.{name}", _WORDS.get(name, "")).split()
