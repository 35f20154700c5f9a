"""Jobs without a peer, timed at two sizes to show that time grows in proportion."""

import time
from collections.abc import Iterator

from hsamd.lowering import F32, Buffer, Builder, IrModule, serialize_spirv, to_llvm_ir, verify

HEADING = "| Job | 1,000 operations | 100,000 operations | Growth |\n|---|--:|--:|--:|"


def build(operations: int) -> IrModule:
    module = IrModule("long")
    b = Builder.shader(module, "long_shader", 64)
    x, i = b.parameter("x", Buffer(F32)), b.global_id()
    for step in range(operations // 10):
        value = x[i]
        with b.if_(value < step):
            x[i] = b.sqrt(value * value + 1)
    return module


def _best(function, argument, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    return min(times)


def rows() -> Iterator[str]:
    small, large = build(1000), build(100_000)
    for name, function, inputs in (
        ("Building an `IrModule`", build, (1000, 100_000)),
        ("Verifying it", verify, (small, large)),
        ("Serialising it as SPIR-V, verifying included", serialize_spirv, (small, large)),
        ("Writing it as LLVM IR, verifying included", lambda module: to_llvm_ir(module, "gfx942"), (small, large)),
    ):
        first, second = _best(function, inputs[0], 9), _best(function, inputs[1], 3)
        yield f"| {name} | {first * 1000:.1f} ms | {second * 1000:.0f} ms | {second / first:.0f} times |"
