"""Reads a stretch of machine code, decoding each distinct instruction only once: libraries repeat 95% of theirs.

The result has an outline, with four bytes for each word of code: the role of the instruction that starts there, and how
many SGPRs, AGPRs and VGPRs it needs. Searching those bytes finds the few instructions that an analysis must look at.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import cache, partial
from itertools import accumulate, compress
from operator import itemgetter
from typing import Any, Generic, TypeVar

from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.decoder import LONGEST, Decoder, Operation
from hsamd.codeobj.isa.forms import Flow, Form, Kind
from hsamd.codeobj.isa.memo import Memo
from hsamd.codeobj.isa.registers import AGPRS, FIRST_BIT, SGPRS, RegisterCounts
from hsamd.schemas.caching import cached_property

T = TypeVar("T")
_REMEMBERED = 400_000
_OPERATIONS_REMEMBERED = 100_000
_SET_BANKS = b"\x86\xbf"
"""The upper half of `s_set_vgpr_msb`."""
_FIRST, _SECOND = itemgetter(0), itemgetter(1)
_EVERY_BYTE = bytes(range(256))
_FIRST_AGPR, _FIRST_VGPR = FIRST_BIT["a"], FIRST_BIT["v"]


class Role(IntEnum):
    INSIDE = 0
    """A later word of an instruction."""
    PLAIN = 1
    STORE = 2
    SETS_SGPRS = 3
    SCALAR_LOAD = 4
    GETS_PC = 5
    CALL = 6
    BRANCH = 7
    """With a condition or without."""
    STOP = 8
    """An end, a trap or an indirect jump."""
    FAULT = 9


def searcher(*roles: Role) -> re.Pattern[bytes]:
    """For `Code.find`."""
    return re.compile(b"[%s]" % re.escape(bytes(roles)))


@cache
def _selector(roles: re.Pattern[bytes]) -> bytes:
    """Translates the roles that are searched for into line breaks, and the others into zeros."""
    return b"".join(b"\n" if roles.match(bytes([role])) else b"\0" for role in Role).ljust(256, b"\0")


def _line_breaks(marks: bytes, first: int = 0) -> list[int]:
    """Their places. This is twice as fast as `re.finditer`."""
    return list(accumulate(map(len, (marks + b"\0").splitlines(keepends=True)), initial=first - 1))[1:-1]


CONTROL = searcher(Role.CALL, Role.BRANCH, Role.STOP, Role.FAULT)
_WITH_TARGET = searcher(Role.CALL, Role.BRANCH)


class Code:
    """Instructions are known by their offsets in bytes."""

    def __init__(
        self, reader: "Reader[Any]", data: bytes, encodings: list[bytes], outline: bytes, banks: dict[int, int]
    ):
        self.decoder, self.data, self.encodings = reader.decoder, data, encodings
        self._operations, self._outline, self._banks = reader.operations, outline, banks
        self._reader = reader
        self.roles = outline[::4]
        """One for each word."""

    def at(self, offset: int) -> Operation:
        roles, stop = self.roles, offset // 4 + 1
        while stop < len(roles) and not roles[stop]:
            stop += 1
        encoding = self.data[offset : 4 * stop]
        return self._operations[(encoding, self._banks[offset]) if offset in self._banks else encoding]

    def starts_instruction(self, offset: int) -> bool:
        return 0 <= offset < len(self.data) and not offset % 4 and self.roles[offset // 4] > 0

    def starts_among(self, offsets: Iterable[int]) -> list[int]:
        """Those for which `starts_instruction` holds, without a call for each."""
        roles, size = self.roles, len(self.data)
        return [offset for offset in offsets if 0 <= offset < size and not offset & 3 and roles[offset >> 2]]

    def find(self, roles: re.Pattern[bytes], start: int = 0, stop: int | None = None) -> list[int]:
        marks = self.roles[start // 4 : None if stop is None else stop // 4].translate(_selector(roles))
        return [4 * word for word in _line_breaks(marks, start // 4)]

    def run(self, start: int) -> tuple[int, Operation | None]:
        """The first instruction from `start` on that changes the flow, with its offset. Else the end, and None."""
        match = CONTROL.search(self.roles, start // 4)
        return (offset := 4 * match.start(), self.at(offset)) if match else (len(self.data), None)

    def encodings_of(self, roles: re.Pattern[bytes], stop: int | None = None) -> Iterator[bytes]:
        """Those of the instructions that `find` gives."""
        return compress(self.encodings, self._chosen(roles, stop))

    def _chosen(self, roles: re.Pattern[bytes], stop: int | None) -> bytes:
        """For each instruction, whether it has one of the roles."""
        words = self.roles if stop is None else self.roles[: stop // 4]
        return words.translate(_selector(roles), bytes([Role.INSIDE]))

    @cached_property
    def branches(self) -> dict[int, int]:
        """The offset of each instruction that states a target, and that target. It may lie anywhere."""
        if not _WITH_TARGET.search(self.roles):
            return {}
        jumps = map(self._reader.jumps.__getitem__, self.encodings_of(_WITH_TARGET))
        pairs = zip(self.find(_WITH_TARGET), jumps, strict=True)
        return {offset: offset + jump for offset, jump in pairs if jump is not None}

    @cached_property
    def counts(self) -> RegisterCounts:
        """How many registers of each file the instructions name."""
        most = [_greatest(self._outline[file::4]) for file in (1, 2, 3)]
        for file, count in enumerate(most):
            if count == 255:  # the outline has no room for more
                most[file] = max(self.named_at(offset)[file] for offset in self._reaching(file, 255))
        return RegisterCounts(*most)

    def counting_only(self, stretches: Iterable[range]) -> "Code":
        """The same code, but instructions outside those offsets name no registers."""
        outline = bytearray(len(self._outline))
        for stretch in stretches:
            outline[stretch.start : stretch.stop] = self._outline[stretch.start : stretch.stop]
        outline[::4] = self.roles
        return Code(self._reader, self.data, self.encodings, bytes(outline), self._banks)

    def named_at(self, offset: int) -> RegisterCounts:
        operation = self.at(offset)
        return registers.counts(operation.reads | operation.writes)

    def beyond(self, file: str, count: int) -> list[int]:
        """The instructions that need more than `count` registers of a file, which is a field of `RegisterCounts`."""
        index = RegisterCounts._fields.index(file)
        return [offset for offset in self._reaching(index, min(count + 1, 255)) if self.named_at(offset)[index] > count]

    def _reaching(self, file: int, count: int) -> Iterator[int]:
        marked = self._outline[file + 1 :: 4].translate(bytes(count) + b"\xff" * (256 - count))
        return (4 * match.start() for match in re.finditer(b"\xff", marked))


Key = bytes | tuple[bytes, int]
"""An instruction's bytes. On gfx1250, with what `s_set_vgpr_msb` set last, unless that is 0."""


