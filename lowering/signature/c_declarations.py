"""C-like declarations, such as `global const float* restrict x`, in the words of OpenCL C and HIP."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hsamd.lowering.signature.c_types import HANDLE_KINDS, pointer_extent
from hsamd.lowering.signature.extents import Extent, struct_of
from hsamd.schemas.errors import MetadataError, did_you_mean
from hsamd.schemas.metadata.document import MAX_NESTING, TOO_DEEP

ADDRESS_SPACES = ("global", "constant", "local", "private", "generic", "region")
ACCESSES = ("read_only", "write_only", "read_write")
_QUALIFIERS = {
    spelling: word
    for word in (*ADDRESS_SPACES, *ACCESSES, "const", "volatile", "restrict", "pipe")
    for spelling in (word, f"__{word}", f"__{word}__")
} | {"__shared__": "local"}
_INTEGER_WORDS = ("signed", "unsigned", "char", "short", "int", "long")
_INTEGER_NAMES = {
    "": "int",
    "int": "int",
    "char": "char",
    "short": "short",
    "int short": "short",
    "long": "long",
    "int long": "long",
    "long long": "longlong",
    "int long long": "longlong",
}
"""By the sorted words of the type, without its sign."""
_TOKEN = re.compile(r"\w+(?:::\w+)*|\S")


class CType(NamedTuple):
    name: str
    """As clang writes it into metadata."""
    extent: Extent | None
    """None for a type that is only known by name, which is enough to point to it."""
    qualifiers: frozenset[str] = frozenset()
    pointee: "CType | None" = None

    @property
    def address_space(self) -> str:
        """Where a value of this type lives. What a kernel's pointers point to is global unless they say otherwise."""
        return next((space for space in ADDRESS_SPACES if space in self.qualifiers), "global")

    def pointer(self, qualifiers: frozenset[str] = frozenset()) -> "CType":
        return CType(f"{self.name}*", pointer_extent(self.address_space), qualifiers, self)


class Declaration(NamedTuple):
    name: str | None
    type: CType
    length: int | None
    """The number of elements, if it declares an array."""


def parse_declaration(text: str, types: Mapping[str, Extent]) -> Declaration:
    parser = _Parser(text, types)
    declaration = parser.declarator(parser.base_type(0))
    # A line pasted from a header may still have its separator.
    if not parser.accept(","):
        parser.accept(";")
    parser.expect("")
    return declaration


def split_declarations(text: str) -> list[str]:
    """The declarations of a parameter list, as it stands between a function's parentheses."""
    declarations, start, depth = [], 0, 0
    for mark in re.finditer(r"[{},]", text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if mark[0] == "," and not depth:
            declarations.append(text[start : mark.start()])
            start = mark.end()
    last = text[start:].strip()
    return declarations if last in ("", "void") else [*declarations, last]


def extent_of(c_type: CType, types: Mapping[str, Extent]) -> Extent:
    if c_type.extent is None:
        hint = did_you_mean(c_type.name, [*types, *HANDLE_KINDS]) or "; define it, or state a size and an alignment"
        raise MetadataError(f"the size of type '{c_type.name}' is not known{hint}")
    return c_type.extent


def storage_of(declaration: Declaration, types: Mapping[str, Extent]) -> Extent:
    """The room that a member of a struct takes."""
    return extent_of(declaration.type, types).times(1 if declaration.length is None else declaration.length)


class _Parser:
    def __init__(self, text: str, types: Mapping[str, Extent]) -> None:
        self.text = text.strip()
        self.types = types
        self.ahead = ["", *reversed(_TOKEN.findall(text))]

    def accept(self, token: str) -> bool:
        found = self.ahead[-1] == token
        if found and token:
            self.ahead.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self._unexpected(f"'{token}'" if token else "the end")

    def base_type(self, depth: int) -> CType:
        qualifiers = self._qualifiers()
        extent = None
        if self.ahead[-1] in _INTEGER_WORDS:
            words = []
            while self.ahead[-1] in _INTEGER_WORDS:
                words.append(self.ahead.pop())
                qualifiers |= self._qualifiers()
            name = self._integer_name(words)
        elif self.accept("struct"):
            tag = self._identifier()
            name = f"struct {tag}" if tag else "struct"
            extent = self._struct_body(depth + 1) if self.accept("{") else self.types.get(tag or "")
        else:
            name = self._identifier() or ""
            if not name:
                raise self._unexpected("a type")
        qualifiers |= self._qualifiers()
        self._reject_conflicts(qualifiers)
        return CType(name, extent or self.types.get(name.removeprefix("std::")), qualifiers)

    def declarator(self, c_type: CType) -> Declaration:
        while self.accept("*"):
            c_type = c_type.pointer(self._qualifiers())
        name = self._identifier()
        length = None
        while self.accept("["):
            bound = int(self.ahead.pop()) if re.fullmatch(r"0|[1-9][0-9]{0,9}", self.ahead[-1]) else 0
            length = bound if length is None else length * bound
            self.expect("]")
        return Declaration(name, c_type, length)

    def _struct_body(self, depth: int) -> Extent:
        if depth > MAX_NESTING:
            raise MetadataError(TOO_DEEP)
        members = []
        while not self.accept("}"):
            base = self.base_type(depth)
            members.append(self.declarator(base))
            while self.accept(","):
                members.append(self.declarator(base))
            if self.ahead[-1] != "}":
                self.expect(";")
        return struct_of(storage_of(member, self.types) for member in members)

    def _qualifiers(self) -> frozenset[str]:
        found = set()
        while self.ahead[-1] in _QUALIFIERS:
            found.add(_QUALIFIERS[self.ahead.pop()])
        return frozenset(found)

    def _identifier(self) -> str | None:
        return self.ahead.pop() if self.ahead[-1].replace("::", "_").isidentifier() else None

    def _integer_name(self, words: list[str]) -> str:
        name = _INTEGER_NAMES.get(" ".join(sorted(word for word in words if not word.endswith("signed"))))
        if name is None or self.ahead[-1] in ("double", "float"):
            raise MetadataError(f"'{self.text}' has no type that GPUs know")
        return f"u{name}" if "unsigned" in words else name

    def _reject_conflicts(self, qualifiers: frozenset[str]) -> None:
        for exclusive in (ADDRESS_SPACES, ACCESSES):
            if len(stated := qualifiers.intersection(exclusive)) > 1:
                raise MetadataError(f"'{self.text}' cannot be both {' and '.join(sorted(stated))}")

    def _unexpected(self, expected: str) -> MetadataError:
        # A misspelt qualifier is taken for the type or the name, so the parser stops only after it.
        words = (word for word in _TOKEN.findall(self.text)[:8] if word not in _QUALIFIERS and word not in self.types)
        hint = next(filter(None, (did_you_mean(word, [*_QUALIFIERS, "unsigned"]) for word in words)), "")
        found = f"'{self.ahead[-1]}'" if self.ahead[-1] else "the end"
        return MetadataError(f"in '{self.text[:80]}': expected {expected}, found {found}{hint}")
