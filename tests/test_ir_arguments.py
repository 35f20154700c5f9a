"""Arguments of the wrong Python type, as a newcomer gives them to the builder, the module and the back ends."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest

import hsamd
from hsamd.lowering import (
    F32,
    Buffer,
    Builder,
    IrModule,
    Location,
    Opcode,
    SerializationOptions,
    Vector,
    backend_for,
    interface_of,
    serialize_spirv,
    signature_of,
    verify,
)
from tests.support.fixtures import ROOT


def shader():
    module = IrModule("m")
    b = Builder.shader(module, "s", 64)
    return module, b, b.parameter("x", Buffer(F32))


MISTAKES = {
    "a shader's module must be an IrModule, not 's'": lambda m, b, x: Builder.shader("s", m, 64),
    "a workgroup's size must be one to three ints, not 64.0": lambda m, b, x: Builder.shader(m, "t", 64.0),
    "a function's result must be a scalar": lambda m, b, x: Builder.function(m, "f", float),
    "a function's owner must be": lambda m, b, x: Builder.function(m, "f", owner="s"),
    "start one with Builder.shader(), not a value of the class IrModule": lambda m, b, x: Builder(m),
    "a parameter's name must be a string": lambda m, b, x: b.parameter(F32, "a"),
    "such as F32 or Buffer(F32), not the class Buffer": lambda m, b, x: b.parameter("a", Buffer),
    "a variable's name must be a string": lambda m, b, x: b.workgroup_variable(0, F32),
    "a vector's count must be an int, not 2.0": lambda m, b, x: Vector(F32, 2.0),
    "restrict must be True or False": lambda m, b, x: Buffer(F32, restrict="yes"),
    "a field of struct 'S' must be a name and a type": lambda m, b, x: m.add_struct("S", [F32, F32]),
    "must be of different names": lambda m, b, x: m.add_struct("S", [("a", F32)] * 2),
    "the new type must be a scalar type": lambda m, b, x: x[0].to("f32"),
    "tanh: the operand must be a value from the builder": lambda m, b, x: b.tanh(0.5),
    "atomic: the memory must be a value": lambda m, b, x: b.atomic("add", "x", 0, 1),
    "the callee must be a Function": lambda m, b, x: b.call("f"),
    "the dimension must be 0, 1 or 2, not 'x'": lambda m, b, x: b.global_id("x"),
    "is no f32": lambda m, b, x: x[0] + np.zeros(2),
    "start, stop and step must be an integer, not '4'": lambda m, b, x: b.for_range("4").__enter__(),
    "write 'with b.for_range(...) as i:'": lambda m, b, x: list(b.for_range(4)),
    "expected a Location": lambda m, b, x: b.at(Location("f", "1")).__enter__(),
    "there is no //": lambda m, b, x: b.global_id() // 2,
    "there is no **": lambda m, b, x: x[0] ** 2,
    "has no len()": lambda m, b, x: len(x),
    "use to(), for_range()": lambda m, b, x: range(b.global_id()),
    "the builder's own functions": lambda m, b, x: math.sqrt(x[0]),
    "a walk's order must be": lambda m, b, x: m.walk(print, "depth"),
    "a walk's kind must be a class": lambda m, b, x: m.walk(print, kind=Opcode.ADD),
    "what a walk's callback returns must be": lambda m, b, x: m.walk(str, kind=IrModule),
    "each of a module's shaders must be a Shader": lambda m, b, x: verify(IrModule("n", shaders=[b])),
    "an IrModule, not a value of the class Builder": lambda m, b, x: backend_for("spirv").translate(b),
    "an IrModule, not None": lambda m, b, x: backend_for("gfx942").translate(None),
    "the options must be SerializationOptions": lambda m, b, x: serialize_spirv(m, {"emit_debug_info": True}),
    "emit_debug_info must be True or False": lambda m, b, x: SerializationOptions(emit_debug_info="no"),
    "one of a module's shaders, not 's'": lambda m, b, x: interface_of("s"),
    "one of a module's shaders, not None": lambda m, b, x: signature_of(None),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_an_error_names_the_line_and_what_is_wanted(message):
    mistake = MISTAKES[message]
    with pytest.raises(hsamd.IrError, match=re.escape(message)) as caught:
        mistake(*shader())
    assert str(caught.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}: ")


def test_numpy_scalars_are_numbers():
    module, b, x = shader()
    with b.for_range(np.int64(4)) as i:
        x[i] = np.float32(2) * x[b.global_id(np.int64(0))] + b.construct(Vector(F32, 2), 1, 2)[np.int64(1)]
    assert serialize_spirv(module)


@pytest.mark.slow
def test_a_type_checker_knows_the_builders_functions():
    calls = ["b.exp(x)", "b.min(x, 1)", "b.global_id()", "b.exp(1, 2, 3)", "b.min(x)", "b.fma(x, x)", "b.local_id('x')"]
    lines = [
        "from hsamd.lowering import Builder, Expr",
        "def f(b: Builder, x: Expr) -> None:",
        *(f"    {one}" for one in calls),
    ]
    words = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "-c", "\n".join(lines)]
    said = subprocess.run(words, cwd=ROOT, capture_output=True, text=True).stdout
    assert {calls[int(line) - 3] for line in re.findall(r"<string>:(\d+): error", said)} == set(calls[3:])
