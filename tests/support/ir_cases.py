"""Shaders with inputs and NumPy's results: the examples, and seeded random programs."""

import operator
import random
import runpy
from typing import NamedTuple

import numpy as np

from hsamd.lowering import BOOL, F32, I32, U32, Buffer, Builder, IrModule, Vector
from tests.support.fixtures import EXAMPLES


class Case(NamedTuple):
    name: str
    module: IrModule
    workgroups: tuple
    arguments: list
    """For each parameter: an array for a buffer, and else a NumPy scalar or bytes."""
    expected: dict
    """By position, what a buffer must hold afterwards."""
    has_barrier: bool = False

    def check(self, buffers_after):
        for position, expected in self.expected.items():
            found = np.frombuffer(bytes(buffers_after[position]), expected.dtype)[: expected.size]
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(found, expected.ravel(), rtol=1e-4, atol=1e-4)
            else:
                np.testing.assert_array_equal(found, expected.ravel())


def example_cases():
    modules = {example.__name__: example() for example in runpy.run_path(EXAMPLES / "ir_kernels.py")["EXAMPLES"]}
    rng = np.random.default_rng(1)
    x, y, a, b = (rng.standard_normal(shape, np.float32) for shape in (200, 200, (13, 21), (21, 10)))
    values, n, affine = rng.integers(0, 1000, 1000, np.uint32), np.uint32(190), np.float32([1.5, 0.25])
    sums = np.float32([x[:n][start : start + 64].sum() for start in (0, 64, 128)])

    def within(changed, rest):
        return np.concatenate([changed[:n], rest[n:]])

    def case(name, workgroups, arguments, expected, has_barrier=False):
        return Case(
            name,
            modules[name],
            workgroups,
            [np.copy(one) if isinstance(one, np.ndarray) else one for one in arguments],
            expected,
            has_barrier,
        )

    return [
        case("saxpy", (3, 1, 1), [np.float32(2), x, y, n], {2: within(2 * x + y, y)}),
        case("reduction", (3, 1, 1), [x, np.zeros(3, np.float32), n], {1: sums}, True),
        case("matmul", (2, 2, 1), [a, b, np.zeros(130, np.float32), *np.uint32([13, 10, 21])], {2: a @ b}, True),
        case(
            "histogram",
            (2, 1, 1),
            [values, np.zeros(16, np.uint32), np.uint32(1000)],
            {1: np.bincount(values % 16).astype(np.uint32)},
        ),
        case("activation", (3, 1, 1), [x, affine.tobytes(), n], {0: within(np.tanh(x * affine[0] + affine[1]), x)}),
    ]


LANES = 64
DTYPES = {I32: np.int32, U32: np.uint32, F32: np.float32}


