"""Each operator and type against Arm's reference model, from the flatbuffer that Arm's tools write."""

import json
import os

import numpy as np
import pytest

import hsamd
from hsamd.lowering.tosa.codegen.blocks import LOWERINGS
from hsamd.lowering.tosa.codegen.folding import fold
from hsamd.lowering.tosa.codegen.function import read_program
from hsamd.lowering.tosa.mlir.parser import parse
from tests.support import arm_tools
from tests.support.graphs import run_plan
from tests.support.random_graphs import ROWS, RandomGraph

ROUNDS = int(os.environ.get("HSAMD_TOSA_ROUNDS", 1))
PARTS = 6


def assert_alike(graph, results, expected):
    """Integers exactly. The model rounds a sum of f16 at every step, and we at the end."""
    for line, found, wanted in zip(graph.descriptions, results, expected, strict=True):
        assert found.size == wanted.size, line
        found = found.reshape(wanted.shape)
        if found.dtype.kind == "f":
            tolerance = 2e-5 if "f16" not in line else 1e-2 if "conv" in line or "matmul" in line else 2e-3
            np.testing.assert_allclose(found, wanted, 0, tolerance * max(float(abs(wanted).max()), 1), err_msg=line)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=line)


def folded_results(text):
    program = read_program(parse("graph", text))
    assert fold(program.nodes) == []
    storages = [tensor.storage for tensor in program.outputs]
    return [np.full(one.count, one.splat) if one.elements is None else one.elements for one in storages]


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_kernels_and_folded_constants_equal_the_reference_model(seed, part):
    graph = RandomGraph([seed, part], ROWS[part::PARTS])
    flatbuffer = arm_tools.flatbuffer(graph.text)
    expected = arm_tools.reference_results(flatbuffer, graph.inputs)
    assert hsamd.tosa_validate([flatbuffer, graph.text], hsamd.ValidationOptions(None, True)) == []
    compiled = hsamd.compile_graph(flatbuffer, "spirv")
    assert_alike(graph, run_plan(json.loads(compiled.plan.to_json()), compiled.files, graph.inputs), expected)
    assert_alike(graph, folded_results(arm_tools.printed(graph.folded)), expected)


def test_the_rows_and_the_lowerings_have_the_same_operators():
    assert {f"tosa.{name}" for name, _ in ROWS} == set(LOWERINGS)


@pytest.mark.slow
def test_every_operator_compiles_for_the_gpu():
    rows = {name: row for name, row in ROWS if row[0] in ("i8", "f16")}
    assert hsamd.check(hsamd.compile(RandomGraph(0, rows.items()).text, "gfx942")) == []
