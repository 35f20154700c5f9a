"""Arm's TOSA tools as judges: their printer, their writer of flatbuffers, and the reference model."""

import tempfile
from pathlib import Path

import numpy as np

from hsamd.lowering.tosa.reading import read_graph
from tests.support import judges
from tests.support.real_files import CACHE

_PROGRAMS = CACHE / "tosa-tools" / "tosa_tools" / "bin"


def _generic(text):
    """They read neither MLIR 22's custom form nor its bools in hex."""
    flags = (
        "--mlir-print-op-generic",
        "--allow-unregistered-dialect",
        "--mlir-print-elementsattrs-with-hex-if-larger=-1",
    )
    return judges.run("mlir-opt-22", *flags, input=text)


def printed(text):
    return judges.run(_PROGRAMS / "tosa-opt", "--allow-unregistered-dialect", input=_generic(text)).decode()


def flatbuffer(text):
    return judges.run(_PROGRAMS / "tosa-translate", "--serialize", input=_generic(text))


def reference_results(graph, inputs):
    """For a flatbuffer. The model wants the names of the inputs and outputs."""
    function = next(op for op in read_graph("graph", memoryview(graph)).module.walk() if op.name == "func.func")
    ((block,),) = function.regions
    options = ["--tosa_file=m.tosa", "--flatbuffer_dir=.", "--output_dir=.", "--tosa_level=NONE"]
    for side, values in (("ifm", block.arguments), ("ofm", block.ops[-1].operands)):
        if values:
            options.append(f"--{side}_name={','.join(value.name for value in values)}")
            options.append(f"--{side}_file={','.join(f'{side}{index}.npy' for index in range(len(values)))}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.tosa").write_bytes(graph)
        for index, array in enumerate(inputs):
            np.save(Path(folder, f"ifm{index}.npy"), array)
        judges.run(_PROGRAMS / "tosa_reference_model", *options, cwd=folder)
        return [np.load(Path(folder, f"ofm{index}.npy")) for index in range(len(block.ops[-1].operands))]
