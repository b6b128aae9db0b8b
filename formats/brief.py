"""irdump's brief text, and blocks from onert's GraphDumper that have no log tags."""

import re

from irdump.decoding.logs import without_colours
from irdump.formats.native.graph_dumper import block_graphs, is_tagged, untagged_blocks
from irdump.model import Module, UniqueNames
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

_FILLED_BLOCK = r"\{[ \t]*+\n[\s%?0-9,=-]*+(?:@-?[0-9]++_|Origin\( *%)"
_NAMED_BLOCK = r'// graph "(?<![^\n]// graph ").*+\n\s*+\{'
_ONE_EMPTY_BLOCK = r"\s*+\{[ \t]*+\n\s*+\}\s*+"


def detect(source: Source) -> bool:
    text = without_colours(source.text)
    braces = (block.start() for block in re.finditer(_FILLED_BLOCK, text))
    has_block = (
        any(not text[text.rfind("\n", 0, at) + 1 : at].strip() for at in braces)
        or re.search(_NAMED_BLOCK, text)
        or re.fullmatch(_ONE_EMPTY_BLOCK, text)
    )
    return bool(has_block) and not is_tagged(text)


def read(source: Source) -> Module:
    return Module("brief", graphs=block_graphs(untagged_blocks(source), UniqueNames(), source))


ADAPTER = Adapter("irdump's brief text, or onert's graph dumps without log tags", detect, read)
