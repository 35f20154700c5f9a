"""One operation while it is lowered: its operands and attributes, checked as they are asked for.

Validation has checked its signature, but not all that MLIR verifies of shapes, so what an index relies on is checked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NoReturn

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Expr
from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.codegen.indexing import WorkItem
from hsamd.lowering.tosa.codegen.tensors import SCALARS, Shape, Storage, Tensor
from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.graph import CONSTANTS, Constant, Graph, Op, TensorType, Value
from hsamd.schemas.errors import InputError, NotSupportedError

try:
    import numpy as np
except ImportError:
    raise NotSupportedError(
        "compiling a TOSA graph needs NumPy: pip install 'hsamd[tosa]', or for AMD GPUs 'hsamd[all]'"
    ) from None

_MAX_BYTES = (1 << 32) - 1
_MAX_INTEGER = (1 << 31) - 1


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

    def input(self, index: int, rank: int | None = None, scalar: t.Scalar | None = None) -> Tensor:
        value = self.op.operands[index]
        tensor = self.tensor(value)
        self.require(rank in (None, len(tensor.shape)), f"{value.name} is a {value.type}; expected rank {rank}")
        self.require(scalar in (None, tensor.scalar), f"{value.name} is a {value.type}; expected elements of {scalar}")
        return tensor

    def tensor(self, value: Value) -> Tensor:
        """An input or constant is made on first use, so that a refusal names an operator that needs it."""
        if value not in self._tensors:
            scalar, shape = self._static_type(value)
            storage = Storage(value.name, scalar, shape)
            if value.producer:
                elements = self._elements(value)
                if len(elements) == 1:
                    storage.splat = elements[0].item()
                else:
                    storage.data = elements.tobytes()
            self._tensors[value] = Tensor(storage, shape)
        return self._tensors[value]

    def _static_type(self, value: Value) -> tuple[t.Scalar, Shape]:
        of = value.type
        if not isinstance(of, TensorType) or str(of.element) not in SCALARS:
            self.unsupported(f"{value.name} is a {of}; only tensors of f32, i32 and i1 are compiled")
        shape = tuple(size for size in of.shape or () if size)
        if shape != of.shape:
            self.unsupported(f"{value.name} is a {of}; shapes must be static, and not empty")
        scalar = SCALARS[of.element.name]
        if prod(shape) * scalar.size > _MAX_BYTES or prod(shape) > _MAX_INTEGER:
            self.unsupported(f"{value.name} is a {of}, which is too large for 32-bit indexes")
        return scalar, shape

    def _elements(self, value: Value) -> np.ndarray[Any, np.dtype[Any]]:
        """All of a constant's in a row, or just one if they are all alike."""
        if value.producer is None or value.producer.name not in CONSTANTS:
            self.unsupported(f"{value.name} must be a constant")
        producer = OpContext(self._graph, value.producer, self._tensors, self._nodes)
        constant = value.producer.attributes.get(CONSTANTS[value.producer.name])
        if not (isinstance(constant, Constant) and isinstance(constant.type, TensorType)):
            producer.unsupported("its values must be dense<...> or dense_resource<...>")
        of = constant.type
        producer.require(of == value.type or producer.name == "const_shape", f"its values are a {of}, not {value.type}")
        if not (dtype := element_info(of.element.name).dtype):
            producer.unsupported(f"its values are a {of}")
        try:
            elements = np.frombuffer(constant.to_bytes(), dtype)
        except ValueError as error:
            producer.invalid(f"its values cannot be read: {error}")
        bits = elements.view(f"u{elements.itemsize}")
        return elements[:1] if (bits == bits[:1]).all() else elements

    def constant_integers(self, index: int, count: int) -> list[int]:
        """A shape, or another operand that must be known now."""
        value = self.op.operands[index]
        elements = self._elements(value)
        stated = value.type.shape if isinstance(value.type, TensorType) else (getattr(value.type, "rank", None),)
        fits = stated == (count,) and len(elements) in (1, count) and elements.dtype.kind == "i"
        self.require(fits, f"{value.name} is a {value.type}; expected {count} integers")
        return [int(elements[index % len(elements)]) for index in range(count)]

    def require_zero_points(self, *indexes: int) -> None:
        """Only i8 may have another zero point than 0, so one that is given at run time is not read."""
        for storage in (self.input(index).storage for index in indexes):
            is_zero = storage.data is None and not storage.splat
            self.require(is_zero, f"the zero point {storage.name} must be 0 for {storage.scalar}")

    # Attributes

    def integers(self, name: str, count: int, least: int) -> list[int]:
        found = self.op.attributes.get(name)
        if not isinstance(found, list) or len(found) != count or not all(_is_within(one, least) for one in found):
            self.invalid(f"'{name}' must be {count} integers of {least} or more")
        return found

    def axis(self, tensor: Tensor) -> int:
        axis: int = self.op.attributes.get("axis", -1)
        self.require(_is_within(axis, 0) and axis < len(tensor.shape), f"'axis' is no axis of {list(tensor.shape)}")
        return axis

    @property
    def propagates_nan(self) -> bool:
        return bool(self.op.attributes.get("nan_mode") != "IGNORE")

    # The result

    @property
    def stated(self) -> tuple[t.Scalar, Shape]:
        """The type that the graph gives the result."""
        return self._static_type(self.op.results[0])

    def set_result(self, result: Tensor) -> None:
        expected = "x".join([*map(str, result.shape), str(result.scalar).replace("bool", "i1")])
        if self.stated != (result.scalar, result.shape):
            self.invalid(f"its operands give a tensor<{expected}>, but its result is a {self.op.results[0].type}")
        self._tensors[self.op.results[0]] = result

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


def _is_within(number: object, least: int) -> bool:
    return type(number) is int and least <= number <= _MAX_INTEGER
