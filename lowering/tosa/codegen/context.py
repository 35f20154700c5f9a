"""One operation while it is lowered: its operands and attributes, checked as they are asked for.

Validation has checked its signature, but not all that MLIR verifies of shapes, so what an index relies on is checked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NoReturn

import numpy as np

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import SCALARS, Elements, Scalars, Shape, Storage, Tensor
from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.graph import CONSTANTS, Constant, Graph, Op, TensorType, Value, are_compatible
from hsamd.schemas.errors import InputError, NotSupportedError

MAX_INTEGER = (1 << 31) - 1
MAX_ATTRIBUTE = 1 << 24
"""Of a stride, padding and the like, so that no coordinate wraps."""
_MAX_BYTES, _MAX_RANK = (1 << 32) - 1, 16


@dataclass(eq=False)
class Node:
    """A step that computes its result one element at a time."""

    name: str
    """The operator's, without `tosa.`."""
    location: Location
    inputs: Sequence[Tensor]
    result: Tensor
    compute: Callable[[WorkItem], Expr]
    is_elementwise: bool = False
    """Whether an element of the result needs only the inputs' elements at the same place, after broadcasting."""

    @property
    def reads(self) -> list[Storage]:
        return [tensor.storage for tensor in self.inputs if tensor.storage.splat is None]