class _Misfit(Exception):
    """A piece that the splitter cut is not one whole instruction."""


class Reader(dict[Key, Any], Generic[T]):
    """Keep one for as long as there is code for its GPU.

    It maps each instruction to its part of an outline; with `describe`, to that and its description, as a second large
    dictionary would double the misses in the CPU's cache.
    """

    __slots__ = ("_describe", "_has_banks", "decoder", "jumps", "operations")

    def __init__(self, decoder: Decoder, describe: Callable[[Operation], T] | None = None) -> None:
        self.decoder, self.operations = decoder, Memo(self._decode, _OPERATIONS_REMEMBERED)
        self.jumps: Memo[bytes, int | None] = Memo(
            lambda encoding: decoder.decode(encoding).jump, _OPERATIONS_REMEMBERED
        )
        self._describe = describe
        self._has_banks = "vgpr-banks" in decoder.isa.features

    def read(self, data: bytes) -> Code:
        return self._read(data)[0]

    def described(self, data: bytes) -> tuple[Code, list[T]]:
        """With what `describe` makes of each instruction."""
        code, found = self._read(data)
        return code, list(map(_SECOND, found))

    def _read(self, data: bytes) -> tuple[Code, list[Any]]:
        if len(self) > _REMEMBERED:
            self.clear()
        keys = encodings = self.decoder.splitter.findall(data)
        try:
            found = list(map(self.__getitem__, encodings))
        except _Misfit:
            encodings, keys = self._step_through(data)
            found = list(map(self.__getitem__, keys))
        banks: dict[int, int] = {}
        if self._has_banks and _SET_BANKS in data:
            found = list(map(self.__getitem__, self._with_banks(encodings, keys, self._parts(found), banks)))
        return Code(self, data, encodings, "".join(self._parts(found)).encode("latin-1"), banks), found

    def _parts(self, found: list[Any]) -> list[str]:
        return list(map(_FIRST, found)) if self._describe else found

    def _decode(self, key: Key) -> Operation:
        return self.decoder.decode(*key) if isinstance(key, tuple) else self.decoder.decode(key)

    def __missing__(self, key: Key) -> Any:
        if isinstance(key, tuple):
            operation = self.decoder.decode(*key)
        else:
            operation = self.decoder.decode(key)
            if operation.encoding is not key or operation.form.kind is _INVALID:
                raise _Misfit
        writes = operation.writes
        named = operation.reads | writes
        part = _outline_part(
            (_setter_role if writes & SGPRS else _other_role)(operation.form),
            len(operation.encoding),
            (named & SGPRS).bit_length(),
            (named & AGPRS).bit_length(),
            named.bit_length(),
        )
        found = self[key] = (part, self._describe(operation)) if self._describe else part
        return found

    def _step_through(self, data: bytes) -> tuple[list[bytes], list[Key]]:
        encodings, offset = [], 0
        keys: list[Key] = []
        while offset < len(data):
            operation = self.decoder.decode(data[offset : offset + LONGEST])
            encodings.append(operation.encoding)
            # A word may be invalid for what follows it. Its own key keeps that from other code.
            keys.append((operation.encoding, 0) if operation.form.kind is _INVALID else operation.encoding)
            offset += len(operation.encoding)
        return encodings, keys

    def _with_banks(
        self, encodings: list[bytes], keys: list[Key], parts: list[str], found: dict[int, int]
    ) -> list[Key]:
        """As LLVM does, take a setting to last to the end of its block: compilers set it back there."""
        keys, banks, offset = keys.copy(), 0, 0
        for index, encoding in enumerate(encodings):
            if banks:
                keys[index], found[offset] = (encoding, banks), banks
            if encoding[2:] == _SET_BANKS:
                banks = encoding[0]
            elif banks and ord(parts[index][0]) >= Role.CALL and "terminator" in self.operations[encoding].form.traits:
                banks = 0
            offset += len(encoding)
        return keys


