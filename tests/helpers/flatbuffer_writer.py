"""Writes the FlatBuffers that no producer would: a table is a dict from slot to value.

An int is 32 bits wide, `Raw` is any other scalar, a list holds numbers, strings or tables, and a
table that appears twice is written once.
"""

import struct


class Raw:
    def __init__(self, code, *values):
        self.count = len(values)
        self.packed = struct.pack(f"<{len(values)}{code}", *values)


class RawVector(Raw):
    pass


def flatbuffer(root, identifier):
    # Written from the end, as offsets point forward. A place counts back from the end.
    pieces, size, places = [], 0, {}

    def prepend(piece):
        nonlocal size
        pieces.append(piece + bytes(-len(piece) % 4))
        size += len(pieces[-1])
        return size

    def offset_to(place):
        return prepend(struct.pack("<I", size + 4 - place))

    def write(value):
        if id(value) not in places:
            places[id(value)] = table(value) if isinstance(value, dict) else vector(value)
        return places[id(value)]

    def vector(items):
        if isinstance(items, str):
            items = items.encode()
            prepend(items + b"\0")
        elif isinstance(items, bytes | Raw):
            prepend(getattr(items, "packed", items))
        elif items and isinstance(items[0], dict | str):
            for place in [write(member) for member in items][::-1]:
                offset_to(place)
        else:
            prepend(Raw("f" if items and isinstance(items[0], float) else "i", *items).packed)
        return prepend(struct.pack("<I", items.count if isinstance(items, Raw) else len(items)))

    def table(fields):
        children = {k: write(v) for k, v in fields.items() if type(v) not in (int, Raw)}
        end, at = size, {}
        for slot, value in fields.items():
            if slot in children:
                at[slot] = offset_to(children[slot])
            else:
                at[slot] = prepend((Raw("i", value) if type(value) is int else value).packed)
        count = max(fields, default=-1) + 1
        start = prepend(struct.pack("<i", 4 + (count + 1) // 2 * 4))
        offsets = [start - at.get(slot, start) for slot in range(count)]
        prepend(Raw("H", 4 + 2 * count, start - end, *offsets).packed)
        return start

    place = write(root)
    prepend(identifier)
    offset_to(place)
    return b"".join(reversed(pieces))
