"""Documents as YAML, laid out as LLVM lays it out."""

from functools import lru_cache
from typing import Any, NamedTuple

from hsamd.schemas.document import MAX_NESTING, TOO_DEEP, Document, SharedList, is_v2, key_order, once
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.yaml_scalars import OLD_FALSE_WORDS, OLD_TRUE_WORDS, format_bytes, format_float, format_string

_KEY_WIDTH = 16
_MAX_LAYOUTS = 1024
_INTEGER = frozenset([int])


def to_yaml(document: Document, *, for_assembler: bool = False, comment: str | None = None) -> str:
    """One YAML document, from `---` to `...`, in the dialect that its keys belong to."""
    heading = f"# {comment}\n" if comment else ""
    return f"{heading}---\n{_WRITERS[is_v2(document), for_assembler].lines(document, '', '')}...\n"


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


class _Layout(NamedTuple):
    """How to print any map with certain keys and types of value. A library's kernels have only a few of these."""

    template: str
    order: list[int] | None
    """The values' positions in sorted order, unless they are stored that way."""
    strings: list[int]
    others: list[tuple[int, str]]
    """Values that are neither integers nor strings, each with the padding after its key."""


class _Writer:
    """V3 sorts keys and tags look-alike strings. V2 keeps the order, quotes them, and puts numbers on one line."""

    def __init__(self, v2: bool, for_assembler: bool) -> None:
        self.v2 = v2
        self.for_assembler = for_assembler
        self.layouts: dict[tuple[Any, ...], _Layout] = {}

    def lines(self, node: Any, lead: str, indent: str) -> str:
        """A node whose first line starts with `lead`, and whose other lines start with `indent`."""
        if len(indent) > 2 * MAX_NESTING:
            raise MetadataError(TOO_DEEP)
        if isinstance(node, dict) and node:
            values = list(node.values())
            signature = (lead, *node, *map(type, values))
            template, order, strings, others = self.layouts.get(signature) or self._lay_out(node, signature, indent)
            for index in strings:
                values[index] = format_string(values[index], not self.v2, self.for_assembler)
            for index, padding in others:
                value = values[index]
                is_shared = type(value) is SharedList
                values[index] = (
                    once(_after_key, value, self, padding, indent)
                    if is_shared
                    else _after_key(value, self, padding, indent)
                )
            return template % tuple([values[index] for index in order] if order else values)
        if isinstance(node, list) and node:
            first, later, inner = lead + "- ", indent + "- ", indent + "  "
            return "".join([self.lines(item, later if index else first, inner) for index, item in enumerate(node)])
        return f"{lead}{self.scalar(node)}\n"

    def _lay_out(self, node: Document, signature: tuple[Any, ...], indent: str) -> _Layout:
        keys, stored = list(node), list(range(len(node)))
        order = stored if self.v2 else sorted(stored, key=lambda index: key_order(keys[index]))
        lines: list[str] = []
        strings, others = [], []
        for index in order:
            key, kind = keys[index], type(node[keys[index]])
            label = (key if key in OLD_TRUE_WORDS or key in OLD_FALSE_WORDS else self.scalar(key)) + ":"
            start = ((indent if lines else signature[0]) + label).replace("%", "%%")
            padding = " " * max(_KEY_WIDTH - len(str(key).encode(errors="replace")), 1)
            lines.append(f"{start}{padding}%s\n" if kind in (int, str) else f"{start}%s")
            if kind is str:
                strings.append(index)
            elif kind is not int:
                others.append((index, padding))
        layout = _Layout("".join(lines), None if order == stored else order, strings, others)
        if len(self.layouts) < _MAX_LAYOUTS and all(type(key) is str for key in keys):  # 1 and True hash alike.
            self.layouts[signature] = layout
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


def _after_key(value: Any, writer: _Writer, padding: str, indent: str) -> str:
    if not (isinstance(value, (list, dict)) and value):
        return f"{padding}{writer.scalar(value)}\n"
    if isinstance(value, list) and _INTEGER.issuperset(map(type, value)):
        return _integers(tuple(value), writer.v2, padding, indent)
    return "\n" + writer.lines(value, indent + "  ", indent + "  ")


@lru_cache(maxsize=256)
def _integers(values: tuple[int, ...], v2: bool, padding: str, indent: str) -> str:
    if v2:
        return f"{padding}[ {', '.join(map(str, values))} ]\n"
    return "".join([f"\n{indent}  - {value}" for value in values]) + "\n"


_WRITERS = {(v2, safe): _Writer(v2, safe) for v2 in (False, True) for safe in (False, True)}
