"""Documents as YAML, laid out as LLVM lays it out."""

from itertools import chain, repeat
from operator import getitem
from typing import Any, NamedTuple

from hsamd.schemas.encodings.yaml.scalars import (
    OLD_FALSE_WORDS,
    OLD_TRUE_WORDS,
    format_bytes,
    format_float,
    format_string,
)
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import MAX_NESTING, TOO_DEEP, Document, SharedList, is_v2, key_order, once

_KEY_WIDTH = 16
_MAX_REMEMBERED, _OVERHEAD = 16 << 20, 200
"""In bytes: for all layouts and lines, and what Python adds to each."""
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


class _Writer:
    """V3 sorts keys and tags look-alike strings. V2 keeps the order, quotes them, and puts numbers on one line."""

    def __init__(self, v2: bool, for_assembler: bool) -> None:
        self.v2 = v2
        self.for_assembler = for_assembler
        self._forget()

    def _forget(self) -> None:
        self.layouts: dict[tuple[Any, ...], _Layout] = {}
        self.known_lines: dict[tuple[str, type], _KnownLines] = {}
        self.latest = _Layout([], [], None)
        self.remembered = 0

    def lines(self, node: Any, lead: str, indent: str) -> str:
        """A node whose first line starts with `lead`, and whose other lines start with `indent`."""
        if len(indent) > 2 * MAX_NESTING:
            raise MetadataError(TOO_DEEP)
        if isinstance(node, dict) and node:
            signature = [lead, *node, *map(type, node.values())]
            layout = self.latest  # Comparing with it is twice as fast as hashing.
            if layout.signature != signature:
                layout = self.latest = self.layouts.get(tuple(signature)) or self._lay_out(node, signature, indent)
            members: list[Any] = list(map(getitem, layout.members, node.values()))
            return "".join([members[index] for index in layout.order] if layout.order else members)
        if isinstance(node, list) and node:
            first, later, inner = lead + "- ", indent + "- ", indent + "  "
            return "".join(map(self.lines, node, chain([first], repeat(later)), repeat(inner)))
        return f"{lead}{self.scalar(node)}\n"

    def _lay_out(self, node: Document, signature: list[Any], indent: str) -> "_Layout":
        keys, stored = list(node), list(range(len(node)))
        order = stored if self.v2 else sorted(stored, key=lambda index: key_order(keys[index]))
        members: list[Any] = []
        for index, (key, value) in enumerate(node.items()):
            label = key if key in OLD_TRUE_WORDS or key in OLD_FALSE_WORDS else self.scalar(key)
            padding = " " * max(_KEY_WIDTH - len(str(key).encode(errors="replace")), 1)
            member = _Member(self, f"{signature[0] if index == order[0] else indent}{label}:", padding, indent)
            is_scalar, line = type(value) in (int, str, bool), (member.start, type(value))
            members.append(self.known_lines.setdefault(line, _KnownLines(member)) if is_scalar else member)
        known_by = signature if all(type(key) is str for key in keys) else []
        layout = self.layouts[tuple(known_by)] = _Layout(known_by, members, None if order == stored else order)
        self.remember(sum(map(len, map(str, keys))) + _OVERHEAD * len(keys))
        return layout

    def remember(self, size: int) -> None:
        self.remembered += size
        if self.remembered > _MAX_REMEMBERED:
            self._forget()

    def scalar(self, value: Any) -> str:
        if isinstance(value, str):
            return format_string(str(value), not self.v2, self.for_assembler)
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int) or value == [] or value == {}:
            return str(value)
        if isinstance(value, float):
            return format_float(value)
        if value is None:
            return "!nil ''"
        if isinstance(value, bytes):
            return "!!binary " + format_bytes(value)
        raise MetadataError(f"YAML cannot hold a value of type {type(value).__name__}")


class _Member:
    """One key at one indentation. Indexing it with a value gives the text of both."""

    def __init__(self, writer: _Writer, start: str, padding: str, indent: str) -> None:
        self.writer, self.start, self.padding, self.inner = writer, start, padding, indent + "  "
        self.numbers: tuple[list[int], str] = [], ""

    def __getitem__(self, value: Any) -> str:
        if type(value) is SharedList:
            return once(_text_of, value, self.writer, self.start, self.padding, self.inner)
        if type(value) is not list or not value or not _INTEGER.issuperset(map(type, value)):
            return _text_of(value, self.writer, self.start, self.padding, self.inner)
        known, text = self.numbers
        if known != value:
            text = _text_of(value, self.writer, self.start, self.padding, self.inner)
            self.numbers = value.copy(), text
        return text


def _text_of(value: Any, writer: _Writer, start: str, padding: str, inner: str) -> str:
    if not (isinstance(value, (list, dict)) and value):
        return f"{start}{padding}{writer.scalar(value)}\n"
    if writer.v2 and isinstance(value, list) and _INTEGER.issuperset(map(type, value)):
        return f"{start}{padding}[ {', '.join(map(str, value))} ]\n"
    return writer.lines(value, f"{start}\n{inner}", inner)


class _KnownLines(dict[Any, str]):
    """A `_Member` for one type of scalar, which formats each distinct line once."""

    def __init__(self, member: _Member) -> None:
        self.writer, self.start = member.writer, member.start + member.padding

    def __missing__(self, value: Any) -> str:
        line = self[value] = f"{self.start}{self.writer.scalar(value)}\n"
        self.writer.remember(2 * len(line) + _OVERHEAD)
        return line


class _Layout(NamedTuple):
    """How to print any map with certain keys and types of value. A library's kernels have only a few of these."""

    signature: list[Any]
    """The lead, the keys and the types. Empty if a key is no string: 1 and True would compare equal."""
    members: list[Any]
    order: list[int] | None
    """The members' positions in sorted order, unless they are stored that way."""


_WRITERS = {(v2, safe): _Writer(v2, safe) for v2 in (False, True) for safe in (False, True)}
