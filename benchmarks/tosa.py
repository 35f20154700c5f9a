"""`tosa-validate` against `mlir-opt-22`, both as commands, with a profile named and strict alignment on."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Job, command
from benchmarks.tosa_model import model

SMALL = Path(__file__).parent.parent / "examples" / "mlp.mlir"
TENSOR = "tensor<1x500x500xf32>"
"""One megabyte."""


def graph(lines: list[str], last: int) -> str:
    return "\n".join([f"func.func @main(%0: {TENSOR}) -> {TENSOR} {{", *lines, f"return %{last} : {TENSOR}", "}\n"])


def operation(index: int, name: str, *others: str) -> str:
    operands = [f"%{index}", *others]
    return f"%{index + 1} = tosa.{name} {', '.join(operands)} : ({', '.join([TENSOR] * len(operands))}) -> {TENSOR}"


def chain(count: int) -> str:
    steps = [("add", "%0"), ("tanh",), ("maximum", "%0"), ("sigmoid",)]
    return graph([operation(index, *steps[index % len(steps)]) for index in range(count)], count)


def weights(megabytes: int) -> str:
    lines = []
    for index in range(megabytes):
        digits = random.Random(index).randbytes(1_000_000).hex().upper()
        lines.append(f'%w{index} = "tosa.const"() <{{values = dense<"0x{digits}"> : {TENSOR}}}> : () -> {TENSOR}')
        lines.append(operation(index, "add", f"%w{index}"))
    return graph(lines, megabytes)


def jobs(scratch: Path) -> Iterator[Job]:
    path = scratch / "graph.mlir"
    ours = command("hsamd", "tosa-validate", path, "--profile", "pro_fp", "--strict")
    # mlir-opt always prints the graph; this spares it the weights.
    flags = ["--tosa-attach-target=profiles=pro_fp", "--tosa-validate=strict-op-spec-alignment"]
    peer = command("mlir-opt-22", path, *flags, "--mlir-elide-elementsattrs-if-larger=16")
    for name, write in (
        ("11 operators", SMALL.read_text),
        ("a chain of 5,000 operators", lambda: chain(5000)),
        ("a model of 5,000 operators", lambda: model(5000)),
        ("a model of 50,000 operators", lambda: model(50_000)),
        ("50 MB of weights", lambda: weights(50)),
    ):
        path.write_text(write())
        yield Job(f"`tosa-validate`, {name}", ours, peer)
