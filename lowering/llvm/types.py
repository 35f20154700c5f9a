"""LLVM's types, and their size and alignment on AMD GPUs. llc imposes this data layout whatever a module states."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hsamd.lowering.llvm.tokens import Tokens, unquoted
from hsamd.lowering.signature.extents import Extent, naturally_aligned, struct_of
from hsamd.schemas.errors import InputError
from hsamd.schemas.metadata.document import round_up

LOCAL_SPACE = 3
BUFFER_FAT_POINTER_SPACE = 7
_BUFFER_RESOURCE_SPACE = 8
_POINTER_BITS = {2: 32, 3: 32, 5: 32, 6: 32, 7: 160, 8: 128, 9: 192}
_SYMBOLIC_SPACES = {'"A"': 5, '"G"': 1, '"P"': 0}
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128, "ppc_fp128": 128}
_INTEGER = re.compile(r"[ib]([1-9][0-9]{0,7})")
_MAX_INTEGER_ALIGN = 8
_MAX_NESTING = 128


@dataclass(frozen=True)
class Scalar:
    name: str
    bits: int


@dataclass(frozen=True)
class Pointer:
    space: int

    @property
    def bits(self) -> int:
        return _POINTER_BITS.get(self.space, 64)


@dataclass(frozen=True)
class Vector:
    count: int
    element: Scalar | Pointer


@dataclass(frozen=True)
class Array:
    count: int
    element: "Type"


@dataclass(frozen=True)
class Struct:
    members: "tuple[Type, ...]"
    packed: bool = False


@dataclass(frozen=True)
class Named:
    name: str


@dataclass(frozen=True)
class Unsized:
    name: str


Type = Scalar | Pointer | Vector | Array | Struct | Named | Unsized


def parse_type(tokens: Tokens, depth: int = 0) -> Type:
    _limit_nesting(depth)
    parsed = _parse_base(tokens, depth + 1)
    # Up to LLVM 16 a pointer names its pointee, which may be a function: `void (i32) addrspace(1)*`.
    while tokens.next in ("*", "addrspace", "("):
        if tokens.next == "(":
            tokens.skip()
            parsed = Unsized("function")
        else:
            parsed = Pointer(parse_address_space(tokens))
            tokens.expect("*")
    return parsed


def parse_address_space(tokens: Tokens) -> int:
    if not tokens.accept("addrspace"):
        return 0
    tokens.expect("(")
    space = _SYMBOLIC_SPACES[tokens.take()] if tokens.next in _SYMBOLIC_SPACES else tokens.count()
    tokens.expect(")")
    return space


def _parse_base(tokens: Tokens, depth: int) -> Type:
    word = tokens.next
    if tokens.accept("ptr"):
        return Pointer(parse_address_space(tokens))
    if integer := _INTEGER.fullmatch(word):
        return Scalar(tokens.take(), int(integer[1]))
    if word in _FLOAT_BITS:
        return Scalar(tokens.take(), _FLOAT_BITS[word])
    if word.startswith("%"):
        return Named(unquoted(tokens.take()))
    if word in ("void", "opaque", "metadata", "label", "token"):
        return Unsized(tokens.take())
    if tokens.accept("target"):
        return _parse_target_type(tokens)
    if word == "{":
        return Struct(_parse_members(tokens, depth))
    if tokens.accept("["):
        return Array(*_parse_elements(tokens, depth, "]"))
    if not tokens.accept("<"):
        raise tokens.unexpected("a type")
    if tokens.next == "{":
        members = _parse_members(tokens, depth)
        tokens.expect(">")
        return Struct(members, packed=True)
    count, element = _parse_elements(tokens, depth, ">")
    if not count or not isinstance(element, Scalar | Pointer):
        raise InputError("a vector needs one or more numbers or pointers")
    return Vector(count, element)


def _parse_target_type(tokens: Tokens) -> Type:
    tokens.expect("(")
    name = unquoted(tokens.take())
    while not tokens.accept(")"):
        tokens.skip()
    return Vector(4, Scalar("i32", 32)) if name == "amdgcn.named.barrier" else Unsized(name)


def _parse_elements(tokens: Tokens, depth: int, closing: str) -> tuple[int, Type]:
    count = tokens.count()
    tokens.expect("x")
    element = parse_type(tokens, depth)
    tokens.expect(closing)
    return count, element


def _parse_members(tokens: Tokens, depth: int) -> tuple[Type, ...]:
    return tuple(tokens.braced(lambda: parse_type(tokens, depth)))


def _limit_nesting(depth: int) -> None:
    if depth > _MAX_NESTING:
        raise InputError(f"a type contains itself, or is nested more than {_MAX_NESTING} levels deep")


class TypeLayout:
    """Measures the types of one module, each named type once.

    With `split_fat_pointers`, a pointer into address space 7 counts as the resource and the offset that llc puts in
    its place when it is passed as a value.
    """

    def __init__(self, definition_of: Callable[[str], Type], *, split_fat_pointers: bool = False) -> None:
        self._definition_of = definition_of
        self._split_fat_pointers = split_fat_pointers
        self._named: dict[str, Extent] = {}

    def resolved(self, of: Type) -> Type:
        """What a name stands for: `%handle = type ptr` is allowed."""
        depth = 0
        while isinstance(of, Named):
            _limit_nesting(depth := depth + 1)
            of = self._definition_of(of.name)
        return of

    def extent(self, of: Type, depth: int = 0) -> Extent:
        _limit_nesting(depth)
        match self._split(of):
            case Scalar(name, bits) if name not in _FLOAT_BITS and bits > 64:
                return Extent(round_up(_bytes(bits), _MAX_INTEGER_ALIGN), _MAX_INTEGER_ALIGN)
            case Scalar(bits=bits) | Pointer(bits=bits):
                return naturally_aligned(_bytes(bits))
            case Vector(count, element):
                return naturally_aligned(_bytes(count * element.bits))
            case Array(count, element_type):
                return self.extent(element_type, depth + 1).times(count)
            case Struct(members, packed):
                return struct_of([self.extent(member, depth + 1) for member in members], packed=packed)
            case Named(name):
                if name not in self._named:
                    self._named[name] = self.extent(self._definition_of(name), depth + 1)
                return self._named[name]
            case Unsized(name):
                raise InputError(f"a type of the kind '{name}' has no size")

    def _split(self, of: Type) -> Type:
        if self._split_fat_pointers:
            resource, offset = Pointer(_BUFFER_RESOURCE_SPACE), Scalar("i32", 32)
            if of == Pointer(BUFFER_FAT_POINTER_SPACE):
                return Struct((resource, offset))
            if isinstance(of, Vector) and of.element == Pointer(BUFFER_FAT_POINTER_SPACE):
                return Struct((Vector(of.count, resource), Vector(of.count, offset)))
        return of


def _bytes(bits: int) -> int:
    return round_up(bits, 8) // 8
