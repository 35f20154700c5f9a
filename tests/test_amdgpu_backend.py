"""The AMDGPU back end: its arithmetic in the host JIT against NumPy, and its code objects before outside judges."""

import re

import numpy as np
import pytest

import hsamd
from hsamd.lowering import AmdgpuBackend, Atomic, Builder, IrModule, Location, Opcode, signature_of, to_llvm_ir
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import ELEMENTWISE
from hsamd.lowering.signature.layout import lay_out
from hsamd.schemas.errors import IrError, NotSupportedError
from hsamd.schemas.gpu.target import Target
from tests.support import host_jit, judges
from tests.support.ir_cases import example_cases, random_case

pytestmark = pytest.mark.filterwarnings("error::hsamd.schemas.errors.Remark")

GPUS = ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
CASES = [*example_cases(), *map(random_case, range(12))]
SCALARS = [t.BOOL, t.I8, t.U8, t.I16, t.U16, t.I32, t.U32, t.I64, t.U64, t.F16, t.F32, t.F64]
HERE = Location("kernel.py", 7)
# fmt: off
NUMPY = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "rem": np.fmod, "min": np.fmin, "max": np.fmax,
    "div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "neg": np.negative, "abs": np.abs, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "not": np.invert, "shl": lambda a, b: a << b % (8 * a.itemsize), "shr": lambda a, b: a >> b % (8 * a.itemsize),
    "clz": lambda a: np.array([32 - int(n).bit_length() for n in a.view(np.uint32)]),
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
    "sqrt": np.sqrt, "rsqrt": lambda a: 1 / np.sqrt(a), "exp": np.exp, "exp2": np.exp2, "log": np.log, "log2": np.log2,
    "sin": np.sin, "cos": np.cos, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint,
    "fma": lambda a, b, c: a.astype(np.longdouble) * b + c,
}
# fmt: on
TRANSCENDENTAL = ["exp", "exp2", "log", "log2", "sin", "cos"]


def dtype_of(scalar):
    return np.dtype("bool" if scalar == t.BOOL else f"{scalar.kind}{scalar.bits}")


