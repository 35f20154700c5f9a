"""`generate` in process. LLVM writes metadata only with the machine code, so the peer is `llc-22` at its cheapest."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hsamd
from benchmarks import library
from benchmarks.timing import Job, command

KERNELS = 500


def jobs(scratch: Path) -> Iterator[Job]:
    source = library.built(scratch / "library.ll", range(KERNELS // library.KERNELS_PER_COPY), "-S", "-emit-llvm")
    name, ours = f"`generate`, {KERNELS} kernels", partial(hsamd.generate, source, library.GPU)
    llc = command("llc-22", "-O0", "-filetype=obj", source, "-o", scratch / "library.o")
    yield Job(f"{name}; peer `llc -O0`", ours, llc, 2, rounds=3)
    yield Job(
        f"{name}; the peer only reads the IR", ours, command("opt-22", "-disable-output", "-disable-verify", source)
    )
