"""Compiles exported models for gfx942, checks the code, and holds lavapipe's result to the framework's.

python tools/tosa_models/compare.py FOLDER ...
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2]))

import hsamd
from tests.support.graphs import run_plan


def difference(path):
    """The largest: in steps for integers, and for floats as a share of the largest element."""
    example = np.load(path.with_suffix(".npz"))
    inputs, expected = ([example[name] for name in example if name.startswith(side)] for side in ("input", "output"))
    shapes = [one.shape for one in inputs]
    (code,) = hsamd.compile_graph(path, "gfx942", input_shapes=shapes).files.values()
    if findings := hsamd.check(code):
        raise hsamd.Error(findings[0].message)
    compiled = hsamd.compile_graph(path, "spirv", input_shapes=shapes)
    results = run_plan(json.loads(compiled.plan.to_json()), compiled.files, inputs)
    differences = []
    for found, wanted in zip(results, expected, strict=True):
        if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            raise hsamd.Error(f"gives {found.dtype} {found.shape} for {wanted.dtype} {wanted.shape}")
        scale = float(abs(wanted).max()) if wanted.dtype.kind == "f" else 1
        differences.append(abs(found.astype(float) - wanted).max() / (scale or 1))
    return f"{np.max(differences):.1g} in {results[0].dtype}, {len(compiled.plan.kernels)} kernels"


if __name__ == "__main__":
    status = 0
    for given in map(Path, sys.argv[1:]):
        for path in sorted([*given.glob("*.mlir"), *given.glob("*.tosa")]) or [given]:
            try:
                print(f"{path}: {difference(path)}", flush=True)
            except hsamd.Error as error:
                print(f"{path}: FAILED: {error}", flush=True)
                status = 1
    sys.exit(status)
