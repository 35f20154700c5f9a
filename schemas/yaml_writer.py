"""Documents as YAML, laid out as LLVM lays it out."""

from typing import Any

from hsamd.schemas.document import MAX_NESTING, TOO_DEEP, Document, SharedList, is_v2, key_order, once
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.yaml_scalars import OLD_FALSE_WORDS, OLD_TRUE_WORDS, format_bytes, format_float, format_string

_VALUE_COLUMN = 17
_Layout = list[tuple[Any, str, str]]
"""For each key of a map, in order: the key, the text before a scalar value, and the line before a nested one."""


def to_yaml(document: Document, *, for_assembler: bool = False) -> str:
    """One YAML document, from `---` to `...`, in the dialect that its keys belong to."""
    parts = ["---\n"]
    _WRITERS[is_v2(document), for_assembler].write_item(parts, document, "", "")
    parts.append("...\n")
    return "".join(parts)


def to_assembly(document: Document) -> str:
    return f".amdgpu_metadata\n{to_yaml(document, for_assembler=True)}.end_amdgpu_metadata\n"


def to_flow(value: Any, *, v2: bool) -> str:
    """A value on one line, safe wherever a value may stand."""
    if isinstance(value, list):
        return "[" + ", ".join(to_flow(item, v2=v2) for item in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_flow(k, v2=v2)}: {to_flow(v, v2=v2)}" for k, v in value.items()) + "}"
    text = _WRITERS[v2, True].scalar(value)
    return f"'{text}'" if "," in text and text == value else text


class _Writer:
    """V3 sorts keys and tags look-alike strings. V2 keeps the order, quotes them, and puts numbers on one line."""

    def __init__(self, v2: bool, for_assembler: bool) -> None:
        self.v2 = v2
        self.for_assembler = for_assembler
        self.layouts: dict[tuple[Any, ...], _Layout] = {}

    def write_item(self, parts: list[str], node: Any, lead: str, indent: str) -> None:
        """Write a node whose first line starts with `lead`, and whose other lines start with `indent`."""
        if len(indent) > 2 * MAX_NESTING:
            raise MetadataError(TOO_DEEP)
        if isinstance(node, dict) and node:
            self._write_map(parts, node, lead, indent)
        elif isinstance(node, list) and node:
            inner = indent + "  "
            for item in node:
                self.write_item(parts, item, lead + "- ", inner)
                lead = indent
        else:
            parts.append(f"{lead}{self.scalar(node)}\n")

    def _write_map(self, parts: list[str], node: Document, lead: str, indent: str) -> None:
        append, tagged, for_assembler = parts.append, not self.v2, self.for_assembler
        layout = self.layouts.get((lead, *node)) or self._lay_out(node, lead, indent)
        for key, before_scalar, before_block in layout:
            value = node[key]
            kind = type(value)
            if kind is int:
                append(f"{before_scalar}{value}\n")
            elif kind is str:
                append(f"{before_scalar}{format_string(value, tagged, for_assembler)}\n")
            elif not (isinstance(value, (list, dict)) and value):
                append(f"{before_scalar}{self.scalar(value)}\n")
            elif self.v2 and kind is list and all(type(item) is int for item in value):
                append(f"{before_scalar}[ {', '.join(map(str, value))} ]\n")
            elif kind is SharedList:
                parts += before_block, once(_render_block, value, self, indent)
            else:
                append(before_block)
                self.write_item(parts, value, indent + "  ", indent + "  ")

    def _lay_out(self, node: Document, lead: str, indent: str) -> _Layout:
        layout: _Layout = []
        for key in node if self.v2 else sorted(node, key=key_order):
            start = indent if layout else lead
            label = (key if key in OLD_TRUE_WORDS or key in OLD_FALSE_WORDS else self.scalar(key)) + ":"
            layout.append((key, f"{start}{label:{_VALUE_COLUMN - 1}} ", f"{start}{label}\n"))
        if len(self.layouts) < 1024 and all(type(key) is str for key in node):
            self.layouts[lead, *node] = layout
        return layout

    def scalar(self, value: Any) -> str:
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, str):
            return format_string(str(value), not self.v2, self.for_assembler)
        if isinstance(value, int) or value == [] or value == {}:
            return str(value)
        if isinstance(value, float):
            return format_float(value)
        if value is None:
            return "!nil ''"
        if isinstance(value, bytes):
            return "!!binary " + format_bytes(value)
        raise MetadataError(f"YAML cannot hold a value of type {type(value).__name__}")


def _render_block(items: SharedList, writer: _Writer, indent: str) -> str:
    parts: list[str] = []
    writer.write_item(parts, items, indent + "  ", indent + "  ")
    return "".join(parts)


_WRITERS = {(v2, safe): _Writer(v2, safe) for v2 in (False, True) for safe in (False, True)}
