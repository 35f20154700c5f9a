"""A TOSA graph, whatever file it came from: operations, values, types and attributes, in MLIR's terms."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hsamd.lowering.ir.locations import Location
from hsamd.schemas.errors import InputError

MAX_NESTING = 100
SMALL_CONSTANT = 1 << 16
"""The length above which validation does not read a constant."""
EXPORT_AGAIN = (
    "no tool converts that, so export the model again with a current one, as in "
    "'tosa-converter-for-tflite m.tflite --text -o m.mlir' "
    "or torch-mlir's fx.export_and_import(model, x, output_type='tosa')"
)
PartialShape = tuple[int | None, ...]
"""A size that is not known is None."""


class UnreadableGraph(InputError):
    def __init__(self, place: Location | str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.cause = place, cause


class Element(NamedTuple):
    """A scalar type. For a quantised one, `name` is its storage type: `i8`, or `ui8` for MLIR's `u8`."""

    name: str
    quantisation: str | None = None

    def __str__(self) -> str:
        return self.quantisation or self.name


class TensorType(NamedTuple):
    shape: PartialShape | None
    """None if it is unranked."""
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


class Constant:
    """Elements that stay in the file until they are asked for. Each reader has a subclass."""

    type: Type

    @abstractmethod
    def integers(self, *, of_any_size: bool = False) -> list[int] | None:
        """The elements of a small constant of integers, or one for a splat. None for any other constant."""

    @abstractmethod
    def first_number(self) -> float | None:
        """The first element, if it can be had without decoding the rest."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """The elements, or one for a splat: little-endian, in whole bytes each. Raises `ValueError`."""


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
    """An attribute is a bool, number, list, dict, type, `Constant` or str, such as an enumerator or a symbol."""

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
        """This operation and all inside it, in the order of the file."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in op.regions[::-1]:
                for block in reversed(region):
                    pending += reversed(block.ops)


class Graph(NamedTuple):
    name: str
    """The file's."""
    module: Op
    """A `builtin.module` around everything in the file."""
    locate: Callable[[int], Location]
    """Where the operation with an `offset` is. Only the reader knows what offsets count."""


CONSTANTS = {"tosa.const": "values", "tosa.const_shape": "values", "arith.constant": "value"}
"""The operations that are constants, and the attribute that holds the elements of each."""


def element_count(shape: PartialShape | None) -> int | None:
    """It stops counting where no tensor could go on, so that an absurd shape costs nothing."""
    if shape is None or None in shape:
        return None
    count = 1
    for size in shape:
        count = min(count * (size or 0), 1 << 64)
    return count


def are_compatible(first: PartialShape | None, second: PartialShape | None) -> bool:
    """Whether they could be the same once all sizes are known."""
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(a == b or None in (a, b) for a, b in zip(first, second, strict=True))
