"""The form of SPIR-V modules, their options and what they refuse. `test_shader_semantics.py` runs them."""

import re
from pathlib import Path

import numpy as np
import pytest

from hsamd.lowering import (
    Array,
    Buffer,
    Builder,
    IrModule,
    Location,
    SerializationOptions,
    Vector,
    backend_for,
    interface_of,
    serialize_spirv,
)
from hsamd.lowering.ir import types as t
from hsamd.schemas.errors import IrError, NotSupportedError, OutputError
from tests.support import judges
from tests.support.ir_cases import example_cases
from tests.support.vulkan import Lavapipe, run, validate

SAXPY = example_cases()[0]


def listing(module, **options):
    binary = validate(serialize_spirv(module, SerializationOptions(**options)))
    return judges.run("spirv-dis", "-", input=binary).decode()


def shader_with(**parameters):
    module = IrModule("test")
    b = Builder.shader(module, "test", 1)
    return module, b, *(b.parameter(name, of) for name, of in parameters.items())


def test_bindings_and_push_constants():
    module, *_ = shader_with(a=t.U8, x=Buffer(t.F32), v=Vector(t.F32, 3), y=Buffer(t.I32), h=t.F16)
    interface, text = interface_of(module.shaders[0]), listing(module)
    assert [(one.name, one.binding) for one in interface.buffers] == [("x", 0), ("y", 1)]
    assert [(one.name, one.offset) for one in interface.push_constants] == [("a", 0), ("v", 16), ("h", 32)]
    assert interface.push_constant_size == 36
    assert re.findall(r"%(\w+) Binding (\d+)", text) == [("x", "0"), ("y", "1")]
    assert re.findall(r"%test_arguments \d Offset (\d+)", text) == ["0", "16", "32"]


def test_qualifiers():
    module, b, *_ = shader_with(x=Buffer(t.F32, "read_only", True), y=Buffer(t.F32, "write_only"))
    pattern = r"%([xy])(?:_buffer 0)? (Non\w+|Restrict|Aliased|Coherent)"
    plain = {("x", "NonWritable"), ("x", "Restrict"), ("y", "NonReadable"), ("y", "Aliased")}
    assert set(re.findall(pattern, listing(module))) == plain
    wait = Builder.function(module, "wait")
    wait.barrier()
    b.call(wait)
    assert set(re.findall(pattern, listing(module))) == plain | {("y", "Coherent")}


@pytest.mark.parametrize(
    ("of", "needed"),
    [
        (Buffer(t.F32), ""),
        (Buffer(t.BOOL), "Int8 StorageBuffer8BitAccess"),
        (Buffer(t.F16), "Float16 StorageBuffer16BitAccess"),
        (t.I16, "Int16 StoragePushConstant16"),
        (t.U64, "Int64"),
    ],
    ids=str,
)
def test_only_the_capabilities_in_use(of, needed):
    assert re.findall(r"OpCapability (\w+)", listing(shader_with(x=of)[0])) == ["Shader", *needed.split()]


def test_entry_points_share_buffers_and_functions():
    module = IrModule("two")
    position = Builder.function(module, "position", t.U32)
    position.return_(position.global_id())
    b = Builder.shader(module, "mark", 4)
    x, marks, i = b.parameter("x", Buffer(t.F32)), b.parameter("marks", Buffer(t.BOOL)), b.call(position)
    marks[i] = x[i] > b.parameter("limit", t.F32)
    b = Builder.shader(module, "count", 4)
    marks, total = b.parameter("marks", Buffer(t.BOOL)), b.parameter("total", Buffer(t.U32))
    b.atomic("add", total, 0, marks[b.call(position)].to(t.U32))
    spirv = serialize_spirv(module)
    with Lavapipe() as gpu:
        x, marks, total = gpu.buffer(np.arange(8, dtype=np.float32)), gpu.buffer(bytes(8)), gpu.buffer(bytes(4))
        gpu.dispatch(spirv, "mark", (2, 1, 1), [x, marks], np.float32(4.5).tobytes())
        gpu.dispatch(spirv, "count", (2, 1, 1), [marks, total])
        assert total.read(np.uint32).tolist() == [3]


def test_symbol_names():
    assert 'OpName %saxpy "saxpy"' in listing(SAXPY.module)
    bare = listing(SAXPY.module, emit_symbol_name=False)
    assert "Name" not in bare and "GLCompute %" in bare


