"""What exporters write: its results, its dynamic sizes, its weights, and the files that need converting first."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import hsamd
from tests.support import exports, judges
from tests.support.fixtures import EXAMPLES, cli, saved
from tests.support.graph_cases import floats
from tests.support.graphs import GraphWriter, run_on_host

MODELS = {path.relative_to(exports.FOLDER).as_posix(): path for path in exports.models_in(exports.FOLDER)}
KERAS, FLATBUFFER = exports.FOLDER / "tflite/cnn_int8.mlir", exports.FOLDER / "executorch/cnn_int8.tosa"


@pytest.mark.parametrize("name", MODELS)
def test_lavapipe_gives_the_frameworks_numbers(name):
    inputs, expected = exports.example_of(MODELS[name])
    results = exports.on_lavapipe(MODELS[name], inputs)
    assert [one.dtype for one in results] == [one.dtype for one in expected]
    assert exports.are_alike(results, expected)


@pytest.mark.parametrize("name", ["tflite/unet_int8.mlir", "torch_mlir/embedding.mlir", "executorch/mlp_f16.tosa"])
def test_the_llvm_ir_for_the_gpu_gives_them_on_the_host(name):
    inputs, expected = exports.example_of(MODELS[name])
    assert exports.are_alike(run_on_host(MODELS[name], inputs), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tflite/cnn_int8.mlir", "torch_mlir/embedding.mlir", "executorch/mlp_f16.tosa"])
def test_the_code_object_passes_a_strict_check(name):
    (example,), _ = exports.example_of(MODELS[name])
    cli("compile", MODELS[name], "--target", "gfx942", "--input-shape", "x".join(map(str, example.shape)), "-o", "m.co")
    cli("check", "--strict", "m.co")
    assert judges.rocr(Path("m.co").read_bytes())["kernels"]


def test_i64_and_f64_compile_but_stay_invalid():
    findings = hsamd.tosa_validate(path := MODELS["torch_mlir/embedding.mlir"])
    assert {finding.rule for finding in findings} == {"tosa-type"}
    assert {"int64", "float64"} <= {buffer.dtype for buffer in hsamd.lower_graph(path).plan.buffers}


def test_a_quantised_type_counts_as_its_storage_type():
    text = "func.func @main(%x: !t) -> !t {\n%y = tosa.reverse %x {axis = 0 : i32} : (!t) -> !t\nreturn %y : !t\n}"
    quantised, plain = (f"!t = tensor<3x{element}>\n{text}" for element in ("!quant.uniform<i8:f32, 0.5:3>", "i8"))
    assert hsamd.compile(quantised, "spirv") == hsamd.compile(plain, "spirv")


def test_inexact_rounding_is_single_rounding():
    text = MODELS["tflite/unet_int8.mlir"].read_text()
    assert "DOUBLE_ROUND" in text
    inexact, single = (
        hsamd.compile_graph(text.replace("DOUBLE_ROUND", mode), "spirv", input_shapes="1x8x8x3").files
        for mode in ("INEXACT_ROUND", "SINGLE_ROUND")
    )
    assert inexact == single


def test_each_row_of_a_larger_batch_is_computed_as_it_is_alone():
    (image,), (expected,) = exports.example_of(KERAS)
    (result,) = exports.on_lavapipe(KERAS, [np.concatenate([-image, image, image[:, ::-1]])])
    assert result.shape == (3, 5) and (result[1] == expected[0]).all() and (result[0] != result[1]).any()


@pytest.mark.parametrize("shapes", ["2x8x8x3", ["2,8,8,3"], [(2, 8, 8, 3)], [np.array([2, 8, 8, 3])]])
def test_spellings_of_a_shape(shapes):
    buffers = hsamd.lower_graph(KERAS, input_shapes=shapes).plan.buffers
    assert [buffer.shape for buffer in buffers[:2]] == [(2, 8, 8, 3), (2, 5)]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "%arg0 is a tensor<?x8x8x3xi8>, but sizes must be known to compile; give one shape for each, as in "),
        ([], "--input-shape 1x8x8x3"),
        (["1x8x8x3"] * 2, "but 2 shapes are given"),
        (["1x9x8x3"], "cannot have the shape [1, 9, 8, 3]"),
        (["8x8x3"], "cannot have the shape"),
        (["0x8x8x3"], "expected an input's shape"),
        (["1x8x8x3xi8"], "expected an input's shape"),
        (["999999999x8x8x3"], "too large"),
    ],
)
def test_a_shape_that_does_not_fit(shapes, message):
    options = [word for shape in shapes for word in ("--input-shape", shape)]
    assert message in cli("compile", KERAS, "--target", "spirv", "-o", "out", *options, status=2).err
    assert os.listdir() == []


def test_shapes_are_for_all_inputs_or_for_the_dynamic_ones():
    g = GraphWriter()
    g.output("add", [floats(1, 3), floats(7, 3)], floats(7, 3))
    for shapes in (["4x3"], ["1x3", "4x3"]):
        plan = hsamd.lower_graph(str(g).replace("<7x", "<?x"), input_shapes=shapes).plan
        assert [buffer.shape for buffer in plan.buffers] == [(1, 3), (4, 3), (4, 3)]


def test_a_given_size_is_held_to_the_rules():
    g = GraphWriter()
    window = "kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>"
    g.output("max_pool2d", [floats(1, 6, 2, 1)], floats(1, 3, 1, 1), window)
    with pytest.raises(hsamd.InputError, match="no multiple of the stride"):
        hsamd.lower_graph(str(g).replace("1x6x", "1x?x").replace("1x3x", "1x?x"), input_shapes="1x7x2x1")


def test_weights_go_into_safetensors():
    cli(
        "compile", FLATBUFFER, "--target", "spirv", "-o", "m.spv", "--plan", "m.json", "--weights", "absent/w", status=2
    )
    assert os.listdir() == []
    cli("compile", FLATBUFFER, "--target", "spirv", "-o", "m.spv", "--plan", "m.json", "--weights", "m.safetensors")
    plan, whole = json.loads(Path("m.json").read_text()), hsamd.compile_graph(FLATBUFFER, "spirv").plan
    assert (plan["format_version"], plan["constants"]) == (2, {})
    weights = load_file(plan["weights"])
    assert weights and {name: array.tobytes() for name, array in weights.items()} == whole.constants
    stated = {one["name"]: (one["dtype"], one["shape"]) for one in plan["buffers"] if one["role"] == "constant"}
    assert stated == {name: (array.dtype.name, list(array.shape)) for name, array in weights.items()}


@pytest.mark.parametrize(("source", "version"), [(EXAMPLES / "mlp.mlir", 1), (FLATBUFFER, 2)], ids=["f32", "i8"])
def test_a_plan_of_format_1_has_only_the_keys_and_types_of_that_format(source, version):
    plan = json.loads(hsamd.lower_graph(source).plan.to_json())
    assert list(plan) == ["format_version", "name", "target", "buffers", "kernels", "constants"]
    assert plan["format_version"] == version
    assert ({one["dtype"] for one in plan["buffers"]} <= {"float32", "int32", "bool"}) == (version == 1)


@pytest.mark.parametrize("weights", ["m.spv", "m.json", "-", "m.tosa"])
def test_weights_replace_nothing(weights):
    source = saved("m.tosa", FLATBUFFER.read_bytes())
    cli("compile", source, "--target", "spirv", "-o", "m.spv", "--plan", "m.json", "--weights", weights, status=2)
    assert os.listdir() == ["m.tosa"] and Path(source).read_bytes() == FLATBUFFER.read_bytes()


@pytest.mark.parametrize("option", [("--weights", "w"), ("--input-shape", "1")])
def test_llvm_ir_takes_no_option_of_graphs(option):
    assert (
        "is no TOSA graph"
        in cli("compile", EXAMPLES / "saxpy.ll", "--target", "gfx942", "-o", "k", *option, status=2).err
    )


@pytest.mark.parametrize("command", [["tosa-validate"], ["compile", "--target", "gfx942", "-o", "out"]])
@pytest.mark.parametrize(
    ("head", "advice"),
    [(b"\x1c\0\0\0TFL3", "tosa-converter-for-tflite m.tflite --text"), (b"ML\xefR\x0d", "mlir-opt m")],
)
def test_a_file_that_needs_converting(command, head, advice):
    assert advice in cli(*command, saved("model", head + bytes(64)), status=2).err


@pytest.mark.parametrize("target", ["gfx942", "spirv"])
def test_a_line_above_the_graph_is_named(target):
    source = saved("m.mlir", "Exporting the model\n" + (EXAMPLES / "mlp.mlir").read_text())
    with pytest.raises(hsamd.InputError, match="1:1: expected an operation, found 'Exporting'"):
        hsamd.compile(source, target)


@pytest.mark.parametrize(
    "operation",
    [
        "tosa.reshape %x {new_shape = array<i64: 1, 2, 2>} : (!t) -> !t",
        "tosa.mul %x, %x {shift = 0 : i8} : (!t, !t) -> !t",
        "tosa.matmul %x, %x {quantization_info = #tosa.matmul_quant<a_zp = 1, b_zp = 2>} : (!t, !t) -> !t",
        '"tosa.const"() {value = dense<1.0> : !t} : () -> !t',
        "tosa.int_div %x, %x : (!t, !t) -> !t",
    ],
)
def test_the_syntax_from_before_1_0_is_one_finding(operation):
    body = f"%y = {operation}\n%z = {operation}\nreturn %y : !t"
    text = f"!t = tensor<1x2x2xf32>\nfunc.func @main(%x: !t) -> !t {{\n{body}\n}}"
    (finding,) = hsamd.tosa_validate(text)
    assert "the syntax from before TOSA 1.0" in finding.message and "tosa-converter-for-tflite" in finding.message
    with pytest.raises(hsamd.InputError, match=r":3:6: .* before TOSA 1\.0"):
        hsamd.lower_graph(text)
