"""What the IR means, as SPIR-V, GLSL and HLSL compute it on lavapipe. NumPy gives the expected results."""

from functools import reduce

import numpy as np
import pytest

from hsamd.lowering import Array, Atomic, Buffer, Builder, IrModule, Vector
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import ELEMENTWISE
from tests.support.ir_cases import example_cases, random_case
from tests.support.vulkan import run

TARGETS = ("spirv", "glsl", "hlsl")
SCALARS = (t.BOOL, t.I8, t.U8, t.I16, t.U16, t.I32, t.U32, t.I64, t.U64, t.F16, t.F32, t.F64)
ONE_GROUP = (1, 1, 1)
LANES = 64
each_target = pytest.mark.parametrize("target", TARGETS)


def scalars_in(target):
    return [of for of in SCALARS if target != "hlsl" or of in (t.BOOL, t.I32, t.U32, t.F32)]


each_scalar = pytest.mark.parametrize(
    ("target", "of"), [(target, of) for target in TARGETS for of in scalars_in(target)], ids=str
)


def dtype(of):
    return np.dtype(bool if of == t.BOOL else f"{of.kind}{of.bits}")


def new_shader(size=LANES):
    module = IrModule("test")
    return module, Builder.shader(module, "test", size)


def eight_values(of):
    if of == t.BOOL:
        return np.array([False, True] * 4)
    if of.kind == "float":
        return np.array([-2.5, -1.5, -0.25, 0.5, 1, 2.5, 2.75, np.nan], dtype(of))
    limits = np.iinfo(dtype(of))
    return np.array([limits.min, limits.max, limits.max - 8, 0, 1, 5, 67, -7 if limits.min else 200], dtype(of))


NUMPY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda x, y: x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y,
    "rem": np.fmod,
    "min": np.fmin,
    "max": np.fmax,
    "neg": np.negative,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": lambda x, y: x << (y & (8 * x.itemsize - 1)),
    "shr": lambda x, y: x >> (y & (8 * x.itemsize - 1)),
    "clz": lambda x: np.array([32 - int(one).bit_length() for one in x.view(np.uint32)], x.dtype),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": np.rint,
    "fma": lambda x, y, z: x * y + z,
}
TRANSCENDENTAL = ("exp", "exp2", "log", "log2", "sin", "cos")


