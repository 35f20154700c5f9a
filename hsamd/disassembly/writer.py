"""What the formats share. Each puts a distinct instruction into words once, and leaves all other loops to C."""

import re
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from hsamd.codeobj.isa.code import Code, Reader, Role
from hsamd.codeobj.isa.decoder import Decoder, Operation
from hsamd.codeobj.kernel import Function
from hsamd.disassembly.layout import Stretch
from hsamd.disassembly.subject import Subject

_REMEMBERED = 600_000
"""Instructions of all GPUs together, at some 250 bytes each."""
_RECENT = 2 << 20
"""Bytes of code. A fifth of a library's functions may repeat one that stood shortly before."""
_OVERHEAD = 100
_AROUND = 5
_TWO_ZERO_WORDS = bytes(8)
_ZEROS = re.compile(b"\0*")


class Writer(ABC):
    def __init__(self, with_source: bool) -> None:
        self.with_source = with_source
        self._readers: dict[Decoder, Reader[str]] = {}
        self._recent: OrderedDict[tuple[Decoder, bytes], tuple[Code, list[str]]] = OrderedDict()
        self._recent_size = 0

    def heading(self, subject: Subject) -> str:
        return ""

    def look_for_damage(self, subject: Subject) -> None:
        """Reads the tables that `stretch` would."""
        _ = subject.layout.stretches

    @abstractmethod
    def stretch(self, subject: Subject, stretch: Stretch) -> str: ...

    @abstractmethod
    def describe(self, operation: Operation) -> str:
        """The part of a line that is the same wherever the instruction stands."""

    def read(self, subject: Subject, function: Function) -> tuple[Code, list[str]]:
        """Functions with the same bytes may share their `Code`. The list is the caller's own."""
        decoder, data = key = subject.layout.decoder(function), bytes(subject.program.code_of(function))
        if key in self._recent:
            self._recent.move_to_end(key)
        else:
            self._recent_size += len(data) + _OVERHEAD
            while self._recent and self._recent_size > _RECENT:
                self._recent_size -= len(self._recent.popitem(last=False)[0][1]) + _OVERHEAD
            self._recent[key] = self._reader(decoder).described(data)
        code, texts = self._recent[key]
        return code, texts.copy()

    def _reader(self, decoder: Decoder) -> Reader[str]:
        if sum(map(len, self._readers.values())) > _REMEMBERED:
            del self._readers[max(self._readers, key=lambda one: len(self._readers[one]))]
        if decoder not in self._readers:
            self._readers[decoder] = Reader(decoder, self.describe)
        return self._readers[decoder]


def indexes(code: Code, offsets: Iterable[int]) -> dict[int, int]:
    """How many instructions come before each offset."""
    found, count, last, inside = {}, code.roles.count, 0, 0
    for offset in sorted(offsets):
        word = offset >> 2
        inside += count(0, last, word)
        found[offset], last = word - inside, word
    return found


def around(code: Code, offset: int) -> tuple[int, range]:
    """The index of the instruction that holds this byte, and those to show with it."""
    words = offset // 4 + 1
    index = words - code.roles.count(Role.INSIDE, 0, words) - 1
    return index, range(max(index - _AROUND, 0), min(index + _AROUND + 1, len(code.encodings)))


def zero_runs(code: Code) -> Iterator[range]:
    """The indexes of two or more words of zeros in a row, which `llvm-objdump` takes for padding too."""
    data, runs = code.data, {}
    start = data.find(_TWO_ZERO_WORDS)
    while start >= 0:
        stop = _ZEROS.match(data, start).end()  # type: ignore[union-attr]
        start = (start + 3) & ~3
        while start < stop and not code.starts_instruction(start):
            start += 4
        if stop - start >= len(_TWO_ZERO_WORDS):
            runs[start] = (stop - start) // 4
        start = data.find(_TWO_ZERO_WORDS, stop)
    return (range(index, index + runs[start]) for start, index in indexes(code, runs).items())
