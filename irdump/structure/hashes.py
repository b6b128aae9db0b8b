"""The hashes by which parts of graphs are known again. Callers choose what counts of one node."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b


def mix(*parts: object) -> int:
    """Return a hash that is the same in every process. Orders and digests in files rest on it."""
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest())


def with_upstream(
    hashes: list[int],
    upstream: Sequence[Sequence[int]],
    nodes: Iterable[int],
    is_one_step: bool = False,
) -> list[int]:
    """Return the hashes, after each of the nodes has taken in those of the nodes that it reads.

    With producers first, a hash then covers all that lies upstream, or else just one more step.
    """
    taken = hashes.copy()
    read = hashes if is_one_step else taken
    for node in nodes:
        taken[node] = hash((hashes[node], *[read[other] for other in upstream[node]]))
    return taken
