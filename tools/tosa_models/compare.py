"""Compiles exported models for gfx942, checks the code, and holds lavapipe's result to the framework's.

An export does not always round as its framework does: PyTorch only imitates quantised arithmetic, in floats. Integers
that differ from the framework's must equal those of Arm's reference model, which tests/install-judges installs.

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
    word = "ok" if exports.are_alike(results, expected) else "FAILED"
    if word == "FAILED" and all(one.dtype.kind != "f" for one in results):
        graph = path.read_bytes()
        if path.suffix == ".mlir":  # Arm's model takes no dynamic batch.
            graph = arm_tools.flatbuffer(graph.decode().replace("<?x", f"<{len(inputs[0])}x"))
        if exports.are_alike(results, arm_tools.reference_results(graph, inputs)):
            word = "ok by Arm's model"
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
