"""The `.amdhsa_kernel` blocks of an assembly file: reading their directives, and changing them in place."""

import re
from collections.abc import Mapping

from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.schemas.encodings.yaml.scalars import parse_integer

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(?:;|//)[^\r\n]*|^[ \t]*#[^\r\n]*|/\*[\s\S]*?\*/', re.MULTILINE)
_EDGE = re.compile(r"^[ \t]*\.(?:amdhsa_kernel[ \t]+(?P<name>\S[^\r\n]*)|end_amdhsa_kernel\b)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^(?P<indent>[ \t]*)\.amdhsa_(?P<name>\w+)[ \t]+(?P<value>\S(?:[^\r\n]*\S)?)", re.MULTILINE)
_OTHER_STATEMENT = re.compile(r"^[ \t]*(?!\.amdhsa_)\S", re.MULTILINE)


class KernelBlock:
    def __init__(self, name: str, code: str, start: int, end: int) -> None:
        self.name, self.end = name, end
        self.directives = {found["name"]: found for found in _DIRECTIVE.finditer(code, start, end)}
        numbers = {name: parse_integer(found["value"]) for name, found in self.directives.items()}
        self.values = {name: number for name, number in numbers.items() if number is not None}
        """Of the directives that state a plain number."""
        self.is_plain = not _OTHER_STATEMENT.search(code, start, end)
        """Whether it holds only directives, and no conditions or macros."""


def find_blocks(text: str) -> list[KernelBlock]:
    if ".amdhsa_kernel" not in text:
        return []
    code = _STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == '"' else _blanked(found[0]), text)
    blocks, opening = [], None
    for edge in _EDGE.finditer(code):
        if opening and not edge["name"]:
            blocks.append(KernelBlock(opening["name"].strip().strip('"'), code, opening.end(), edge.start()))
        opening = edge if edge["name"] else None
    return blocks


def _blanked(comment: str) -> str:
    return re.sub(r"[^\r\n]", " ", comment)


def with_directives(text: str, changes: Mapping[KernelBlock, Values]) -> str:
    """A directive that a block lacks goes at its end."""
    newline = "\r\n" if "\r\n" in text else "\n"
    splices = []
    for block, values in changes.items():
        indent = next((found["indent"] for found in block.directives.values()), "  ")
        for name, value in values.items():
            if name not in block.directives:
                splices.append((block.end, block.end, f"{indent}{PREFIX}{name} {value}{newline}"))
            elif block.values.get(name) != value:
                splices.append((*block.directives[name].span("value"), str(value)))
    pieces, position = [], 0
    for start, end, replacement in sorted(splices):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]
