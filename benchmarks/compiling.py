"""`compile`, against starting `opt-22 -O2`, `llc-22` and `ld.lld-22` as a JIT does."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hsamd
from benchmarks.timing import Job, command, in_turn

GPU = "gfx942"
LARGE = 500
KERNEL = """
define amdgpu_kernel void @saxpy{suffix}(float %a, ptr addrspace(1) noalias %x, ptr addrspace(1) noalias %y) {{
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr float, ptr addrspace(1) %x, i32 %i
  %to = getelementptr float, ptr addrspace(1) %y, i32 %i
  %x.i = load float, ptr addrspace(1) %from
  %y.i = load float, ptr addrspace(1) %to
  %sum = call float @llvm.fmuladd.f32(float %a, float %x.i, float %y.i)
  store float %sum, ptr addrspace(1) %to
  ret void
}}
"""


def toolchain(source: Path):
    target = ("-mtriple=amdgcn-amd-amdhsa", f"-mcpu={GPU}")
    optimised, relocatable = source.with_suffix(".bc"), source.with_suffix(".o")
    return in_turn(
        command("opt-22", "-O2", *target, source, "-o", optimised),
        command("llc-22", *target, "-filetype=obj", optimised, "-o", relocatable),
        command("ld.lld-22", "-shared", relocatable, "-o", source.with_suffix(".co")),
    )


def jobs(scratch: Path) -> Iterator[Job]:
    small, large = scratch / "compile-small.ll", scratch / "compile-large.ll"
    small.write_text(KERNEL.format(suffix=""))
    large.write_text("".join(KERNEL.format(suffix=index) for index in range(LARGE)))
    in_process = partial(hsamd.compile, target=GPU)
    yield Job("`compile`, one small kernel", partial(in_process, small.read_text()), toolchain(small), 4, 15, calls=20)
    yield Job(f"`compile`, {LARGE} kernels", partial(in_process, large.read_text()), toolchain(large))
    cold = command("hsamd", "compile", small, "--target", GPU, "-o", scratch / "compile-cold.co")
    yield Job("the `compile` command, one small kernel", cold, toolchain(small), rounds=9)
