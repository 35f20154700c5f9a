"""Seeded OpenCL kernels with divergent branches, loops, halves and private arrays, and what LLVM says about them."""

import random
import re
import subprocess
from io import BytesIO
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from tests.support import judges

_PRELUDE = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__attribute__((noinline)) static float helper(float x, float y) { return x * y + 1; }
"""
_SCALARS = ["int", "long", "float", "short", "char", "double", "global int*", "int4"]


def source(seed, kernels):
    chance = random.Random(seed)
    return _PRELUDE + "\n".join(_kernel(chance, index) for index in range(kernels))


def _kernel(chance, index):
    """In turn, so that a small module has every sort."""
    is_tight, has_array, calls = index % 3 == 0, index % 3 == 1, index % 6 == 5
    types = [chance.choice(_SCALARS) for _ in range(chance.randint(2, 9))]
    parameters = "".join(f", {kind} a{n}" for n, kind in enumerate(types))
    read = [{"global int*": f"*a{n}", "int4": f"a{n}.z"}.get(kind, f"a{n}") for n, kind in enumerate(types)]
    kinds = [
        chance.choice(["float4"] if is_tight else ["float", "half", "half2", "double", "float4"]) for _ in range(20)
    ]
    kinds = kinds[: chance.randint(14, 20) if is_tight else chance.randint(2, 10)]
    limit = "__attribute__((amdgpu_num_vgpr(48)))" * is_tight
    lines = [f"{limit} kernel void k{index}(volatile global char* p, int n{parameters}) {{"]
    lines += ["int id = __builtin_amdgcn_workitem_id_x();", "p += 16 * id;"]
    lines += [f"id += (int){value};" for value in read if chance.random() < 0.6]
    lines += [f"{kind} x{n} = *(volatile global {kind}*)p;" for n, kind in enumerate(kinds)]
    if has_array:
        lines += ["volatile int own[40];", "own[id & 31] = n;", "id += own[n & 31];"]
    lines += _statements(chance, kinds, 0)
    if calls:
        lines.append("*(volatile global float*)p = helper(id, n);")
    lines += [f"*(volatile global {kind}*)p = x{n};" for n, kind in enumerate(kinds)]
    return "\n".join([*lines, "*(volatile global int*)p = id;", "}"])


def _statements(chance, kinds, depth):
    lines = []
    for _ in range(chance.randint(1, 3)):
        n, pick = chance.randrange(len(kinds)), chance.random() if depth < 3 else 1
        fresh, bound = f"*(volatile global {kinds[n]}*)p", chance.choice(["n", "id"])
        if pick < 0.25:
            lines += [
                f"for (int i = 0; i < {bound}; i++) {{",
                *_statements(chance, kinds, depth + 1),
                f"{fresh} = x{n}; }}",
            ]
        elif pick < 0.55:
            lines += [f"if ({bound} & {chance.randint(1, 255)}) {{", *_statements(chance, kinds, depth + 1), "}"]
            lines += ["else {", *_statements(chance, kinds, depth + 1), "}"] if pick < 0.4 else []
        else:
            lines.append(chance.choice([f"x{n} = {fresh};", f"x{n} = x{n} * x{n} + {fresh};"]))
    return lines


class Verdict(NamedTuple):
    """What LLVM knows about a kernel."""

    unused: set[int]
    """The arguments that the optimised IR does not use."""
    live: dict[int, int]
    """By the address of a label: how many VGPRs and AGPRs are live there."""
    loop_depths: list[int]
    scratch_instructions: int


def judged(text, gpu, *features):
    """The code object, and a `Verdict` for each kernel."""
    ir = judges.opencl(text, gpu, "-S", "-emit-llvm", "-gline-tables-only", "-fno-unroll-loops", *features).decode()
    words = [judges.program("llc-22"), f"-mcpu={gpu}", "-print-after=branch-relaxation"]
    compiled = subprocess.run(words, input=ir, capture_output=True, text=True, check=True)
    assembly, functions = compiled.stdout, compiled.stderr
    code_object = judges.lld(
        judges.assemble(assembly, gpu, "-save-temp-labels", *_mc_options(gpu, features)), options=["--discard-none"]
    )
    symbols = ELFFile(BytesIO(code_object)).get_section_by_name(".symtab").iter_symbols()
    labels = {symbol.name: symbol["st_value"] for symbol in symbols}
    verdicts = {}
    for name, parameters, body in re.findall(r"(?ms)^define [^\n]*amdgpu_kernel void @(\w+)\(([^\n]*)\{$(.*?)^\}", ir):
        values = re.findall(r"(%\w+)[,)]", parameters)
        code = re.search(rf"(?ms)^{name}:.*?^\.Lfunc_end(\d+)", assembly)
        blocks = re.search(rf"(?ms)^# Machine code for function {name}:.*?^# End", functions)[0]
        live = {
            labels[label]: _live_in(block)
            for number, block in re.findall(r"(?ms)^bb\.(\d+)(.*?)^$", blocks)
            if (label := f".LBB{code[1]}_{number}") in labels
        }
        verdicts[name] = Verdict(
            {position for position, value in enumerate(values) if not re.search(rf"{value}\b", body)},
            live,
            sorted(map(int, re.findall(r"Loop Header: Depth=(\d+)", code[0]))),
            len(re.findall(r"(?m)^\s*(?:scratch|buffer)_(?:load|store)", code[0])),
        )
    return code_object, verdicts


def _mc_options(gpu, features):
    named = {"-mwavefrontsize64": "+wavefrontsize64", "+real-true16": "+real-true16"}
    return [f"-mattr={named[feature]}" for feature in features if feature in named]


def _live_in(block):
    """A tuple of registers may have a mask, with two bits for each."""
    live = set()
    for names, mask in re.findall(r"\$([av]gpr\w+)(?::0x(\w+))?", "".join(re.findall(r"liveins: .*", block))):
        registers = re.findall(r"[av]gpr\d+", names)
        live |= {name for index, name in enumerate(registers) if int(mask or "-1", 16) >> 2 * index & 3}
    return len(live)


def by_hand(code, gpu="gfx942", directives="", arguments=4):
    """Kernel `k`, with the kernarg pointer in s[0:1] and arguments `a0` and up of 8 bytes. `;` also ends a line."""
    listed = ", ".join(f"{{.name: a{n}, .offset: {8 * n}, .size: 8, .value_kind: by_value}}" for n in range(arguments))
    is_cdna = gpu in ("gfx90a", "gfx942")
    text = f"""
.text
.globl k
.p2align 8
.type k,@function
k:
{code.replace(";", chr(10))}
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_next_free_vgpr 64
.amdhsa_next_free_sgpr 48
.amdhsa_user_sgpr_kernarg_segment_ptr 1
{".amdhsa_accum_offset 48" * is_cdna}
{directives.replace(";", chr(10))}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- {{.name: k, .symbol: k.kd, .kernarg_segment_size: {8 * arguments}, .kernarg_segment_align: 8, .args: [{listed}],
   .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: {64 if gpu[3] == "9" else 32},
   .sgpr_count: 48, .vgpr_count: 64, .max_flat_workgroup_size: 256}}
.end_amdgpu_metadata
"""
    return judges.lld(judges.assemble(text, gpu, *["-mattr=+real-true16"] * (gpu == "gfx1100")))
