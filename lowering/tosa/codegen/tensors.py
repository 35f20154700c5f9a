"""The graph as lowering sees it: tensors with static shapes, and nodes that compute one element at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.expressions import Expr
from hsamd.lowering.ir.locations import Location

if TYPE_CHECKING:
    from hsamd.lowering.tosa.codegen.indexing import WorkItem

Shape = tuple[int, ...]
SCALARS = {"f32": t.F32, "i32": t.I32, "i1": t.BOOL}
"""By MLIR's name."""
DTYPES = {t.F32: "float32", t.I32: "int32", t.BOOL: "bool"}
"""NumPy's names, which the plan uses."""
MAX_BUFFERS = 16
"""For one kernel. Vulkan promises only 4, but desktop drivers have 16 or more, and Metal has 31."""


@dataclass(eq=False)
class Storage:
    """Elements in row-major order. They get a buffer only if they pass from one kernel to another, or to the host."""

    name: str
    scalar: t.Scalar
    shape: Shape
    data: bytes | None = None
    """A constant's elements."""
    splat: float | None = None
    """The one value of a constant whose elements are all alike. It goes into the code, and needs no buffer."""

    @property
    def count(self) -> int:
        return prod(self.shape)


class Tensor(NamedTuple):
    """A reshaped tensor shares its storage with the original."""

    storage: Storage
    shape: Shape

    @classmethod
    def new(cls, name: str, scalar: t.Scalar, shape: Shape) -> "Tensor":
        return cls(Storage(name, scalar, shape), shape)

    @property
    def scalar(self) -> t.Scalar:
        return self.storage.scalar


@dataclass(eq=False)
class Node:
    name: str
    """The operator's, without `tosa.`."""
    location: Location
    inputs: Sequence[Tensor]
    result: Tensor
    compute: "Callable[[WorkItem], Expr]"
    is_elementwise: bool = False
    """Whether an element of the result needs only the inputs' elements at the same place, after broadcasting."""

    @property
    def reads(self) -> list[Storage]:
        return [tensor.storage for tensor in self.inputs if tensor.storage.splat is None]


def with_size(shape: Shape, axis: int, *size: int) -> Shape:
    """With another size along an axis, or without that axis."""
    return (*shape[:axis], *size, *shape[axis + 1 :])