def edge_values(scalar):
    if scalar.is_integer:
        limits = np.iinfo(dtype_of(scalar))
        return np.array(
            [0, 1, 7, scalar.bits + 3, limits.max, limits.min, limits.max // 3, limits.min // 99], limits.dtype
        )
    return np.array([0, 0.5, 1.5, 2.5, -2.75, 7, np.inf, np.nan]).astype(dtype_of(scalar))


def new_shader(size=1):
    module = IrModule("test")
    return module, Builder.shader(module, "main", size)


def assert_sound(module, gpu, version=5, optimization=2):
    """The judges accept the code object, and its note has what the signatures lay out."""
    compiled = hsamd.compile(module, gpu, code_object_version=version, optimization=optimization)
    note = judges.note(compiled)
    assert hsamd.check(compiled) == []
    assert len(judges.rocr(compiled)["kernels"]) == len(module.shaders)
    assert judges.comgr(compiled)["metadata"] == judges.as_comgr_sees(note)
    assert judges.run("llvm-nm-22", "--undefined-only", "-", input=compiled) == b""
    for shader, kernel in zip(module.shaders, note["amdhsa.kernels"], strict=True):
        expected = lay_out(signature_of(shader), Target.parse(gpu), version)
        assert {key: kernel.get(key) for key in expected} == expected
    return note["amdhsa.kernels"]


@pytest.mark.parametrize("case", [case for case in CASES if not case.has_barrier], ids=lambda case: case.name)
def test_programs_give_numpys_results(case):
    case.check(host_jit.run(case.module, case.workgroups, case.arguments))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.slow
def test_programs_pass_the_judges(gpu):
    merged = IrModule("all")
    for index, case in enumerate([*example_cases(), *map(random_case, range(12))]):
        for function in (*case.module.functions, *case.module.shaders):
            function.name += f"_{index}"
        merged.structs += [struct for struct in case.module.structs if struct not in merged.structs]
        merged.functions += case.module.functions
        merged.shaders += case.module.shaders
    assert_sound(merged, gpu)


def every_operation(module, scalar, lanes):
    """Adds a shader with a buffer for each opcode and conversion. Gives its arguments and what they should become."""
    b = Builder.shader(module, f"every_{scalar}_{lanes}", 64 // lanes)
    of, edges, i = t.Vector(scalar, lanes) if lanes > 1 else scalar, edge_values(scalar), b.global_id()
    inputs = [np.repeat(edges, 8), np.tile(edges, 8), np.tile(edges[::-1], 8)]

    def load(buffer):
        parts = [buffer[i * lanes + lane] for lane in range(lanes)]
        return b.construct(of, *parts) if lanes > 1 else parts[0]

    def expect(name, value, wanted, is_defined=True):
        result = t.scalar_of(value.type)
        buffer = b.parameter(f"{name}_result", t.Buffer(result))
        for lane in range(lanes):
            buffer[i * lanes + lane] = value[lane] if lanes > 1 else value
        expected[name] = wanted.astype(dtype_of(result)), np.broadcast_to(is_defined, 64)

    values, expected = [load(b.parameter(name, t.Buffer(scalar))) for name in "xyz"], {}
    x, y, z = inputs
    with np.errstate(all="ignore"):
        for opcode, (arity, kinds) in ELEMENTWISE.items():
            lacks = (opcode == "clz" and scalar.bits != 32) or (opcode in TRANSCENDENTAL and scalar == t.F64)
            if scalar.kind in kinds and not lacks:
                is_defined = y != 0 if opcode in ("div", "rem") and scalar.is_integer else True
                expect(opcode, b.apply(opcode, *values[:arity]), NUMPY[opcode](*inputs[:arity]), is_defined)
        expect("select", b.select(values[0] != values[1], values[1], values[2]), np.where(x != y, y, z))
        for other in SCALARS:
            fits = np.isfinite(x) & ((x >= 0) | (other.kind == "int"))
            expect(f"to_{other}", values[0].to(other), x, fits if scalar.kind == "float" and other.is_integer else True)
            if other.bits == scalar.bits and t.BOOL not in (scalar, other):
                expect(f"as_{other}", values[0].bitcast(other), x.view(dtype_of(other)))
    return [*inputs, *(np.zeros_like(wanted) for wanted, _ in expected.values())], expected


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("scalar", SCALARS, ids=str)
def test_every_operation_gives_numpys_result(scalar, lanes):
    module = IrModule("test")
    arguments, expected = every_operation(module, scalar, lanes)
    results = host_jit.run(module, (1, 1, 1), arguments)[3:]
    for (name, (wanted, is_defined)), found in zip(expected.items(), results, strict=True):
        if name in (*TRANSCENDENTAL, "fma"):
            np.testing.assert_allclose(found, wanted, rtol=4 * np.finfo(wanted.dtype).eps, err_msg=name)
        else:
            np.testing.assert_array_equal(found[is_defined], wanted[is_defined], err_msg=name)


@pytest.mark.parametrize(("gpu", "lanes"), [("gfx803", 1), ("gfx942", 2), ("gfx1030", 1), ("gfx1201", 2)])
@pytest.mark.slow
def test_every_operation_has_machine_code(gpu, lanes):
    module = IrModule("test")
    for scalar in SCALARS:
        every_operation(module, scalar, lanes)
    assert_sound(module, gpu)


def test_an_undefined_result_can_be_discarded():
    module, b = new_shader()
    data = b.parameter("data", t.Buffer(t.I32))
    data[0] = b.select(data[1] != 0, data[0] / data[1], 5)
    data[2] = b.select(data[3] != -1, data[2] % data[3], 6)
    (after,) = host_jit.run(module, (1, 1, 1), [np.array([9, 0, -(2**31), -1], np.int32)])
    assert after.tolist() == [5, 0, 6, -1]


@pytest.mark.parametrize("in_workgroup", [False, True], ids=["buffer", "workgroup"])
@pytest.mark.parametrize("scalar", [t.I32, t.U32, t.I64, t.U64], ids=str)
def test_atomics(scalar, in_workgroup):
    module, b = new_shader()
    data, old = (b.parameter(name, t.Buffer(scalar)) for name in ("data", "old"))
    memory = b.workgroup_variable("shared", t.Array(scalar, 9)) if in_workgroup else data
    start = np.full(9, -6).astype(dtype_of(scalar))
    first = int(start[0])
    steps = [(kind, 12) for kind in Atomic if kind != "compare_exchange"]
    for index, (kind, *values) in enumerate([*steps, ("compare_exchange", first, 12), ("compare_exchange", 1, 12)]):
        memory[index] = data[index]
        old[index] = b.atomic(kind, memory, index, *values)
        data[index] = memory[index]
    after, before = host_jit.run(module, (1, 1, 1), [start, np.zeros_like(start)])
    assert after.tolist() == [6, min(first, 12), max(first, 12), first & 12, first | 12, first ^ 12, 12, 12, first]
    assert before.tolist() == start.tolist()
    scopes = re.findall(r'syncscope\("(\w+)"\) monotonic', to_llvm_ir(module, "gfx942"))
    assert scopes == ["workgroup" if in_workgroup else "agent"] * 9
    assert_sound(module, "gfx1100" if scalar.kind == "int" else "gfx942")


def test_structs_have_the_irs_layout():
    module, b = new_shader()
    fields = {"on": t.BOOL, "at": t.Vector(t.F32, 3), "tag": t.Array(t.I16, 3), "mass": t.F64}
    item = module.add_struct('an "item"', fields)
    dtype = np.dtype(
        {"names": list(fields), "formats": ["u1", "3f4", "3i2", "f8"], "offsets": [0, 16, 32, 40], "itemsize": 48}
    )
    flag, given, items = b.parameter("flag", t.BOOL), b.parameter("given", item), b.parameter("items", t.Buffer(item))
    items[0] = b.construct(item, given["on"] & flag, given["at"] * 2, given["tag"], given["mass"])
    items[1, "at", items[0, "tag", 1]] = 9
    items[1, "on"] = ~items[1, "on"]
    value = np.array([(2, (1, 2, 3), (4, 2, 6), 0.5)], dtype)
    after = host_jit.run(module, (1, 1, 1), [np.uint8(4), value.tobytes(), np.zeros(2, dtype)])[2]
    assert (after == np.array([(1, (2, 4, 6), (4, 2, 6), 0.5), (1, (0, 0, 9), (0, 0, 0), 0)], dtype)).all()
    (kernel,) = assert_sound(module, "gfx942")
    assert [(argument[".offset"], argument[".size"]) for argument in kernel[".args"]] == [(0, 1), (16, 48), (64, 8)]


def test_an_unsigned_index_is_not_taken_as_negative():
    module, b = new_shader()
    b.parameter("data", t.Buffer(t.U8))[b.parameter("index", t.U8)] = 1
    after = host_jit.run(module, (1, 1, 1), [np.zeros(256, np.uint8), np.uint8(200)])[0]
    assert np.flatnonzero(after).tolist() == [200]


def test_ids_in_three_dimensions_from_a_function():
    module, b = new_shader((2, 3, 4))
    ids = Builder.function(module, "ids", t.Vector(t.U32, 4))
    x, y, z = map(ids.global_id, range(3))
    counts = ids.workgroup_count(0) * 100 + ids.workgroup_count(1) * 10 + ids.workgroup_count(2)
    ids.return_(ids.construct(t.Vector(t.U32, 4), x, y, z, counts))
    found = b.call(ids)
    b.parameter("out", t.Buffer(found.type))[(found[0] * 6 + found[1]) * 4 + found[2]] = found
    (after,) = host_jit.run(module, (3, 2, 1), [np.zeros((144, 4), np.uint32)])
    assert after.tolist() == [[*place, 321] for place in np.ndindex(6, 6, 4)]
    assert_sound(module, "gfx1201", optimization=0)


def test_metadata_says_what_the_body_does():
    module, b = new_shader((8, 4))
    copy = Builder.function(module, "copy")
    to, source = copy.parameter("to", t.Buffer(t.F32)), copy.parameter("source", t.Buffer(t.F32, "read_only"))
    to[0] = source[0]
    b.call(copy, b.parameter("out", t.Buffer(t.F32)), b.parameter("x", t.Buffer(t.F32, "read_only", restrict=True)))
    b.atomic("add", b.parameter("total", t.Buffer(t.U64)), 0, 1)
    b.parameter("colour", t.Vector(t.F32, 4))
    b.parameter("table", t.Array(t.Array(t.U8, 3), 2))
    keys = (".name", ".type_name", ".actual_access", ".is_const", ".is_restrict")
    (kernel,) = assert_sound(module, "gfx942")
    assert [tuple(map(argument.get, keys)) for argument in kernel[".args"]] == [
        ("out", "float*", "write_only", None, None),
        ("x", "float*", "read_only", True, True),
        ("total", "ulong*", "read_write", None, None),
        ("colour", "float4", None, None, None),
        ("table", "uchar[2][3]", None, None, None),
    ]
    assert kernel[".reqd_workgroup_size"] == [8, 4, 1]
    assert hsamd.generate(module, "gfx942").to_document()["amdhsa.kernels"][0][".args"] == kernel[".args"]


@pytest.mark.parametrize(("gpu", "version", "optimization"), [("gfx803", 5, 0), ("gfx11-generic", 6, 3)])
def test_only_a_shader_that_asks_for_the_count_has_hidden_arguments(gpu, version, optimization):
    module, _ = new_shader()
    Builder.shader(module, "counting", 64).workgroup_count()
    plain, counting = assert_sound(module, gpu, version, optimization)
    assert plain[".args"] == []
    assert counting[".args"][0][".value_kind"] == "hidden_block_count_x"


@pytest.mark.parametrize("case", example_cases(), ids=lambda case: case.name)
def test_examples_without_optimisation(case):
    assert_sound(case.module, "gfx90a:xnack-", optimization=0)


def test_a_barrier_waits_for_stores():
    module, b = new_shader(256)
    shared, out = b.workgroup_variable("shared", t.Array(t.U32, 256)), b.parameter("out", t.Buffer(t.U32))
    out[b.local_id()] = shared[b.local_id()] = b.local_id()
    b.barrier()
    out[b.local_id() + 256] = shared[255 - b.local_id()] + out[255 - b.local_id()]
    compiled = hsamd.compile(module, "gfx1030", code_object_version=4)
    code = judges.run("llvm-objdump-22", "-d", "-", input=compiled).decode()
    assert re.search(r"global_store.*s_waitcnt_vscnt.*s_barrier.*buffer_gl0_inv.*global_load", code, re.DOTALL)


def fill(b, *memories):
    """Uses each so that the optimiser can neither shrink it nor let them share room."""
    out = b.parameter("out", t.Buffer(t.U8))
    for memory in memories:
        memory[out[0].to(t.U32) * 999] = out[1]
    for memory in memories:
        out[2] = out[2] + memory[out[3].to(t.U32) * 777]


REFUSED = {
    **{name: lambda b, name=name: b.apply(Opcode(name), b.constant(1, t.F64)) for name in TRANSCENDENTAL},
    "workgroup memory": lambda b: b.workgroup_variable("large", t.Array(t.F32, 16385)),
    "scratch": lambda b: b.variable(t.Array(t.F32, 1 << 40)),
    "exceeds limit": lambda b: fill(b, *(b.variable(t.Array(t.U8, 100_000)) for _ in range(2))),
    "scalars": lambda b: b.parameter("data", t.Buffer(t.Array(t.F32, 70_000)))[0],
    "workgroup_count": lambda b: b.workgroup_count(),
}


@pytest.mark.parametrize("what", REFUSED)
def test_what_is_not_supported_has_a_location(what):
    module, b = new_shader()
    b.built.location = HERE
    with b.at(HERE):
        REFUSED[what](b)
    with pytest.raises(NotSupportedError, match=f"^kernel.py:7: .*{what}"):
        hsamd.compile(module, "gfx942", code_object_version=4)


@pytest.mark.parametrize("entry", [hsamd.compile, hsamd.generate, to_llvm_ir])
def test_a_malformed_module_is_refused(entry):
    module, b = new_shader()
    b.break_()
    with pytest.raises(IrError, match="not inside a loop"):
        entry(module, "gfx942")


@pytest.mark.parametrize(("name", "file"), [("saxpy", "saxpy.co"), ("../a b", "_._a_b.co"), ("", "module.co")])
def test_the_file_name_is_harmless(name, file):
    assert list(AmdgpuBackend("gfx942").translate(IrModule(name))) == [file]


def test_compile_also_writes_spirv():
    assert hsamd.compile(new_shader()[0], "spirv")[:4] == (0x07230203).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("of", "start", "stop", "step"),
    [
        (t.U32, 3, 0, -2),
        (t.U8, 240, 255, 10),
        (t.I32, 2, -7, -2),
        (t.I8, -128, 127, 100),
        (t.I32, 5, 2, 1),
        (t.I32, -1, 2, 1),
    ],
)
def test_for_range_counts_as_python_does(of, start, stop, step):
    for is_computed in {False, of.kind == "int" or step > 0}:
        module = IrModule("m")
        b = Builder.shader(module, "count", 1)
        seen, count = b.parameter("seen", t.Buffer(t.I32)), b.variable(t.U32, 0)
        with b.for_range(b.constant(start, of), stop, b.constant(step, of) if is_computed else step) as index:
            seen[count.load()] = index.to(t.I32)
            count.store(count.load() + 1)
            with b.if_(count.load() == 8):
                b.break_()
        (found,) = host_jit.run(module, (1, 1, 1), [np.full(8, 999, np.int32)])
        assert [n for n in np.frombuffer(bytes(found), np.int32) if n != 999] == list(range(start, stop, step))
