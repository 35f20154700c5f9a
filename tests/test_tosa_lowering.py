"""Compiled TOSA graphs: what they compute on lavapipe, how they fuse, what is written, and what is refused."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hsamd
from hsamd.lowering.tosa.codegen.function import read_program
from hsamd.lowering.tosa.mlir.parser import parse
from tests.support import judges, tosa_cases
from tests.support.fixtures import EXAMPLES, cli
from tests.support.graph_cases import CASES, floats, integers, matmul, sigmoid
from tests.support.graphs import GraphWriter, assert_computes, run_plan, through_mlir

MLP = EXAMPLES / "mlp.mlir"
MODELS = ("mlp", "cnn", "attention")


@pytest.mark.parametrize("name", CASES)
def test_results_equal_numpys(name):
    graph = CASES[name]()
    assert_computes(graph, through_mlir(str(graph)))


@pytest.mark.parametrize("name", CASES)
def test_the_generic_form_gives_the_same_code(name):
    text = str(CASES[name]())
    forms = through_mlir(text), through_mlir(text, "--mlir-print-op-generic", "--mlir-print-debuginfo")
    assert hsamd.compile(forms[0], "spirv") == hsamd.compile(forms[1], "spirv")


@pytest.mark.parametrize("target", ["glsl", "hlsl"])
@pytest.mark.parametrize("name", [*MODELS, "logic_and_casts", "integer_arithmetic", "nan_modes"])
def test_source_text_recompiles_and_runs(name, target):
    judges.program("spirv-cross")
    assert_computes(CASES[name](), target=target)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_code_object_loads_and_agrees_with_its_plan(name):
    compiled = hsamd.compile_graph(str(CASES[name]()), "gfx942")
    Path("graph.co").write_bytes(code := compiled.files["main.co"])
    cli("check", "--strict", "graph.co")
    assert len(judges.rocr(code)["kernels"]) == len(compiled.plan.kernels)
    described = {kernel[".name"]: kernel for kernel in judges.note(code)["amdhsa.kernels"]}
    for kernel in compiled.plan.kernels:
        assert tuple(described[kernel.name][".reqd_workgroup_size"]) == kernel.workgroup_size
        arguments = [(one[".name"], one[".offset"], one.get(".is_const")) for one in described[kernel.name][".args"]]
        planned = [(one.buffer, one.kernarg_offset, one.access == "read_only" or None) for one in kernel.arguments]
        assert arguments == planned


def test_constants_in_every_spelling():
    g, bools = GraphWriter(), integers(20) > 0
    g.outputs += [
        g.constant(np.float32([[1.5, -np.inf], [np.nan, 2e-3]]), "dense<[[1.5, 0xFF800000], [0x7FC00000, 2.0e-03]]>"),
        g.constant(np.full((2, 2), 7, np.int32), "dense<7>"),
        g.constant(np.int32([-1, 16, -2]), "dense<[4294967295, 0x10, -2]>"),
        g.constant(np.float32([1, 1, 1]), 'dense<"0x0000803F">'),
        g.constant(bools),
        g.constant(np.float16([0.1, -np.inf, np.inf]), "dense<[0.1, 0xFC00, 1.0e5]>"),
        g.constant(np.float64([0.1, -np.inf]), "dense<[0.1, 0xFFF0000000000000]>"),
        g.constant(np.ones(20, bool), 'dense<"0xFF">'),
        g.constant(np.array([True, False]), "dense<[true, false]>"),
        g.constant(floats(3), "dense_resource<w>"),
        g.constant(bools, "dense_resource<b>"),
    ]
    blobs = f'w: "0x04000000{floats(3).tobytes().hex()}", b: "0x01000000{bools.tobytes().hex()}"'
    text = f"{g}{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}\n"
    assert_computes(g, text)
    assert_computes(g, judges.run("mlir-opt-22", input=text).decode())


def test_later_mlir_has_a_byte_for_each_bool():
    g, bools = GraphWriter(), integers(20) > 0
    g.outputs.append(g.constant(bools, f'dense<"0x{bools.tobytes().hex()}">'))
    assert list(hsamd.lower_graph(str(g)).plan.constants.values()) == [bools.tobytes()]


def test_each_output_has_a_buffer_of_its_own():
    g = GraphWriter()
    x, _ = g.input(floats(6)), g.input(floats(2))
    y = g.op("abs", [x], abs(x.array))
    g.op("exp", [y], y.array)
    g.outputs += [x, y, y, g.op("reshape", [y, g.shape(2, 3)], y.array.reshape(2, 3))]
    plan = assert_computes(g)
    assert [buffer.role for buffer in plan.buffers] == ["input"] * 2 + ["output"] * 4
    assert not any("exp" in kernel.operators for kernel in plan.kernels)


def test_chains_fuse_into_the_kernel_that_feeds_them():
    g = GraphWriter()
    product = matmul(g, g.input(floats(1, 3, 4)), g.input(floats(1, 4, 2)))
    flat = g.op("reshape", [product, g.shape(2, 3)], product.array.reshape(2, 3))
    bias = g.op("exp", [floats(1, 3)], np.exp(floats(1, 3)))
    total = g.op("add", [flat, bias], flat.array + bias.array)
    gate = g.op("sigmoid", [total], sigmoid(total.array))
    g.output("mul", [total, gate, g.zero(np.int8)], total.array * gate.array)
    plan = assert_computes(g)
    assert [kernel.operators for kernel in plan.kernels] == [("exp",), ("matmul", "add", "sigmoid", "mul")]
    assert [buffer.shape for buffer in plan.buffers if buffer.role == "intermediate"] == [(1, 3)]


def test_kernels_stay_within_the_limits_of_drivers():
    g = GraphWriter()
    parts = [g.input(floats(3, seed=seed)) for seed in range(70)]
    total = parts[0]
    for part in parts:
        total = g.op("add", [total, part], total.array + part.array)
    g.outputs.append(total)
    g.output("concat", parts, np.concatenate([part.array for part in parts]), "axis = 0 : i32")
    rows, columns = np.arange(2100, dtype=np.int32)[:, None] * 4096, np.arange(2001, dtype=np.int32)[None]
    g.output("add", [rows, columns], rows + columns)
    plan = assert_computes(g)
    assert max(len(kernel.arguments) for kernel in plan.kernels) == 16
    assert max(max(kernel.grid) for kernel in plan.kernels) <= 65535 < rows.size * columns.size / 64


@pytest.mark.slow
def test_five_thousand_operators():
    g = GraphWriter()
    total = step = g.input(integers(5))
    for _ in range(5000):
        total = g.op("add", [total, step], total.array + step.array)
    g.outputs.append(total)
    assert len(assert_computes(g).kernels) == 20


@pytest.mark.parametrize("target", ["spirv", "glsl", "hlsl"])
@pytest.mark.slow
def test_the_output_and_the_plan_are_enough(target):
    if target != "spirv":
        judges.program("spirv-cross")
    cli("compile", "-", "--target", target, "-o", "out", "--plan", "plan.json", input=str(graph := CASES["mlp"]()))
    plan, folder = json.loads(Path("plan.json").read_text()), Path("." if target == "spirv" else "out")
    files = {kernel["file"]: (folder / kernel["file"]).read_bytes() for kernel in plan["kernels"]}
    (result,) = run_plan(plan, files, [graph.inputs[0].array])
    np.testing.assert_allclose(result, graph.outputs[0].array, atol=1e-5)


def test_metal_has_a_file_for_each_kernel():
    judges.program("spirv-cross")
    plan = json.loads(cli("compile", MLP, "--target", "metal", "-o", "out", "--plan", "-").out)
    assert sorted(os.listdir("out")) == [kernel["file"] for kernel in plan["kernels"]]
    for kernel in plan["kernels"]:
        assert f"kernel void {kernel['entry_point']}(" in Path("out", kernel["file"]).read_text()
    with pytest.raises(hsamd.NotSupportedError, match="use compile_graph"):
        hsamd.compile(MLP, "metal")


@pytest.mark.parametrize(
    ("source", "target", "output", "plan"),
    [
        (MLP, "spirv", "out", "missing/plan.json"),
        (MLP, "spirv", "missing/out", "plan.json"),
        (MLP, "spirv", ".", "plan.json"),
        (MLP, "spirv", "same", "./same"),
        (MLP, "spirv", "-", "-"),
        (MLP, "glsl", "new/out", "missing/plan.json"),
        (MLP, "glsl", "-", "plan.json"),
        (EXAMPLES / "saxpy.ll", "gfx942", "out", "plan.json"),
    ],
)
@pytest.mark.slow
def test_a_failure_leaves_nothing(source, target, output, plan):
    assert not cli("compile", source, "--target", target, "-o", output, "--plan", plan, status=2).out
    assert os.listdir() == []


def test_without_numpy_it_names_the_extra():
    program = "import sys; sys.modules['numpy'] = None; from hsamd.cli import main; sys.exit(main())"
    words = [sys.executable, "-c", program, "compile", MLP, "--target", "spirv", "-o", "out"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 2 and "hsamd[tosa]" in result.stderr


def one_operator(name, of, result, attributes=""):
    header = f"func.func @main(%x: tensor<{of}>) -> tensor<{result}> {{"
    operation = f"%y = tosa.{name} %x {{{attributes}}} : (tensor<{of}>) -> tensor<{result}>"
    return f"{header}\n{operation}\nreturn %y : tensor<{result}>\n}}"


@pytest.mark.parametrize(("name", "of", "result"), [("abs", "4xbf16", "4xbf16"), ("cast", "4xf32", "4xf8E5M2")])
def test_a_valid_graph_may_be_unsupported(name, of, result):
    text = one_operator(name, of, result)
    assert hsamd.tosa_validate(text) == []
    with pytest.raises(hsamd.NotSupportedError, match=rf":2:6: tosa\.{name}: not supported"):
        hsamd.lower_graph(text)


def test_an_operator_without_a_lowering_is_named():
    with pytest.raises(hsamd.NotSupportedError, match=r":2:1: tosa\.rfft2d: not supported"):
        hsamd.lower_graph(str(tosa_cases.valid("rfft2d")))


def test_validation_comes_first():
    with pytest.raises(hsamd.InputError, match=r":2:6: tosa\.abs: the shapes .* must be the same"):
        hsamd.lower_graph(one_operator("abs", "2xf32", "3xf32"))


@pytest.mark.parametrize(("name", "of", "result"), [("exp", "2xi32", "2xi32"), ("abs", "2xf16", "2xf32")])
def test_types_that_mean_nothing_are_refused(name, of, result):
    with pytest.raises(hsamd.InputError, match=rf":2:6: tosa\.{name}: "):
        hsamd.lower_graph(one_operator(name, of, result))


@pytest.mark.parametrize("exponent", [0.5, 2])
def test_squares_and_roots_keep_the_digits_of_f64(exponent):
    g, x = GraphWriter(), np.float64([2, 1e100, 0])
    g.output("pow", [x, g.constant(np.float64([exponent]))], np.zeros(3))
    compiled = hsamd.compile_graph(str(g).replace("f32", "f64"), "spirv")
    (result,) = run_plan(json.loads(compiled.plan.to_json()), compiled.files, [x])
    np.testing.assert_allclose(result, x**exponent, rtol=1e-15)


def test_what_depends_only_on_constants_is_folded():
    g = GraphWriter()
    variance = g.constant(abs(floats(4, 1)))
    shifted = g.op("add", [variance, g.constant(np.float32([[1e-3]]))], variance.array + 1e-3)
    scale = g.op("rsqrt", [shifted], shifted.array**-0.5)
    scale = g.op(
        "transpose",
        [g.op("tile", [scale, g.shape(1, 3)], np.tile(scale.array, 3))],
        np.tile(scale.array, 3).T,
        "perms = array<i32: 1, 0>",
    )
    g.output("mul", [floats(3, 4), scale, g.zero(np.int8)], floats(3, 4) * scale.array)
    plan = assert_computes(g)
    assert [kernel.operators for kernel in plan.kernels] == [("mul",)] and len(plan.constants) == 1


LOOP = """!n = tensor<i32>
!v = tensor<3xi32>
func.func @main(%x: !v, %y: !v, %given: !n) -> (!v, !v, !n) {
  %zero = "tosa.const"() <{values = dense<0> : !n}> : () -> !n
  %one = "tosa.const"() <{values = dense<1> : !n}> : () -> !n
  %limit = "tosa.const"() <{values = dense<ROUNDS> : !n}> : () -> !n
  %r:3 = tosa.while_loop (%a = %x, %b = %y, %i = %zero) : (!v, !v, !n) -> (!v, !v, !n) {
    %more = tosa.greater %limit, %i : (!n, !n) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%a: !v, %b: !v, %i: !n):
    %next = tosa.add %i, %one : (!n, !n) -> !n
    %sum = tosa.add %a, %x : (!v, !v) -> !v
    tosa.yield %b, %sum, %next : !v, !v, !n
  }
  return %r#0, %r#1, %r#2 : !v, !v, !n
}"""


@pytest.mark.parametrize("rounds", [0, 1, 5])
def test_a_loop_is_unrolled(rounds):
    a, b = x, y = np.int32([[1, 2, 3], [10, 20, 30]])
    for _ in range(rounds):
        a, b = b, a + x
    compiled = hsamd.compile_graph(LOOP.replace("ROUNDS", str(rounds)), "spirv")
    results = run_plan(json.loads(compiled.plan.to_json()), compiled.files, [x, y, np.int32(0)])
    assert [one.tolist() for one in results] == [a.tolist(), b.tolist(), rounds]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("greater %limit", "greater %given", "must follow from constants"), ("%i, %one", "%i, %zero", "more than 100 ")],
)
def test_a_loop_that_cannot_be_unrolled(old, new, message, monkeypatch):
    monkeypatch.setattr("hsamd.lowering.tosa.codegen.blocks.MAX_UNROLLED", 100)
    with pytest.raises(hsamd.NotSupportedError, match=rf":7:10: tosa\.while_loop: .*{message}"):
        hsamd.lower_graph(LOOP.replace("ROUNDS", "5").replace(old, new))


def test_a_small_constant_is_not_folded_into_a_vast_one():
    g = GraphWriter()
    tiled = g.op("tile", [g.constant(floats(2)), g.shape(1 << 20)], np.zeros(2 << 20))
    g.output("abs", [tiled], tiled.array)
    plan = hsamd.lower_graph(str(g)).plan
    assert plan.kernels[0].operators == ("tile", "abs") and list(map(len, plan.constants.values())) == [8]


_WINDOW = "acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>"
MISFITS = {
    "abs": lambda g: ([floats(3)], floats(4)),
    "add": lambda g: ([floats(3), floats(4)], floats(4)),
    "argmax": lambda g: ([floats(3, 2)], integers(3), "axis = 2 : i32"),
    "concat": lambda g: ([floats(2, 3), floats(2, 2)], floats(4, 3), "axis = 0 : i32"),
    "conv2d": lambda g: (
        [floats(1, 2, 2, 2), floats(1, 1, 1, 3), floats(1), g.zero(), g.zero()],
        floats(1, 2, 2, 1),
        _WINDOW,
    ),
    "matmul": lambda g: ([floats(1, 2, 3), floats(1, 2, 2), g.zero(), g.zero()], floats(1, 2, 2)),
    "pad": lambda g: ([floats(3), g.shape(1, 1), g.zero()], floats(6)),
    "reduce_sum": lambda g: ([floats(2, 3)], floats(1, 4), "axis = 0 : i32"),
    "reshape": lambda g: ([floats(6), g.shape(2, 4)], floats(2, 4)),
    "slice": lambda g: ([floats(4), g.shape(2), g.shape(3)], floats(3)),
    "transpose": lambda g: ([floats(2, 3)], floats(3, 3), "perms = array<i32: 1, 1>"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_lowering_checks_shapes_without_validation(name):
    g = GraphWriter()
    g.output(name, *MISFITS[name](g))
    with pytest.raises(hsamd.InputError, match=rf"^g\.mlir:{len(g.lines) + 1}:\d+: tosa\.{name}: "):
        read_program(parse("g.mlir", str(g)))


@pytest.mark.parametrize(
    "written", ["dense<[1, 2]>", 'dense<"0x0102">', "dense<[1, 2, 4294967296]>", "dense_resource<__elided__>"]
)
def test_a_damaged_constant_is_an_error(written):
    g = GraphWriter()
    g.outputs.append(g.constant(integers(3), written))
    with pytest.raises(hsamd.InputError, match=r":2:\d+: "):
        hsamd.lower_graph(str(g))


def test_an_image_can_be_padded():
    graph = """func.func @main(%x: tensor<1x2x2x1xf32>, %c: tensor<1xf32>) -> tensor<1x4x4x1xf32> {
      %p = tosa.const_shape {values = dense<[0, 0, 1, 1, 1, 1, 0, 0]> : tensor<8xindex>} : () -> !tosa.shape<8>
      %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
      %y = tosa.pad %x, %p, %z : (tensor<1x2x2x1xf32>, !tosa.shape<8>, tensor<1xf32>) -> tensor<1x4x4x1xf32>
      return %y : tensor<1x4x4x1xf32>
    }"""
    assert [kernel.operators for kernel in hsamd.compile_graph(graph, "spirv").plan.kernels] == [("pad",)]


def test_a_graph_may_start_with_any_operation():
    graph = "tosa.variable @seed : tensor<f32>\n" + (EXAMPLES / "mlp.mlir").read_text()
    assert hsamd.compile(graph, "spirv")[:4] == b"\x03\x02\x23\x07"
