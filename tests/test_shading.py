"""The form of GLSL, HLSL and Metal, and what they refuse. `test_shader_semantics.py` runs the first two."""

import re
from pathlib import Path

import pytest

from hsamd.lowering import Buffer, Builder, IrModule, Location, SerializationOptions, backend_for
from hsamd.lowering.backends import SHADING_LANGUAGES
from hsamd.lowering.ir import types as t
from hsamd.schemas.errors import NotSupportedError
from tests.support import judges
from tests.support.ir_cases import example_cases, random_case

EXAMPLES = example_cases()


def translate(language, module, options=None):
    judges.program("spirv-cross")
    return {name: source.decode() for name, source in backend_for(language, options).translate(module).items()}


@pytest.mark.parametrize(
    ("language", "patterns"),
    [
        ("glsl", [r"binding = 1.* readonly buffer x_", r"binding = 2.* buffer y_", r"push_constant"]),
        ("hlsl", [r"\nByteAddressBuffer x_ : register\(t1", r"RWByteAddressBuffer y_ : register\(u2", r"register\(b3"]),
        ("metal", [r"x_ \[\[buffer\(1\)", r"y_ \[\[buffer\(2\)", r"arguments_ \[\[buffer\(3\)"]),
    ],
)
def test_bindings_count_unused_buffers_too(language, patterns):
    module = IrModule("test")
    b = Builder.shader(module, "scale", 1)
    b.parameter("unused", Buffer(t.F32))
    factor, x = b.parameter("factor", t.F32), b.parameter("x", Buffer(t.F32, "read_only"))
    b.parameter("y", Buffer(t.F32))[0] = factor * x[0]
    source = translate(language, module)[f"scale.{language}"]
    assert [pattern for pattern in patterns if not re.search(pattern, source)] == [], source


@pytest.mark.parametrize("case", [*EXAMPLES, random_case(0)], ids=lambda case: case.name)
def test_metal_is_generated(case):
    name = case.module.shaders[0].name
    assert f"kernel void {name}(" in translate("metal", case.module)[f"{name}.metal"]


@pytest.mark.parametrize("language", SHADING_LANGUAGES)
def test_a_file_for_each_shader_with_its_options(language):
    module = IrModule("two", shaders=[case.module.shaders[0] for case in EXAMPLES[:2]])
    sources = translate(language, module, SerializationOptions(emit_debug_info=True, save_module_for_validation=True))
    assert list(sources) == [f"saxpy.{language}", f"reduction.{language}"]
    assert all(re.search(r'#line \d+ ".*ir_kernels.py"', source) for source in sources.values())
    assert len(list(Path().glob("*.spv"))) == 2


@pytest.mark.parametrize(
    ("language", "of"), [("hlsl", t.I8), ("hlsl", t.F16), ("hlsl", t.I64), ("metal", t.F64)], ids=str
)
def test_a_type_that_the_language_lacks(language, of):
    module = IrModule("test")
    b = Builder.shader(module, "test", 1)
    with b.at(Location("model.py", 3)):
        b.global_id().to(of)
    with pytest.raises(NotSupportedError, match=rf"(?i)^model\.py:3: convert: {of} is not supported in {language}"):
        translate(language, module)


@pytest.mark.parametrize("name", ["kernel", "main", "float4", "not"])
def test_a_shader_with_a_name_that_metal_reserves(name):
    module = IrModule("test")
    Builder.shader(module, name, 1)
    assert f"kernel void {name}_(" in translate("metal", module)[f"{name}.metal"]


def test_what_else_is_refused():
    module = IrModule("test")
    b = Builder.shader(module, "test", 1)
    b.parameter("records", Buffer(module.add_struct("Record", {"flag": t.BOOL})))
    with pytest.raises(NotSupportedError, match="'records': a buffer of Record, which holds bools"):
        translate("hlsl", module)
    b.atomic("add", b.parameter("total", Buffer(t.U64)), 0, 1)
    with pytest.raises(NotSupportedError, match="atomic: 64-bit atomics are not supported in Metal"):
        translate("metal", module)
    for index in range(30):
        b.parameter(f"x{index}", Buffer(t.F32))
    with pytest.raises(NotSupportedError, match="'x29': more than 31 buffers"):
        translate("metal", module)


def test_without_spirv_cross(monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    with pytest.raises(NotSupportedError, match="apt install spirv-cross"):
        backend_for("glsl").translate(EXAMPLES[0].module)


def test_a_refusal_by_spirv_cross(monkeypatch):
    stand_in = Path("spirv-cross")
    stand_in.write_text("#!/bin/sh\necho 'Cannot do that.' >&2\nexit 1\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()))
    with pytest.raises(NotSupportedError, match=r"ir_kernels\.py:\d+: 'saxpy' .* in HLSL.*Cannot do that"):
        backend_for("hlsl").translate(EXAMPLES[0].module)
