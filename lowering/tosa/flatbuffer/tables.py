"""The FlatBuffers encoding. Its own Python runtime trusts every offset, so this reader checks each one."""

import struct
from typing import Any

from hsamd.schemas.errors import InputError

MAX_EXPANSION = 8
"""Parts may be shared, so a small file could describe a vast graph. What is read may be this many times its size."""


class FlatBuffer:
    def __init__(self, data: memoryview) -> None:
        self._data, self._allowance = data, MAX_EXPANSION * len(data)
        self._strings: dict[int, str] = {}

    @property
    def root(self) -> "Table":
        return Table(self, self.follow(0))

    def _span(self, start: int, size: int) -> memoryview:
        if not 0 <= start <= len(self._data) - size:
            raise InputError(
                f"cut short or damaged: it refers to {size:,} bytes at {start:#x}, but ends at {len(self._data):#x}"
            )
        return self._data[start : start + size]

    def number(self, code: str, start: int) -> Any:
        """`code` is a format of `struct`."""
        return struct.unpack(f"<{code}", self._span(start, struct.calcsize(code)))[0]

    def follow(self, start: int) -> int:
        return start + int(self.number("I", start))

    def vector(self, start: int, width: int) -> memoryview:
        return self.counted(start + 4, self.number("I", start) * width)

    def counted(self, start: int, size: int) -> memoryview:
        """A span that will be decoded or copied."""
        elements = self._span(start, size)
        self._allowance -= size
        if self._allowance < 0:
            raise InputError(f"damaged: its parts overlap, and add up to more than {MAX_EXPANSION} times its size")
        return elements

    def string(self, start: int) -> str:
        if start not in self._strings:
            self._strings[start] = str(self.vector(start, 1), "utf-8", "surrogateescape")
        return self._strings[start]


class Table:
    """Fields are numbered from 0. One that is left out is zero or empty."""

    def __init__(self, file: FlatBuffer, start: int) -> None:
        self._file, self._start = file, start
        self._vtable = start - file.number("i", start)
        self._field_count = file.number("H", self._vtable) // 2 - 2

    def _place(self, field: int) -> int:
        offset = self._file.number("H", self._vtable + 4 + 2 * field) if field < self._field_count else 0
        return self._start + offset if offset else 0

    def _target(self, field: int) -> int:
        place = self._place(field)
        return place and self._file.follow(place)

    def _targets(self, field: int) -> list[int]:
        first = self._target(field) + 4
        return [first + 4 * index + offset for index, offset in enumerate(self.integers(field, "I"))]

    def number(self, field: int, code: str) -> int:
        place = self._place(field)
        return place and self._file.number(code, place)

    def data(self, field: int) -> memoryview:
        start = self._target(field)
        return self._file.vector(start, 1) if start else memoryview(b"")

    def integers(self, field: int, code: str = "i") -> list[int]:
        start = self._target(field)
        return [one for (one,) in struct.iter_unpack(f"<{code}", self._file.vector(start, 4))] if start else []

    def string(self, field: int) -> str:
        start = self._target(field)
        return self._file.string(start) if start else ""

    def strings(self, field: int) -> list[str]:
        return list(map(self._file.string, self._targets(field)))

    def table(self, field: int) -> "Table | None":
        start = self._target(field)
        return Table(self._file, start) if start else None

    def tables(self, field: int) -> "list[Table]":
        return [Table(self._file, start) for start in self._targets(field)]
