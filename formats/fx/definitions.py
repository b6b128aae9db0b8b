"""What the definition of a generated kernel, in C++ or in Triton, says about its calls."""

import ast
import re
from functools import cache, lru_cache
from typing import NamedTuple

from irdump.formats.fx.signatures import table
from irdump.model import Value, dtype_name, element_bits

_TRITON_TYPE = re.compile(r"'(\w++)': '\*(\w++)'")
_SPELLINGS = {"at::BFloat16": "bf16", "at::Half": "f16", "long": "i64", "int": "i32", "i1": "bool"}
_MOST_WORDS = 10


class Pointer(NamedTuple):
    is_read: bool
    is_written: bool | None
    """None where its name does not tell."""
    dtype: str | None


def pointers(tree: ast.Module) -> dict[str, list[Pointer]]:
    """Return the parameters of each kernel that the code defines."""
    kernels = {}
    for statement in tree.body:
        match statement:
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Attribute(ast.Name("async_compile")), given)
            ):
                texts = [str(part.value) for part in given if isinstance(part, ast.Constant)]
                if texts:
                    kernels[name] = _parameters(texts[0] if texts[1:] else name, texts[-1])
    return kernels


def _parameters(name: str, code: str) -> list[Pointer]:
    starts = (f"def {name}(", "def triton_(", " kernel(")
    start = next((code.find(word) + len(word) for word in starts if word in code), len(code))
    types = dict(_TRITON_TYPE.findall(code))
    parameters = []
    for text in code[start:].partition(")")[0].split(","):
        spelled, is_c, rest = text.rpartition("*")
        word = rest.partition(":")[0].strip().removeprefix("__restrict__ ")
        is_written = None
        if word.startswith(("out_ptr", "in_out_ptr", "ws_ptr", "in_ptr", "arg_")):
            is_written = not word.startswith(("in_ptr", "arg_"))
        elif is_c:
            is_written = "const " not in spelled
        dtype = _dtype(spelled.replace("const ", "").strip() or types.get(word, ""))
        parameters.append(Pointer(not is_written or word.startswith("in_"), is_written, dtype))
    return parameters


def _dtype(spelled: str) -> str | None:
    dtype = _SPELLINGS.get(spelled) or dtype_name(spelled.removesuffix("_t"))
    return dtype if element_bits(dtype) else None


def fused_names(kernel: str) -> list[Value]:
    """Return `["add", "native_layer_norm"]` for `cpp_fused_add_native_layer_norm_3`."""
    return list(_operators(kernel.partition("_fused_")[2].rpartition("_")[0]))


@lru_cache(maxsize=1 << 10)
def _operators(joined: str) -> tuple[str, ...]:
    words, names, start = joined.split("_") if joined else [], [], 0
    while start < len(words):
        ends = range(min(start + _MOST_WORDS, len(words)), start, -1)
        # In `add__to_copy`, the second `_` opens a name. Inductor's graphs work nothing in place.
        fitting = (end for end in ends if words[end - 1] and "_".join(words[start:end]) in _known())
        end = next(fitting, start + 1)
        names.append("_".join(words[start:end]))
        start = end
    return tuple(filter(None, names))


@cache
def _known() -> frozenset[str]:
    return frozenset(
        name.partition(".")[2] for name in table() if not name.startswith("functional")
    )
