"""Compiles exported models for gfx942, checks the code, and holds lavapipe's result to the framework's.

PyTorch only imitates quantised arithmetic, in floats. So the integers of a flatbuffer must equal those of Arm's
reference model instead, which tests/install-judges installs.

python tools/tosa_models/compare.py FOLDER ...
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))

import hsamd
from tests.support import arm_tools, exports


def verdict(path):
    inputs, expected = exports.example_of(path)
    compiled = hsamd.compile_graph(path, "gfx942", input_shapes=[one.shape for one in inputs])
    if findings := hsamd.check(compiled.files.values()):
        return f"FAILED: {findings[0].message}"
    results = exports.on_lavapipe(path, inputs)
    largest = max(map(exports.difference, results, expected))
    if path.suffix == ".tosa" and all(one.dtype.kind != "f" for one in results):
        expected = arm_tools.reference_results(path.read_bytes(), inputs)
    word = "ok" if exports.are_alike(results, expected) else "FAILED"
    return f"{word}: {len(compiled.plan.kernels)} kernels, {results[0].dtype}, {largest:.1g} from the framework"


if __name__ == "__main__":
    status = 0
    for path in (path for given in map(Path, sys.argv[1:]) for path in exports.models_in(given) or [given]):
        try:
            said = verdict(path)
        except hsamd.Error as error:
            said = f"FAILED: {error}"
        print(f"{path}: {said}", flush=True)
        status |= said.startswith("FAILED")
    sys.exit(status)
