"""Models of our own as exporters write them, each beside a `.npz` of inputs and the framework's outputs.

tools/tosa_models makes them, and tests/exports has a few small ones.
"""

import json

import numpy as np

import hsamd
from tests.support.fixtures import ROOT
from tests.support.graphs import run_plan

FOLDER = ROOT / "tests" / "exports"
TOLERANCES = {"float32": 1e-5, "float64": 1e-5, "float16": 2e-3}
"""As a share of the largest output. Integers have none."""


def models_in(folder):
    return sorted([*folder.rglob("*.mlir"), *folder.rglob("*.tosa")])


def example_of(path):
    """The inputs, and the outputs."""
    with np.load(path.with_suffix(".npz")) as arrays:
        return [[arrays[name] for name in arrays if name.startswith(side)] for side in ("input", "output")]


def on_lavapipe(path, inputs):
    compiled = hsamd.compile_graph(path, "spirv", input_shapes=[one.shape for one in inputs])
    return run_plan(json.loads(compiled.plan.to_json()), compiled.files, inputs)


def difference(found, wanted):
    """The largest, in the units of `TOLERANCES`."""
    assert found.shape == wanted.shape
    scale = float(abs(wanted).max()) if wanted.dtype.kind == "f" else 1
    return abs(found.astype(float) - wanted).max() / (scale or 1)


def are_alike(results, expected):
    pairs = zip(results, expected, strict=True)
    return all(difference(found, wanted) <= TOLERANCES.get(found.dtype.name, 0) for found, wanted in pairs)
