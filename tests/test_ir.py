import inspect
import os
import subprocess
import sys

import pytest

import hsamd
from hsamd.lowering import (
    BOOL,
    F32,
    F64,
    I32,
    U8,
    U32,
    Array,
    Buffer,
    Builder,
    Diagnostic,
    Function,
    IrModule,
    Location,
    Opcode,
    Region,
    Vector,
    WalkOrder,
    WalkResult,
    verify,
)
from tests.support import judges
from tests.support.fixtures import EXAMPLES
from tests.support.ir_cases import example_cases, random_case


def shader():
    module = IrModule("m")
    b = Builder.shader(module, "s", 64)
    return module, b, b.parameter("x", Buffer(F32, "read_only")), b.global_id()


def test_functions_are_sorted_by_their_owner():
    module, b, _, _ = shader()
    pair = module.add_struct("Pair", {"a": U8, "b": F64})
    Builder.function(module, "free")
    Builder.function(module, "method", owner=pair).parameter("this", pair)
    Builder.function(module, "own", owner=b)
    verify(module)
    assert [function.name for function in module.functions] == ["free", "method"]
    assert [function.name for function in module.shaders[0].functions] == ["own"]
    assert [function.full_name for function in module.all_functions] == ["free", "Pair.method", "s.own"]
    assert (module.structs, module.shaders[0].workgroup_size) == ([pair], (64, 1, 1))


def test_layout_is_opencl_cs():
    mixed = IrModule("m").add_struct("S", {"a": BOOL, "b": Vector(F32, 3), "c": Array(U8, 3), "d": F64})
    source = "typedef struct { bool a; float __attribute__((ext_vector_type(3))) b; unsigned char c[3]; double d; } S;"
    claims = [
        f"__builtin_offsetof(S, {name}) == {offset}"
        for (name, _), offset in zip(mixed.fields, mixed.offsets, strict=True)
    ]
    judges.opencl(f'{source} _Static_assert({" && ".join(claims)} && sizeof(S) == {mixed.size}, "");', "gfx942")


def test_examples_and_random_programs_verify_and_print():
    for case in [*example_cases(), *map(random_case, range(5))]:
        verify(case.module)
        assert f"shader @{case.module.shaders[0].name}(" in str(case.module)


def nested():
    module, b, x, i = shader()
    with b.if_(i < 1):
        x[i]
    b.barrier()
    return module


def walked(callback=lambda operation: None, order=WalkOrder.PRE, root=None):
    seen = []
    result = (root or nested()).walk(lambda operation: seen.append(operation.opcode) or callback(operation), order)
    return " ".join(seen), result


def at(opcode, outcome):
    return lambda operation: outcome if operation.opcode == opcode else None


def test_walking():
    assert walked() == ("id constant lt if load barrier", WalkResult.advance())
    assert walked(order="post")[0] == "id constant lt load if barrier"
    assert walked(at("if", WalkResult.skip())) == ("id constant lt if barrier", WalkResult.advance())
    assert walked(at("if", WalkResult.skip()), WalkOrder.POST)[0] == "id constant lt load if barrier"
    assert walked(at("load", WalkResult.interrupt()), WalkOrder.POST) == ("id constant lt load", WalkResult.interrupt())
    branch = nested().shaders[0].body.operations[3]
    assert (walked(root=branch)[0], walked(root=branch.regions[0])[0]) == ("if load", "load")
    kinds = []
    nested().walk(lambda element: kinds.append(type(element).__name__), kind=(Function, Region))
    assert kinds == ["Shader", "Region", "Region", "Region"]


@pytest.mark.parametrize("failure", [False, Diagnostic(Location("f", 1), "no"), hsamd.IrError("no")])
def test_a_failure_interrupts(failure):
    seen, result = walked(at("lt", failure))
    assert seen == "id constant lt"
    assert result.was_interrupted() and not result.was_skipped() and result != WalkResult.skip()


def mixed_types(module, b, x, i):
    x[i] + i


def store_to_read_only(module, b, x, i):
    x[i] = 1


def float_remainder(module, b, x, i):
    x[i] % 2


def escaping_value(module, b, x, i):
    with b.if_(i < 1):
        inner = x[i]
    abs(inner)


def stray_break(module, b, x, i):
    b.break_()


def integer_condition(module, b, x, i):
    b.if_(i).__enter__()


def float_atomic(module, b, x, i):
    b.atomic("add", b.workgroup_variable("w", F32), (), 1)


def wider_bitcast(module, b, x, i):
    i.bitcast(F64)


def missing_return(module, b, x, i):
    Builder.function(module, "f", I32)


def recursion(module, b, x, i):
    (f := Builder.function(module, "f")).call(f)


def foreign_function(module, b, x, i):
    b.call(Builder.function(module, "f", owner=Builder.shader(module, "other", 1)))


def writable_argument(module, b, x, i):
    (f := Builder.function(module, "f")).parameter("y", Buffer(F32))
    b.call(f, x)


def huge_workgroup(module, b, x, i):
    Builder.shader(module, "big", (64, 64))


def same_name(module, b, x, i):
    Builder.function(module, "s")
    Builder.shader(module, "s", 1)


def constant_out_of_range(module, b, x, i):
    i + -1


def index_out_of_range(module, b, x, i):
    b.variable(Array(U32, 4))[4]


def python_condition(module, b, x, i):
    bool(i < 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (mixed_types, "add: expected f32, f32, found f32, u32"),
        (store_to_read_only, "store: the buffer 'x' is read_only"),
        (float_remainder, "rem: takes int or uint operands, not f32"),
        (escaping_value, "abs: operand 0 is not defined here"),
        (stray_break, "break: is not inside a loop"),
        (integer_condition, "if: expected bool, found u32"),
        (float_atomic, "atomic: takes a 32- or 64-bit integer, not f32"),
        (wider_bitcast, "bitcast: cannot turn u32 into f64"),
        (missing_return, "'f': can reach its end without returning"),
        (recursion, "'f': recursion is not allowed: f calls f"),
        (foreign_function, "call: 'f' belongs to the shader 'other'"),
        (writable_argument, "call: expected buffer<f32, read_write>, found buffer<f32, read_only>"),
        (huge_workgroup, "'big': a workgroup has 1 to 1024"),
        (same_name, "'s' is defined twice"),
        (constant_out_of_range, "constant: -1 is no u32"),
        (index_out_of_range, "load: [4 x u32] has no member at 4"),
        (python_condition, "a value is not known until the shader runs"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_error_names_the_operation_and_its_line(mistake, message):
    module, *rest = shader()
    with pytest.raises(hsamd.IrError) as caught:
        mistake(module, *rest)
        verify(module)
    lines, first = inspect.getsourcelines(mistake)
    assert str(caught.value).startswith(f"{__file__}:{first + len(lines) - 1}: {message}")


def test_a_front_end_gives_its_own_locations():
    module, b, _, _ = shader()
    with b.at(Location("model.mlir", 3, 7)):
        b.return_()
        b.barrier()
    with pytest.raises(hsamd.IrError, match=r"^model.mlir:3:7: return: must be the last"):
        verify(module)
    assert module.shaders[0].body.operations[-1].opcode is Opcode.BARRIER


def test_the_example_writes_every_kernel_in_every_format():
    judges.program("spirv-cross")
    subprocess.run([sys.executable, EXAMPLES / "ir_kernels.py", "out"], check=True)
    suffixes = ("co", "spv", "glsl", "hlsl", "metal")
    assert set(os.listdir("out")) == {f"{case.name}.{suffix}" for case in example_cases() for suffix in suffixes}
    assert hsamd.check("out") == []
