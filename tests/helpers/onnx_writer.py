"""Encodes ONNX models field by field, with no need of the onnx package."""

import struct

F32, I8, I64, STRING, F16 = 1, 3, 7, 8, 10


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
        elif isinstance(value, float):
            encoded += [varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += [varint(number << 3 | 2), varint(len(content)), content]
    return b"".join(encoded)


def pairs(number, **entries):
    return field(number, *[field(1, key) + field(2, str(entries[key])) for key in entries])


def node(op_type, inputs, outputs, *more):
    return field(1, field(1, *inputs) + field(2, *outputs) + field(4, op_type) + b"".join(more))


def attribute(name, kind, content):
    return field(5, field(1, name) + content + field(20, kind))


def branch(*parts, name="then_branch"):
    return attribute(name, 5, field(6, b"".join(parts)))


def tensor(name, dtype, shape, content):
    return field(1, *shape) + field(2, dtype) + field(8, name) + content


def declared(number, name, *sizes):
    shape = field(1, *[field(1 if isinstance(size, int) else 2, size) for size in sizes])
    return field(number, field(1, name) + field(2, field(1, field(1, F32) + field(2, shape))))


def model(*parts):
    return field(1, 10) + field(7, b"".join(parts)) + field(8, field(2, 21))