class _RandomProgram:
    """Builds a shader, and does each step in NumPy for all work-items at once.

    Floats stay small multiples of a quarter, so every result is exact and no branch depends on rounding.
    """

    def __init__(self, seed):
        self.rng, data = random.Random(seed), np.random.default_rng(seed)
        self.module = IrModule(f"random{seed}")
        self.b = b = Builder.shader(self.module, "random_program", LANES // 2)
        self.inputs = {of: data.integers(0, 2**32, LANES).astype(np.uint32).view(DTYPES[of]) for of in (I32, U32)}
        self.inputs[F32] = (data.integers(-400, 400, LANES) / 4).astype(np.float32)
        self.lane = b.global_id()
        buffers = {of: b.parameter(f"in_{of}", Buffer(of, "read_only")) for of in DTYPES}
        self.outputs = {of: b.parameter(f"out_{of}", Buffer(of, "write_only")) for of in DTYPES}
        self.variables = [(of, b.variable(of, buffers[of][self.lane])) for of in DTYPES for _ in range(2)]
        self.state = [self.inputs[of].copy() for of, _ in self.variables]
        self.helpers = {of: self.helper(of) for of in DTYPES}

    def helper(self, of):
        """The larger of two, with an early return."""
        f = Builder.function(self.module, f"larger_{of}", of, owner=self.rng.choice([None, self.b]))
        left, right = f.parameter("left", of), f.parameter("right", of)
        with f.if_(left > right):
            f.return_(left)
        f.return_(right)
        return f

    def expression(self, of, depth):
        """A value, and a function that computes it from the current state."""
        b, rng = self.b, self.rng
        if of == BOOL:
            if depth and rng.random() < 0.3:
                return self.combined(rng.choice([operator.and_, operator.or_, operator.xor]), BOOL, depth)
            comparisons = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]
            return self.combined(rng.choice(comparisons), rng.choice(list(DTYPES)), max(depth, 1))
        if depth == 0:
            index = rng.choice([i for i, (kind, _) in enumerate(self.variables) if kind == of])
            return self.variables[index][1].load(), lambda: self.state[index]
        choice = rng.choice(["arithmetic", "arithmetic", "own", "own", "select", "call", "convert", "vector"])
        if choice == "arithmetic":
            return self.combined(
                rng.choice([operator.add, operator.sub] + [operator.mul, operator.xor] * (of != F32)), of, depth
            )
        (x, fx), (y, fy) = self.expression(of, depth - 1), self.expression(of, depth - 1)
        if choice == "select":
            condition, fc = self.expression(BOOL, depth - 1)
            return b.select(condition, x, y), lambda: np.where(fc(), fx(), fy())
        if choice == "call":
            return b.call(self.helpers[of], x, y), lambda: np.maximum(fx(), fy())
        if choice == "vector":
            pair = b.min(b.construct(Vector(of, 2), x, y), b.construct(Vector(of, 2), y, x)) + 3
            return pair[1], lambda: np.minimum(fx(), fy()) + DTYPES[of](3)
        if choice == "convert":
            other, fo = self.expression(F32 if of == I32 else I32, depth - 1)
            return (other % 100 if of == F32 else other).to(of), lambda: (
                np.fmod(fo(), 100) if of == F32 else fo()
            ).astype(DTYPES[of])
        return rng.choice(self.float_steps(x, fx) if of == F32 else self.integer_steps(of, x, fx, y, fy))()

    def combined(self, function, of, depth):
        (x, fx), (y, fy) = self.expression(of, depth - 1), self.expression(of, depth - 1)
        return function(x, y), lambda: function(fx(), fy())

    def float_steps(self, x, fx):
        pairs = [(self.b.floor, np.floor), (self.b.ceil, np.ceil), (self.b.round, np.rint), (self.b.trunc, np.trunc)]
        pairs += [(abs, abs), (operator.neg, operator.neg)]
        return [lambda ours=ours, theirs=theirs: (ours(x), lambda: theirs(fx())) for ours, theirs in pairs]

    def integer_steps(self, of, x, fx, y, fy):
        def divisor():
            return (fy() & 1023) + DTYPES[of](1)

        return [
            lambda: (x << y, lambda: fx() << (fy() & 31)),
            lambda: (x >> y, lambda: fx() >> (fy() & 31)),
            lambda: (~x, lambda: ~fx()),
            lambda: (x % ((y & 1023) + 1), lambda: np.fmod(fx(), divisor())),
            lambda: (x / ((y & 1023) + 1), lambda: (fx() - np.fmod(fx(), divisor())) // divisor()),
        ]

    def block(self, depth, in_loop=False):
        """A function from the mask of active work-items to those that go on, and those that left the loop."""
        steps = [self.statement(depth, in_loop) for _ in range(self.rng.randint(2, 4))]

        def run(active):
            left = np.zeros(LANES, bool)
            for step in steps:
                active, broke = step(active)
                left |= broke
            return active, left

        return run

    def statement(self, depth, in_loop):
        kinds = [self.assignment] * 2 + [self.branch, self.loop] * bool(depth) + [self.jump] * in_loop
        return self.rng.choice(kinds)(depth, in_loop)

    def assignment(self, depth, in_loop):
        index = self.rng.randrange(len(self.variables))
        of, variable = self.variables[index]
        value, compute = self.expression(of, self.rng.randint(1, 3))
        variable.store(self.b.min(self.b.max(value, -500), 500) if of == F32 else value)

        def run(active):
            self.state[index] = np.where(
                active, compute().clip(-500, 500) if of == F32 else compute(), self.state[index]
            )
            return active, False

        return run

    def branch(self, depth, in_loop):
        condition, compute = self.expression(BOOL, 2)
        with self.b.if_(condition):
            then = self.block(depth - 1, in_loop)
        with self.b.else_():
            otherwise = self.block(depth - 1, in_loop)

        def run(active):
            taken = compute()
            (on_a, left_a), (on_b, left_b) = then(active & taken), otherwise(active & ~taken)
            return on_a | on_b, left_a | left_b

        return run

    def loop(self, depth, in_loop):
        count, compute = self.expression(U32, 1)
        with self.b.for_range(count & 3):
            body = self.block(depth - 1, True)

        def run(active):
            counts, looping = compute() & 3, active
            for index in range(3):
                looping = looping & (index < counts)
                looping = looping & ~body(looping)[1]
            return active, False

        return run

    def jump(self, depth, in_loop):
        (condition, compute), breaks = self.expression(BOOL, 1), self.rng.random() < 0.5
        with self.b.if_(condition):
            self.b.break_() if breaks else self.b.continue_()
        return lambda active: (active & ~compute(), active & compute() & breaks)


def random_case(seed):
    """32-bit types only, so that every back end takes it."""
    program = _RandomProgram(seed)
    blocks = [program.block(3) for _ in range(2)]
    for index, (of, variable) in enumerate(program.variables):
        program.outputs[of][program.lane + index % 2 * LANES] = variable.load()
    for run in blocks:
        run(np.ones(LANES, bool))
    expected = {3 + index: np.concatenate(program.state[2 * index : 2 * index + 2]) for index in range(3)}
    arguments = [*(program.inputs[of] for of in DTYPES), *(np.zeros(2 * LANES, dtype) for dtype in DTYPES.values())]
    return Case(program.module.name, program.module, (2, 1, 1), arguments, expected)
