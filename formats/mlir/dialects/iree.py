"""IREE's dialects. A size in braces is an operand, and operands are rarely printed in order."""

from irdump.formats.mlir.dialects.rows import (
    CALL,
    INDEX,
    SYMBOL,
    UNKNOWN,
    Printed,
    Row,
    always,
    element,
    first,
    inside,
)


def _timed(printed: Printed) -> list[str | int]:
    """Return the first type and a timepoint."""
    return [*first(printed)[:1], "!stream.timepoint"]


def _unconnected(printed: Printed) -> list[str | int]:
    """Return the type after `->`, or after the `to(...)` that follows it."""
    return printed.after("->", "")


def _converted(printed: Printed) -> list[str | int]:
    return printed.after("->", "as")


_PLAIN = Row()
_ENTRY_POINT = ("entry_points",)
_EXPORT = SYMBOL._replace(names={"as": "export_name"})
_CONSTANT = Row(first, names={"=": "value"})
_YIELDS = Row(terminator="stream.yield")
_RANGED = "workload values+bases sizes starts ends lengths >sizes await"
_ACCESS = Row(order="bases+values.1 dims+>dims sizes+>sizes starts ends lengths values")
_DISPATCH_TENSORS = {
    "dispatch.workgroup_count_from_slice dispatch.workgroup_count_from_dag_root": INDEX,
    "dispatch.workload.ordinal": Row(words=("ordinal",)),
    "dispatch.tensor.load dispatch.tensor.store": Row(order="values dims+>dims"),
}

TABLES: dict[str, dict[str, Row]] = {
    "util": {
        "*": UNKNOWN,
        "func return null initializer optimization_barrier": _PLAIN,
        "call": CALL,
        "global": Row(words=("sym_name",), names={"=": "initial_value"}, flags=("mutable",)),
        "global.load": Row(words=("global",), flags=("immutable",)),
        "global.store global.address": Row(words=("global",)),
    },
    "iree_tensor_ext": {"*": UNKNOWN, **_DISPATCH_TENSORS},
    "flow": {
        "*": UNKNOWN,
        **_DISPATCH_TENSORS,
        "func return dispatch.tie_shape dispatch.workgroup.id dispatch.workgroup.count"
        " dispatch.workgroup.size tensor.reshape tensor.bitcast tensor.splat tensor.empty"
        " tensor.clone tensor.alloca tensor.tie_shape tensor.barrier tensor.transfer"
        " tensor.encode tensor.trace": _PLAIN,
        "call": CALL,
        "executable": SYMBOL._replace(terminator="flow.executable_end"),
        "executable.export": _EXPORT,
        "dispatch": Row(words=_ENTRY_POINT),
        "dispatch.workgroups": Row(roles=("body", "count")),
        "dispatch.region": Row(order=">dims workload", roles=("body", "count")),
        "tensor.constant": Row(words=("value",)),
        "tensor.load": Row(element, order="bases+values dims starts"),
        "tensor.store": Row(order="values bases dims starts"),
        "tensor.slice": Row(order="bases dims starts lengths"),
        "tensor.update": Row(order="bases >dims starts values dims"),
    },
    "stream": {
        "*": UNKNOWN,
        "return yield binding.subspan tensor.import tensor.export tensor.sizeof tensor.empty"
        " tensor.splat tensor.clone tensor.encode resource.alloc resource.retain async.alloca"
        " async.splat async.clone async.barrier async.func cmd.func timepoint.join"
        " timepoint.immediate timepoint.import timepoint.export timepoint.barrier"
        " timepoint.chain_external dispatch.workgroup.id dispatch.workgroup.count"
        " dispatch.workgroup.size": _PLAIN,
        "executable": SYMBOL._replace(terminator="stream.executable.end"),
        "executable.export": _EXPORT,
        "tensor.constant async.constant": _CONSTANT,
        "tensor.dispatch": Row(words=_ENTRY_POINT, order="workload values sizes dims >sizes >dims"),
        "tensor.load": Row(order="bases+values dims sizes starts"),
        "tensor.store tensor.fill": _ACCESS,
        "tensor.slice": Row(order="bases dims sizes starts lengths"),
        "tensor.update": Row(order="bases >dims >sizes starts"),
        "async.dispatch": Row(words=_ENTRY_POINT, order=_RANGED),
        "async.call": CALL._replace(order=_RANGED),
        "async.execute async.concurrent": _YIELDS._replace(order=_RANGED),
        "async.transfer": Row(_unconnected),
        "async.slice async.load resource.load resource.subview": Row(order=_RANGED),
        "async.fill async.store resource.store": _ACCESS,
        "cmd.fill cmd.flush cmd.invalidate cmd.discard": _ACCESS,
        "async.update": Row(order="bases >sizes starts ends"),
        "async.copy": Row(order="bases.1 >sizes starts.1 ends.1 bases sizes starts ends"),
        "cmd.dispatch": Row(words=_ENTRY_POINT, order="workload values bases sizes starts lengths"),
        "cmd.execute cmd.concurrent cmd.serial": _YIELDS._replace(order=_RANGED),
        "cmd.copy": Row(order="bases.0 sizes starts.0 bases >sizes starts"),
        "resource.alloca resource.dealloca timepoint.await": Row(order=_RANGED),
        "resource.size": INDEX,
        "resource.pack": Row(always("index")),
        "resource.release resource.is_terminal": Row(always("i1")),
        "resource.transients": Row(_timed, order="values.0 sizes.0 values sizes await"),
    },
    "vm": {"*": UNKNOWN, "module": SYMBOL._replace(terminator="vm.module_terminator")},
    "hal": {
        "*": UNKNOWN,
        "return element_type encoding_type memory_type buffer_usage devices.get devices.count"
        " device.allocator device.resolve allocator.allocate buffer.subspan buffer.length"
        " buffer_view.dim buffer_view.rank buffer_view.buffer buffer_view.element_type"
        " buffer_view.encoding_type fence.create fence.join fence.signal fence.query"
        " command_buffer.create command_buffer.finalize command_buffer.execution_barrier"
        " command_buffer.fill_buffer command_buffer.copy_buffer"
        " device.queue.alloca device.queue.dealloca device.queue.execute executable.create"
        " executable.lookup interface.binding.subspan interface.constant.load"
        " interface.workgroup.id interface.workgroup.count interface.workgroup.size"
        " tensor.export": _PLAIN,
        "executable": SYMBOL._replace(terminator="hal.executable_end"),
        "executable.variant": SYMBOL._replace(terminator="hal.executable.variant_end"),
        "executable.source": SYMBOL._replace(terminator="hal.executable.source_end"),
        "executable.export": _EXPORT._replace(quirk="default"),
        "executable.binary": SYMBOL,
        "tensor.import": Row(_converted, order="values >dims wait offset", words=("name",)),
        "tensor.alias tensor.transients": Row(first, order="values+dims wait"),
        "tensor.barrier": Row(inside("join")),
        "buffer_view.assert buffer_view.create": Row(order="values+workload shape"),
        "fence.await": Row(order="values until"),
    },
}
