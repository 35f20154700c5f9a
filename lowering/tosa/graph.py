"""MLIR as far as TOSA needs it: operations, values, types and attributes. Constants stay text until needed."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from hsamd.lowering.ir.locations import Location


class Element(NamedTuple):
    """A scalar type. For a quantised one, `name` is its storage type: `i8`, or `ui8` for MLIR's `u8`."""

    name: str
    quantisation: str | None = None

    def __str__(self) -> str:
        return self.quantisation or self.name


class TensorType(NamedTuple):
    shape: tuple[int | None, ...] | None
    """None if it is unranked. A dimension that is not known is None."""
    element: Element

    def __str__(self) -> str:
        sizes = ["*"] if self.shape is None else ["?" if size is None else str(size) for size in self.shape]
        return f"tensor<{'x'.join([*sizes, str(self.element)])}>"


class ShapeType(NamedTuple):
    rank: int

    def __str__(self) -> str:
        return f"!tosa.shape<{self.rank}>"


class FunctionType(NamedTuple):
    inputs: "tuple[Type, ...]"
    results: "tuple[Type, ...]"


Type = Element | TensorType | ShapeType | FunctionType
"""Any other type is an `Element` whose name is its text."""


class Dense(NamedTuple):
    """`dense<...>` or `dense_resource<...>`, as the span of the text between its brackets."""

    type: Type
    start: int
    end: int
    is_resource: bool = False


class Value:
    __slots__ = ("name", "producer", "type")

    def __init__(self, name: str, of: Type | None, producer: "Op | None" = None) -> None:
        self.name = name
        self.type = of
        """None only for a result of another dialect's operation that no TOSA operation uses."""
        self.producer = producer
        """None for a block's argument."""


class Block(NamedTuple):
    arguments: list[Value]
    ops: "list[Op]"


class Op:
    """An attribute is a bool, number, list, dict, type, `Dense` or str, which may name an enumerator or a symbol."""

    __slots__ = ("attributes", "name", "offset", "operands", "parent", "regions", "results")

    def __init__(self, name: str, offset: int, parent: "Op | None") -> None:
        self.name = name
        """With its dialect: `tosa.add`, `func.return`."""
        self.offset = offset
        self.parent = parent
        self.operands: list[Value] = []
        self.results: list[Value] = []
        self.attributes: dict[str, Any] = {}
        self.regions: list[list[Block]] = []

    def walk(self) -> "Iterator[Op]":
        """This operation and all inside it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in op.regions[::-1]:
                for block in reversed(region):
                    pending += reversed(block.ops)


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text

    @cached_property
    def _line_starts(self) -> list[int]:
        starts, find = [0], self.text.find
        while start := find("\n", starts[-1]) + 1:
            starts.append(start)
        return starts

    def location(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        return Location(self.name, line, offset - self._line_starts[line - 1] + 1)


class Graph(NamedTuple):
    source: Source
    module: Op
    """A `builtin.module` around everything in the text."""
    resources: dict[str, tuple[int, int]]
    """The span of each `dense_resource`'s hex digits, which start with four bytes of alignment."""

    def integers(self, dense: Dense, *, of_any_size: bool = False) -> list[int] | None:
        """The values of a small constant of integers, as written: one for a splat. None if it has other values."""
        is_too_long = dense.end - dense.start > _SMALL and not of_any_size
        if dense.is_resource or is_too_long or not isinstance(dense.type, TensorType):
            return None
        text, element = self.source.text[dense.start : dense.end].strip(), dense.type.element.name
        try:
            if not text.startswith('"'):
                words = re.findall(r"[^\s\[\],]+", text.replace("true", "1").replace("false", "0"))
                values = [int(word, 16 if "x" in word else 10) for word in words]
                return None if any(value.bit_length() > 64 for value in values) else values
            width = 8 if element == "index" else -(-int(element.lstrip("sui")) // 8)
            data = bytes.fromhex(text[3:-1])
        except ValueError:
            return None
        if not 1 <= width <= 8:
            return None
        pieces = (data[start : start + width] for start in range(0, len(data), width))
        return [int.from_bytes(piece, "little", signed=not element.startswith("u")) for piece in pieces]


_SMALL = 1 << 16
CONSTANTS = {"tosa.const": "values", "tosa.const_shape": "values", "arith.constant": "value"}
"""The operations that are constants, and the attribute that holds the elements of each."""