class OpContext:
    """`tensors` and `nodes` belong to the whole function, and grow as its operations are lowered."""

    def __init__(self, graph: Graph, op: Op, tensors: dict[Value, Tensor], nodes: list[Node]) -> None:
        self.op, self.name, self.location = op, op.name.partition(".")[2], graph.locate(op.offset)
        self._graph, self._tensors, self._nodes = graph, tensors, nodes

    def invalid(self, message: str) -> NoReturn:
        raise InputError(f"{self.location}: {self.op.name}: {message}")

    def unsupported(self, message: str) -> NoReturn:
        raise NotSupportedError(f"{self.location}: {self.op.name}: not supported: {message}")

    def require(self, condition: bool, message: str) -> None:
        if not condition:
            self.invalid(message)

    # Operands

    def input(self, index: int, rank: int | None = None, scalar: t.Scalar | None = None, among: Scalars = ()) -> Tensor:
        value = self.op.operands[index]
        tensor = self.tensor(value)
        self.require(rank in (None, len(tensor.shape)), f"{value.name} is a {value.type}; expected rank {rank}")
        self._require_elements(value, (scalar,) if scalar else among)
        return tensor

    def tensor(self, value: Value) -> Tensor:
        """An input or constant is made on first use, so that a refusal names an operator that needs it."""
        if value not in self._tensors:
            scalar, stated = self._require_elements(value, ()), getattr(value.type, "shape", None)
            if stated is None or None in stated:
                self.unsupported(f"{value.name} is a {value.type}; its shape must be known")
            self._require_shape(value.name, scalar, stated)
            storage = Storage(value.name, scalar, stated)
            if value.producer:
                storage.hold(self._elements(value))
            self._tensors[value] = Tensor(storage, stated)
        return self._tensors[value]

    def _require_elements(self, value: Value, among: Scalars) -> t.Scalar:
        of = value.type
        if not isinstance(of, TensorType) or of.element.name not in SCALARS:
            self.unsupported(f"{value.name} is a {of}; only tensors of integers, f16, f32 and f64 are compiled")
        if among and SCALARS[of.element.name] not in among:
            self.invalid(
                f"{value.name} is a {of}; expected elements of {' or '.join(map(_spelt, dict.fromkeys(among)))}"
            )
        return SCALARS[of.element.name]

    def _require_shape(self, name: str, scalar: t.Scalar, shape: Shape) -> None:
        if len(shape) > _MAX_RANK:
            self.unsupported(f"{name} has rank {len(shape)}; at most {_MAX_RANK} is compiled")
        if min(shape, default=1) < 1:
            self.unsupported(f"{name} has the shape {list(shape)}, and so no elements")
        if prod(shape) * scalar.size > _MAX_BYTES or prod(shape) > MAX_INTEGER:
            self.unsupported(f"{name} has the shape {list(shape)}, which is too large for 32-bit indexes")

    def _elements(self, value: Value) -> Elements:
        """All of a constant's in a row, or just one for a splat."""
        if value.producer is None or value.producer.name not in CONSTANTS:
            self.unsupported(f"{value.name} must be a constant")
        producer = OpContext(self._graph, value.producer, self._tensors, self._nodes)
        constant = value.producer.attributes.get(CONSTANTS[value.producer.name])
        if not (isinstance(constant, Constant) and isinstance(constant.type, TensorType)):
            producer.unsupported("its values must be dense<...> or dense_resource<...>")
        of, info = constant.type, element_info(constant.type.element.name)
        if isinstance(value.type, TensorType):
            fits = of.shape == value.type.shape and info.bits == element_info(value.type.element.name).bits
            producer.require(fits, f"its values are a {of}, not {value.type}")
            info = element_info(value.type.element.name)
        if not info.dtype:
            producer.unsupported(f"its values are a {of}")
        try:
            data = np.frombuffer(constant.to_bytes(), np.uint8)
        except ValueError as error:
            producer.invalid(f"its values cannot be read: {error}")
        if info.bits == 1:
            return data.astype(bool)
        size = np.dtype(info.dtype).itemsize
        if spare := 8 * size - info.bits:  # i4 and i48 are held in wider integers.
            padded = np.pad(data.reshape(-1, info.size), [(0, 0), (0, size - info.size)])
            return np.ravel(padded.view(info.dtype) << spare >> spare)
        return data.view(info.dtype)

    def constant_integers(self, index: int, count: int) -> list[int]:
        """A shape, or another operand that must be known now."""
        value = self.op.operands[index]
        elements = self._elements(value)
        stated = value.type.shape if isinstance(value.type, TensorType) else (getattr(value.type, "rank", None),)
        fits = (
            stated == (count,) and count <= 2 * _MAX_RANK and len(elements) in (1, count) and elements.dtype.kind == "i"
        )
        self.require(fits, f"{value.name} is a {value.type}; expected {count} integers")
        return [int(elements[index % len(elements)]) for index in range(count)]

    def zero_point(self, index: int, *among: t.Scalar) -> Tensor:
        tensor = self.input(index, 1, among=among)
        self.require(tensor.shape == (1,), f"the zero point {tensor.storage.name} must have one element")
        return tensor

    # Attributes

    def integers(self, name: str, count: int, least: int) -> list[int]:
        found = self.op.attributes.get(name)
        if not isinstance(found, list) or len(found) != count or not all(_is_within(one, least) for one in found):
            self.invalid(f"'{name}' must be {count} integers from {least} to {MAX_ATTRIBUTE}")
        return found

    def axis(self, tensor: Tensor) -> int:
        axis: int = self.op.attributes.get("axis", -1)
        self.require(_is_within(axis, 0) and axis < len(tensor.shape), f"'axis' is no axis of {list(tensor.shape)}")
        return axis

    def flag(self, name: str) -> bool:
        return bool(self.op.attributes.get(name))

    @property
    def propagates_nan(self) -> bool:
        return bool(self.op.attributes.get("nan_mode") != "IGNORE")

    # The result

    def result_scalar(self, *among: t.Scalar) -> t.Scalar:
        """The one that the graph states, where the operands leave a choice."""
        return self._require_elements(self.op.results[0], among)

    def stated_size(self, axis: int) -> int | None:
        shape = getattr(self.op.results[0].type, "shape", None) or ()
        return shape[axis] if axis < len(shape) else None

    def bind(self, value: Value, result: Tensor) -> None:
        """Gives a value what was computed for it, and fills in the sizes that the graph leaves open."""
        scalar = self._require_elements(value, ())
        if not isinstance(value.type, TensorType) or not (
            scalar == result.scalar and are_compatible(value.type.shape, result.shape)
        ):
            expected = "x".join([*map(str, result.shape), _spelt(result.scalar)])
            self.invalid(f"its operands give a tensor<{expected}>, but its result is a {value.type}")
        self._require_shape(value.name, scalar, result.shape)
        value.type, self._tensors[value] = value.type._replace(shape=result.shape), result

    def add_node(
        self,
        inputs: Sequence[Tensor],
        scalar: t.Scalar,
        shape: Sequence[int],
        compute: Callable[[WorkItem], Expr],
        *,
        is_elementwise: bool = False,
    ) -> Tensor:
        """Adds a node, whose result the operator may return or compute with."""
        storage = Storage(self.op.results[0].name if self.op.results else "", scalar, tuple(shape))
        result = Tensor(storage, storage.shape)
        self._nodes.append(Node(self.name, self.location, inputs, result, compute, is_elementwise))
        return result


LowerOp = Callable[[OpContext], Tensor]
"""It gives the result as its operands imply it, which is then held against the stated type."""


def _spelt(scalar: t.Scalar) -> str:
    """As MLIR spells it."""
    return "i1" if scalar == t.BOOL else str(scalar).replace("u", "ui")


def _is_within(number: object, least: int) -> bool:
    return type(number) is int and least <= number <= MAX_ATTRIBUTE
