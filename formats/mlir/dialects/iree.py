"""IREE's dialects. A size in braces is an operand, and operands are rarely printed in order."""

from irdump.formats.mlir.dialects.rows import (
    CALL,
    INDEX,
    SYMBOL,
    Printed,
    Row,
    cautious,
    general,
    inside,
)

_SIZES = r"\{%[^{}]*\}"
_AWAITED = r"(?:await|wait) ?\(.*?\)"
_RANGE = r"\[[^\]]*\]"
_RESULT_SIZES = r"->.*"
_DISPATCH = Row(words=("entry_points",), last=(_SIZES,))
_EXPORT = SYMBOL._replace(names={"as": "export_name"})


def _imported(printed: Printed) -> list[str | int]:
    return general(printed)


TABLES: dict[str, dict[str, Row]] = {
    "util": {
        "*": Row(cautious),
        "func return null optimization_barrier global.store": Row(),
        "call": CALL,
        "global": Row(words=("sym_name",), names={"=": "initial_value"}, flags=("mutable",)),
        "global.load": Row(words=("global",), flags=("immutable",)),
    },
    "iree_tensor_ext": {
        "dispatch.workgroup_count_from_slice dispatch.workgroup_count_from_dag_root": INDEX,
        "dispatch.workload.ordinal": Row(words=("ordinal",)),
        "dispatch.tensor.load dispatch.tensor.store": Row(last=(r"offsets ?=[^:]*",)),
    },
    "flow": {
        "executable": SYMBOL._replace(terminator="flow.executable_end"),
        "executable.export": _EXPORT,
        "dispatch": _DISPATCH,
        "dispatch.workgroups": Row(roles=("body", "count")),
        "dispatch.workgroup_count_from_slice dispatch.workgroup_count_from_dag_root": INDEX,
        "dispatch.tensor.load dispatch.tensor.store": Row(last=(r"offsets ?=[^:]*",)),
    },
    "stream": {
        "executable": SYMBOL._replace(terminator="stream.executable.end"),
        "executable.export": _EXPORT,
        "cmd.dispatch": _DISPATCH._replace(last=(_SIZES, r"\[%\d+(?= for)", r"for %\d+")),
        "cmd.execute": Row(last=(_SIZES, _AWAITED), terminator="stream.yield"),
        "cmd.concurrent cmd.serial": Row(terminator="stream.yield"),
        "cmd.fill": Row(last=(_RANGE, r"^%\d+")),
        "resource.subview": Row(last=(_RANGE, _RESULT_SIZES)),
        "resource.dealloca": Row(last=(_AWAITED,)),
        "timepoint.await": Row(last=(r"%\d+ ?=>",)),
    },
    "hal": {
        "tensor.import": Row(last=(_AWAITED,), words=("name",)),
        "tensor.barrier": Row(inside("join")),
        "buffer_view.assert": Row(last=(r"shape ?\(.*?\)",)),
        "fence.await": Row(last=(r"until ?\(.*?\)",)),
    },
}