class Table:
    """A shader that computes many columns from arrays of `LANES` values, on scalars or on vectors of two."""

    def __init__(self, width):
        self.module, self.b = new_shader(LANES // width)
        self.positions = [self.b.global_id() * width + part for part in range(width)]
        self.arguments, self.outputs, self.columns = [], {}, []

    def input(self, of, values):
        buffer = self.b.parameter(f"in{len(self.arguments)}", Buffer(of, "read_only"))
        self.arguments.append(values)
        parts = [buffer[position] for position in self.positions]
        return parts[0] if len(parts) == 1 else self.b.construct(Vector(of, 2), *parts)

    def expect(self, name, value, expected, *, where=True, tolerance=0):
        self.columns.append((name, value, expected, np.broadcast_to(where, LANES), tolerance))

    def check(self, target):
        first = {}
        for of in dict.fromkeys(t.scalar_of(column[1].type) for column in self.columns):
            first[of] = len(self.arguments)
            self.outputs[of] = self.b.parameter(f"out_{of}", Buffer(of, "write_only"))
            self.arguments.append(np.ones((len(self.columns), LANES), dtype(of)))
        for row, (_, value, *_) in enumerate(self.columns):
            for part, position in enumerate(self.positions):
                scalar = value[part] if isinstance(value.type, Vector) else value
                self.outputs[scalar.type][position + row * LANES] = scalar
        after = run(target, self.module, ONE_GROUP, self.arguments)
        for row, (name, value, expected, where, tolerance) in enumerate(self.columns):
            found = after[first[t.scalar_of(value.type)]][row][where]
            if tolerance:
                np.testing.assert_allclose(found, expected[where], tolerance, tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(found, expected[where], err_msg=name)


@each_target
@pytest.mark.parametrize("case", example_cases(), ids=lambda case: case.name)
def test_an_example(target, case):
    case.check(run(target, case.module, case.workgroups, case.arguments))


@each_target
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_a_random_program(target, seed):
    case = random_case(seed)
    case.check(run(target, case.module, case.workgroups, case.arguments))


@each_scalar
@pytest.mark.parametrize("width", [1, 2])
@np.errstate(all="ignore")
def test_every_elementwise_operation(target, of, width):
    table = Table(width)
    x, y = np.repeat(eight_values(of), 8), np.tile(eight_values(of), 8)
    divisor = np.where(y == 0, np.ones_like(y), y)
    inputs = [(table.input(of, values), values) for values in (x, y, divisor)]
    for opcode, (arity, kinds) in ELEMENTWISE.items():
        if of.kind not in kinds or (opcode == "clz" and of.bits != 32) or (opcode in TRANSCENDENTAL and of == t.F64):
            continue
        values, arrays = zip(*(inputs[::2] if opcode in ("div", "rem") else inputs[:arity]), strict=True)
        expected = (NUMPY.get(opcode) or getattr(np, opcode))(*arrays)
        is_maths = of.kind == "float" and opcode in (*TRANSCENDENTAL, "sqrt", "rsqrt", "div")
        defined = np.isfinite(expected) if is_maths else True
        if opcode == "round" and of == t.F64:  # lavapipe 22 takes the halves of an f64 towards zero.
            defined = x != -1.5
        table.expect(
            opcode,
            table.b.apply(opcode, *values),
            expected,
            where=defined,
            tolerance={16: 4e-3, 32: 1e-5, 64: 1e-12}[of.bits] if is_maths else 0,
        )
    (left, _), (right, _), _ = inputs
    table.expect("select", table.b.select(left != right, left, right), np.where(x != y, x, y))
    odd = np.arange(LANES) // width % 2 == 1
    table.expect("select by a scalar", table.b.select(table.b.global_id() % 2 == 1, left, right), np.where(odd, x, y))
    for number in eight_values(of):
        table.expect(f"constant {number}", table.b.constant(number, left.type), np.full(LANES, number))
    table.check(target)


@each_scalar
@pytest.mark.parametrize("width", [1, 2])
@np.errstate(all="ignore")
def test_every_conversion(target, of, width):
    table, x = Table(width), np.tile(eight_values(of), 8)
    value = table.input(of, x)
    for new in scalars_in(target):
        expected, fits = x.astype(dtype(new)), True
        if of.kind == "float" and new.is_integer:
            fits = np.trunc(x) == expected
        elif new.kind == "float":
            fits = ~np.isinf(expected)
        table.expect(f"to {new}", value.to(new), expected, where=fits, tolerance=1e-7 if new == t.F32 else 0)
        if new.bits == of.bits and t.BOOL not in (of, new):
            table.expect(f"as {new}", value.bitcast(new), x.view(dtype(new)))
    table.check(target)


@pytest.mark.parametrize("in_workgroup", [False, True])
@pytest.mark.parametrize(
    ("target", "of"),
    [(target, of) for target in TARGETS for of in scalars_in(target) if of.is_integer and of.bits >= 32],
    ids=str,
)
def test_every_atomic(target, of, in_workgroup):
    module, b = new_shader()
    kinds = list(Atomic)
    x, cells, old = (b.parameter(name, Buffer(of)) for name in ("x", "cells", "old"))
    lane, memory = b.local_id(), b.workgroup_variable("shared", Array(of, len(kinds))) if in_workgroup else cells

    def copy(source, destination):
        b.barrier()
        with b.if_(lane < len(kinds)):
            destination[lane] = source[lane]
        b.barrier()

    copy(cells, memory)
    for index, kind in enumerate(kinds):
        expected = [21] * (kind is Atomic.COMPARE_EXCHANGE)
        old[lane + index * LANES] = b.atomic(kind, memory, index, *expected, x[lane])
    copy(memory, cells)
    values = np.random.default_rng(0).integers(0, 2**64, LANES, np.uint64).astype(dtype(of)) & ~dtype(of).type(10) | 4
    arguments = [values, np.full(len(kinds), 21, dtype(of)), np.zeros((len(kinds), LANES), dtype(of))]
    _, final, seen = run(target, module, ONE_GROUP, arguments)
    with np.errstate(over="ignore"):
        assert list(final[:6]) == [reduce(NUMPY[kind], values, dtype(of).type(21)) for kind in kinds[:6]]
    assert sorted([final[6], *seen[6]]) == sorted([21, *values])
    (winner,) = np.flatnonzero(seen[7] == 21)
    assert final[7] == values[winner]


@each_target
def test_ids(target):
    module, b = new_shader((2, 3, 4))
    out = b.parameter("out", Buffer(Array(t.U32, 12)))
    position = (b.global_id(2) * 6 + b.global_id(1)) * 6 + b.global_id(0)
    ids = [kind(axis) for kind in (b.global_id, b.local_id, b.workgroup_id, b.workgroup_count) for axis in range(3)]
    out[position] = b.construct(Array(t.U32, 12), *ids)
    (found,) = run(target, module, (3, 2, 1), [np.zeros((144, 12), np.uint32)])
    assert found.tolist() == [[x, y, z, x % 2, y % 3, z, x // 2, y // 3, 0, 3, 2, 1] for z, y, x in np.ndindex(4, 6, 6)]


@each_target
def test_structs_are_copied_whole_in_the_layout_of_c(target):
    module, b = new_shader(2)
    small, wide = (t.U32, t.I32) if target == "hlsl" else (t.BOOL, t.I64)
    medium = t.F32 if target == "hlsl" else t.F16
    inner = module.add_struct("Inner", {"flag": small, "weights": Array(medium, 3)})
    outer = module.add_struct("Outer", {"tag": small, "at": Vector(t.F32, 3), "parts": Array(inner, 2), "n": wide})
    part = np.dtype([("flag", dtype(small)), ("weights", dtype(medium), 3)], align=True)
    end = 32 + 2 * part.itemsize
    layout = np.dtype(
        {
            "names": ["tag", "at", "parts", "n"],
            "formats": [dtype(small), (np.float32, 3), (part, 2), dtype(wide)],
            "offsets": [0, 16, 32, end],
            "itemsize": end + 16,
        }
    )
    records, first, given = b.parameter("records", Buffer(outer)), b.parameter("n", t.U32), b.parameter("given", outer)
    lane, shared = b.local_id(), b.workgroup_variable("shared", Array(outer, 2))
    own = b.variable(outer, records[lane])
    own["parts", lane] = given["parts", 1]
    own["at", lane] = given["at", 2]
    shared[lane] = own.load()
    b.barrier()
    records[first + lane] = shared[1 - lane]

    data = np.zeros(5, layout)
    for index in (0, 1, 4):
        data[index] = (index, [index, 7, 9 + index], [(1, [1, 2, index]), (index, [4, 5, 6 + index])], -index)
    expected = data[:4].copy()
    for lane_number in (0, 1):
        expected[3 - lane_number] = data[lane_number]
        expected["parts"][3 - lane_number, lane_number] = data["parts"][4, 1]
        expected["at"][3 - lane_number, lane_number] = data["at"][4, 2]
    raw = data.view(np.uint8).reshape(5, -1)
    found, *_ = run(target, module, ONE_GROUP, [raw[:4], np.uint32(2), raw[4].tobytes()])
    np.testing.assert_array_equal(found.ravel().view(layout), expected)


@each_target
def test_a_bool_is_any_byte_but_zero_and_a_store_leaves_its_neighbours(target):
    module, b = new_shader(5)
    flags, yes, no = b.parameter("flags", Buffer(t.BOOL)), b.parameter("yes", t.BOOL), b.parameter("no", t.BOOL)
    i = b.global_id() * 2
    flags[i] = (~flags[i] & yes) | no
    before = np.uint8([0, 9, 2, 9, 128, 9, 0, 9, 1, 9, 9])
    found, *_ = run(target, module, ONE_GROUP, [before, np.uint8(64), np.uint8(0)])
    assert found.tolist() == [1, 9, 0, 9, 0, 9, 1, 9, 0, 9, 9]


@pytest.mark.parametrize("target", ["spirv", "glsl"])
def test_a_narrow_unsigned_index_is_not_negative(target):
    module, b = new_shader(1)
    b.parameter("out", Buffer(t.U8))[b.parameter("index", t.U8)] = 1
    found, _ = run(target, module, ONE_GROUP, [np.zeros(256, np.uint8), np.uint8(200)])
    assert np.flatnonzero(found).tolist() == [200]


@each_target
def test_functions_take_buffers_and_names_may_be_keywords(target):
    module, b = new_shader(4)
    add = Builder.function(module, "asuint")
    source, destination = add.parameter("a", Buffer(t.U32, "read_only")), add.parameter("b", Buffer(t.U32))
    destination[add.global_id()] += source[add.global_id()] * add.parameter("float3", t.U32)
    both = Builder.function(module, "main")
    first, second = both.parameter("a", Buffer(t.U32)), both.parameter("b", Buffer(t.U32))
    both.call(add, first, second, 10)
    both.call(add, second, first, 100)
    b.call(both, b.parameter("cbuffer", Buffer(t.U32)), b.parameter("uniform", Buffer(t.U32)))
    x, y = np.uint32([1, 2, 3, 4]), np.uint32([5, 6, 7, 8])
    np.testing.assert_array_equal(run(target, module, ONE_GROUP, [x, y]), [x + 100 * (y + 10 * x), y + 10 * x])


@each_target
def test_control_flow_that_never_gets_to_its_end(target):
    module, b = new_shader(4)
    f = Builder.function(module, "pick", t.U32)
    n = f.parameter("n", t.U32)
    with f.loop():
        with f.if_(n < 2):
            f.return_(n + 10)
        with f.else_():
            with f.for_range(5):
                f.break_()
            f.return_(n + 20)
        f.barrier()
    b.parameter("out", Buffer(t.U32))[b.global_id()] = b.call(f, b.global_id())
    assert run(target, module, ONE_GROUP, [np.zeros(4, np.uint32)])[0].tolist() == [10, 11, 22, 23]