_INVALID = Kind.INVALID
_FLOW_ROLES = {Flow.CALL: Role.CALL, Flow.BRANCH: Role.BRANCH, Flow.JUMP: Role.BRANCH, Flow.FAULT: Role.FAULT}


def _role(form: Form, sets_sgprs: bool) -> int:
    if form.flow is not Flow.NEXT:
        role = _FLOW_ROLES.get(form.flow, Role.STOP)
    elif form.mnemonic.startswith("s_load_"):
        role = Role.SCALAR_LOAD
    elif form.mnemonic.startswith(("s_getpc", "s_get_pc")):
        role = Role.GETS_PC
    else:
        role = Role.SETS_SGPRS if sets_sgprs else Role.STORE if "store" in form.traits else Role.PLAIN
    return int(role)


_setter_role, _other_role = (Memo(partial(_role, sets_sgprs=sets)).__getitem__ for sets in (True, False))


@cache
def _outline_part(role: int, size: int, sgprs: int, agpr_bits: int, bits: int) -> str:
    # Text, because strings are joined three times as fast as bytes.
    needs = sgprs, min(max(agpr_bits - _FIRST_AGPR, 0), 255), min(max(bits - _FIRST_VGPR, 0), 255)
    return bytes([role, *needs]).decode("latin-1").ljust(size, "\0")


def _greatest(values: bytes) -> int:
    if len(values) < 32:
        return max(values, default=0)
    present = _EVERY_BYTE.translate(None, _EVERY_BYTE.translate(None, values))
    return present[-1] if present else 0


@cache
def reader_for(decoder: Decoder) -> Reader[None]:
    """The one that analyses share."""
    return Reader(decoder)
