"""Tensors as code generation sees them: with static shapes, and the storage behind them."""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hsamd.lowering.ir import types as t
from hsamd.lowering.tosa.element_types import ELEMENT_TYPES


def dtype_of(scalar: t.Scalar) -> str:
    """NumPy's name, which the plan uses."""
    return "bool" if scalar == t.BOOL else f"{scalar.kind}{scalar.bits}"


Shape = tuple[int, ...]
Scalars = tuple[t.Scalar, ...]
Elements = np.ndarray[Any, np.dtype[Any]]
BOOLS, FLOATS, INTEGERS = (t.BOOL,), (t.F16, t.F32, t.F64), (t.I8, t.I16, t.I32, t.I64, t.U8, t.U16, t.U32)
NUMBERS = (*FLOATS, *INTEGERS)
SCALARS = {
    name: scalar
    for name, info in ELEMENT_TYPES.items()
    for scalar in (*BOOLS, *NUMBERS)
    if dtype_of(scalar) == info.dtype
}
"""By MLIR's name."""
MAX_BUFFERS = 16
"""For one kernel. Vulkan promises only 4, but desktop drivers have 16 or more, and Metal has 31."""


@dataclass(eq=False)
class Storage:
    """Elements in row-major order. They get a buffer only if they pass from one kernel to another, or to the host."""

    name: str
    scalar: t.Scalar
    shape: Shape
    elements: Elements | None = None
    """A constant's, in a row."""
    splat: float | None = None
    """The one value of a constant whose elements are all alike. It goes into the code, and needs no buffer."""

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.elements is not None or self.splat is not None

    def hold(self, elements: Elements) -> None:
        """Makes it a constant."""
        bits = elements.view(f"u{elements.itemsize}")
        if (bits == bits[0]).all():
            self.splat = elements[0].item()
        else:
            self.elements = elements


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
