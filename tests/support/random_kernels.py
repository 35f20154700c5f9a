"""Seeded LLVM IR whose kernels need few or many registers, and some of which call, multiply matrices or spill."""

import random

COUNTS = ("numbered_sgpr", "num_agpr", "num_vgpr")
"""The endings of the symbols that hold a kernel's counts, in the order of `RegisterCounts`."""
_TYPES = ["i32", "float", "half", "i64", "double", "<2 x half>", "<2 x float>", "<3 x i32>", "<4 x float>"]
_WITH_AGPRS = ("gfx908", "gfx90a", "gfx942", "gfx950")
_HELPERS = 4


def module(gpu, wave, kernels):
    """Kernels `k0` and up, and helpers `f0` and up. A helper may call an earlier one."""
    chance = random.Random(f"{gpu} {wave}")
    # The object keeps these symbols only if something asks for them.
    lines = [f'module asm ".globl k{index}.{count}"' for index in range(kernels) for count in COUNTS]
    for index in range(_HELPERS):
        visibility = chance.choice(["internal", "hidden", "protected"])
        lines.append(f"define {visibility} void @f{index}(ptr addrspace(1) %p, ptr addrspace(4) inreg %c) noinline {{")
        lines += _body(chance, gpu, chance.randint(1, 24), _TYPES, range(index))
    for index in range(kernels):
        # In turn, so that a small module has every sort.
        is_large, spills, calls = index % 12 == 0, index % 12 == 1, index % 4 == 2
        attributes = f'"amdgpu-flat-work-group-size"="1,{wave}"' + ' "amdgpu-num-vgpr"="64"' * spills
        lines.append(f"define amdgpu_kernel void @k{index}(ptr addrspace(1) %p, ptr addrspace(4) %c) {attributes} {{")
        values = chance.randint(36, 50) if is_large else chance.randint(10 if spills else 1, 16)
        types = ["<8 x float>"] if is_large or spills else _TYPES
        lines += _body(chance, gpu, values, types, range(_HELPERS * calls), uniform=0 if is_large or spills else 0.4)
    return "\n".join(lines)


def _body(chance, gpu, values, types, callees, uniform=0.2):
    """Volatile loads first and volatile stores last keep every value alive in between."""
    loads = ["%id = call i32 @llvm.amdgcn.workitem.id.x()", "%own = getelementptr i64, ptr addrspace(1) %p, i32 %id"]
    work, stores = [], []
    for n in range(values):
        kind = chance.choice(types)
        if chance.random() < uniform:
            loads.append(f"%at{n} = getelementptr i8, ptr addrspace(4) %c, i32 {64 * n}")
            loads.append(f"%x{n} = load {kind}, ptr addrspace(4) %at{n}, align 16")
        else:
            loads.append(f"%x{n} = load volatile {kind}, ptr addrspace(1) %own")
        operation = chance.choice(["add", "mul"] if "i" in kind else ["fadd", "fmul"])
        work.append(f"%y{n} = {operation} {kind} %x{n}, %x{n}")
        stores.append(f"store volatile {kind} %y{n}, ptr addrspace(1) %own")
    if gpu in _WITH_AGPRS and chance.random() < 0.4:
        loads.append("%m = load volatile <16 x float>, ptr addrspace(1) %own")
        operands = "float 1.0, float 2.0, <16 x float> %m, i32 0, i32 0, i32 0"
        work.append(f"%n = call <16 x float> @llvm.amdgcn.mfma.f32.16x16x1f32({operands})")
        stores.append("store volatile <16 x float> %n, ptr addrspace(1) %own")
    for callee in chance.sample(callees, min(len(callees), chance.randint(1, 2))):
        work.append(f"call void @f{callee}(ptr addrspace(1) %own, ptr addrspace(4) inreg %c)")
    if chance.random() < 0.3:
        loop = ["%more = load volatile i32, ptr addrspace(1) %own", "%again = icmp ugt i32 %more, %id"]
        work = ["br label %loop", "loop:", *work, *loop, "br i1 %again, label %loop, label %done", "done:"]
    return [*loads, *work, *stores, "ret void", "}"]
