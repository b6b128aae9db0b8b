"""How much input irdump takes. Each limit is far above what real graphs need."""

MAX_TEXT_BYTES = 2 << 30
"""A text, JSON or msgpack file, or a stream. A model file is mapped and may be of any size."""

MAX_RANK = 256

MAX_ELEMENTS = 1 << 58
"""A larger tensor prints, and counts as unsized. So a size in bytes always fits in 64 bits."""

MAX_VALUE_DEPTH = 100
"""Lists and maps inside one attribute. Code may recurse over values because of this limit."""

MAX_GRAPH_DEPTH = 1000
"""Graphs written inside graphs."""

MAX_EXPANSION = 1000
"""How many times larger than its file a graph may be, through compression or shared parts."""

MAX_FLATTENED_OPERATIONS = 5_000_000

MAX_DRAWN_OPERATIONS = 2000
MAX_DRAWN_EDGES = 6000
MAX_LAYOUT_SECONDS = 60
"""Graphviz takes more than linear time, and nobody reads a larger picture."""
