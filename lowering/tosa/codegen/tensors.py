"""Tensors as code generation sees them: with static shapes, and the storage behind them."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from hsamd.lowering.ir import types as t
from hsamd.lowering.tosa.element_types import ELEMENT_TYPES

Shape = tuple[int, ...]
SCALARS: dict[str, t.Scalar] = {name: getattr(t, info.ir_type) for name, info in ELEMENT_TYPES.items() if info.ir_type}
"""By MLIR's name."""
DTYPES = {scalar: ELEMENT_TYPES[name].dtype for name, scalar in SCALARS.items()}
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

    @property
    def scalar(self) -> t.Scalar:
        return self.storage.scalar


def with_size(shape: Shape, axis: int, *size: int) -> Shape:
    """With another size along an axis, or without that axis."""
    return (*shape[:axis], *size, *shape[axis + 1 :])
