"""Reading each distinct `.args` list once. They are most of a large document, and kernels repeat a few of them."""

import re
from collections.abc import Callable
from typing import Any

from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import Document, kernels_of

_BLOCK = re.compile(r"\.args:((?:[ \r]*+\n)++( ++)- .*+\n(?:\2.*+\n|[ \r]*+\n)*+)")
_ALIAS = re.compile(r"\*[\w-]")
_STAND_IN = "argument-list-"
_WORTHWHILE = 16 << 10


def read_sharing_lists(text: str, read: Callable[[str], Any]) -> Document | None:
    """`read(text)`, by reading the lists apart from the rest.

    None where that could give another result, or an error, whose line would be wrong.
    """
    if len(text) < _WORTHWHILE or _ALIAS.search(text) or not text.isascii():  # Unicode has more line breaks.
        return None
    blocks: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        key_column = found.start() - text.rfind("\n", 0, found.start()) - 1
        if len(found[2]) <= key_column:  # The keys that follow the list are indented as far as it is.
            return found[0]
        blocks[name := f"{_STAND_IN}{len(blocks)}"] = found[1]
        return f".args: {name}\n"

    try:
        document = read(_BLOCK.sub(stand_in, text))
        kernels = kernels_of(document) if isinstance(document, dict) else []
        users = [kernel for kernel in kernels if str(kernel.get(".args")).startswith(_STAND_IN)]
        if not kernels or [kernel[".args"] for kernel in users] != list(blocks):
            return None
        lists = {block: _read_list(block, read) for block in set(blocks.values())}
    except MetadataError:
        return None
    for kernel in users:
        kernel[".args"] = lists[blocks[kernel[".args"]]]
    return document  # type: ignore[no-any-return]


def _read_list(block: str, read: Callable[[str], Any]) -> Any:
    """In the place that it had, which decides the types of its values, and indented to stay inside it."""
    indented = block.replace("\n", "\n  ")
    return kernels_of(read(f"amdhsa.kernels:\n- .args:{indented}"))[0][".args"]
