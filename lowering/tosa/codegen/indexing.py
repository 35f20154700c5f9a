"""Where a work-item is in a tensor, and how it reads others. Each work-item computes one element."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from math import prod
from operator import add

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.builder import Builder, Expr
from hsamd.lowering.tosa.codegen.tensors import Shape, Storage, Tensor

_LONG_LOOP, _UNROLLED = 1024, 16


class WorkItem:
    """`values` has the elements at `position` that the kernel already holds; nodes of one kernel share it."""

    def __init__(self, position: Expr, shape: Shape, buffers: dict[Storage, Expr], values: dict[Storage, Expr]) -> None:
        self.b: Builder = position.builder
        self._position, self._shape, self._buffers, self._values = position, shape, buffers, values
        self.rounds = 1
        """How often its innermost loop runs, at most."""
        self._enclosing_rounds = 1

    @cached_property
    def coordinates(self) -> tuple[Expr, ...]:
        """In the node's result. Ask for them before opening a branch or loop."""
        found = []
        for axis, (size, stride) in enumerate(zip(self._shape, _strides(self._shape), strict=True)):
            if size == 1:
                found.append(self.b.constant(0, t.U32))
            else:
                steps = self._position / stride if stride > 1 else self._position
                found.append(steps % size if prod(self._shape[:axis]) > 1 else steps)
        return tuple(found)

    def read(self, tensor: Tensor, *coordinates: Expr) -> Expr:
        """A coordinate along an axis of size 1 is ignored, which is what broadcasting asks for."""
        if tensor.storage.splat is not None:
            return self.read_only_element(tensor)
        axes = zip(coordinates, tensor.shape, _strides(tensor.shape), strict=True)
        terms = [scaled(coordinate, stride) for coordinate, size, stride in axes if size > 1]
        return self._buffers[tensor.storage][reduce(add, terms) if terms else 0]

    def read_here(self, tensor: Tensor) -> Expr:
        """The element of an elementwise operator's input."""
        storage = tensor.storage
        if storage.splat is not None:
            return self.read_only_element(tensor)
        if tensor.shape != self._shape:
            return self.read(tensor, *self.coordinates)
        if storage not in self._values:
            self._values[storage] = self._buffers[storage][self._position]
        return self._values[storage]

    def read_only_element(self, tensor: Tensor) -> Expr:
        storage = tensor.storage
        return self._buffers[storage][0] if storage.splat is None else self.b.constant(storage.splat, storage.scalar)

    def read_along(self, tensor: Tensor, axis: int, coordinate: Expr) -> Expr:
        """At the work-item's own coordinates, but for one."""
        return self.read(tensor, *self.coordinates[:axis], coordinate, *self.coordinates[axis + 1 :])

    def each(self, count: int) -> Iterator[Expr]:
        """A loop from 0 to `count`. A long one is unrolled, since some drivers end a loop after 65,535 rounds."""
        outer = self._enclosing_rounds
        self._enclosing_rounds *= count
        self.rounds = max(self.rounds, self._enclosing_rounds)
        yield from self._loop(count) if count != 1 else [self.b.constant(0, t.U32)]
        self._enclosing_rounds = outer

    def _loop(self, count: int) -> Iterator[Expr]:
        unrolled = count - count % _UNROLLED if count > _LONG_LOOP else 0
        if unrolled:
            with self.b.for_range(0, unrolled, _UNROLLED) as first:
                yield from (first + step for step in range(_UNROLLED))
        if unrolled < count:
            with self.b.for_range(unrolled, count) as index:
                yield index


def scaled(coordinate: Expr, factor: int) -> Expr:
    return coordinate if factor == 1 else coordinate * factor


def _strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]