def test_debug_info():
    module, b, x = shader_with(x=Buffer(t.F32))
    with b.at(Location("modèle.mlir", 7, 3)), b.for_range(2) as i:
        x[i] = 1
    text = listing(module, emit_debug_info=True)
    assert 'OpString "modèle.mlir"' in text
    assert len(re.findall(r"OpLine %\d+ 7 3", text)) > 1
    assert not re.search("OpLine|OpString", listing(module))


@pytest.mark.parametrize("target", ["spirv", "glsl", "hlsl"])
def test_options_do_not_change_the_result(target):
    options = SerializationOptions(emit_symbol_name=False, emit_debug_info=True)
    SAXPY.check(run(target, SAXPY.module, SAXPY.workgroups, SAXPY.arguments, options))


@pytest.mark.parametrize("prefix", ["", "kept-", "folder/", "folder/kept-", "{here}/folder/kept"])
def test_saving_for_validation(prefix):
    Path("folder").mkdir()
    prefix = prefix.format(here=Path.cwd())
    serialize_spirv(SAXPY.module, SerializationOptions(validation_file_prefix=prefix))
    options = SerializationOptions(save_module_for_validation=True, validation_file_prefix=prefix)
    binaries = [serialize_spirv(SAXPY.module, options) for _ in range(2)]
    saved = list((Path.cwd() if Path(prefix).is_absolute() else Path()).rglob("*.spv"))
    assert [path.read_bytes() for path in saved] == binaries
    assert all(re.fullmatch(re.escape(prefix) + r"\w{6}\.spv", str(path)) for path in saved)


@pytest.mark.parametrize(("prefix", "message"), [("absent/m", "'absent' does not exist"), ("a\0", "null")])
def test_a_prefix_that_cannot_be_used(prefix, message):
    with pytest.raises(OutputError, match=message):
        serialize_spirv(
            SAXPY.module, SerializationOptions(save_module_for_validation=True, validation_file_prefix=prefix)
        )


@pytest.mark.parametrize(("name", "file"), [("net.v2", "net.v2.spv"), ("../a b", "_._a_b.spv"), ("", "module.spv")])
def test_the_file_name(name, file):
    assert list(backend_for("spirv").translate(IrModule(name, shaders=SAXPY.module.shaders))) == [file]


@pytest.mark.parametrize("function", ["exp", "exp2", "log", "log2", "sin", "cos"])
def test_f64_maths_is_refused_with_its_place(function):
    module, b, x = shader_with(x=t.F64)
    with b.at(Location("model.py", 12)), b.if_(x > 0):
        getattr(b, function)(x)
    with pytest.raises(NotSupportedError, match=rf"^model\.py:12: {function}: f64 is not supported"):
        serialize_spirv(module)


def test_limits():
    listing(shader_with(x=Array(t.U32, 32))[0])
    with pytest.raises(NotSupportedError, match=r"test_spirv\.py:\d+: 'test': 132 bytes"):
        serialize_spirv(shader_with(x=Array(t.U32, 33))[0])
    with pytest.raises(NotSupportedError, match=r"'x': .* 4 GiB"):
        serialize_spirv(shader_with(x=Buffer(Array(t.U32, 2**30)))[0])
    module, b, x = shader_with(x=Buffer(Array(t.U32, 10_000)))
    b.load(x, 0)
    with pytest.raises(NotSupportedError, match="load: copying all of"):
        serialize_spirv(module)
    with pytest.raises(NotSupportedError, match="has no shader"):
        serialize_spirv(IrModule("empty"))


@pytest.mark.parametrize("target", ["spirv", "metal"])
def test_the_module_is_verified(target):
    module, b = shader_with()
    b.break_()
    with pytest.raises(IrError, match="not inside a loop"):
        backend_for(target).translate(module)


def test_a_chain_of_calls_longer_than_the_stack_of_python():
    module, b, x = shader_with(x=Buffer(t.U32))
    for depth in range(1500):
        callee = Builder.function(module, f"f{depth}")
        inner = callee.parameter("x", Buffer(t.U32))
        b.call(callee, x)
        b, x = callee, inner
    assert listing(module).count("OpFunctionCall") == 1500
