"""Writes code objects that Triton compiles into a folder, for tools/prove_round_trip.py.

Needs `pip install triton==3.9.0`, and no GPU: python tools/compile_triton_kernels.py FOLDER
"""

import sys
from itertools import product
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

GPUS = {"gfx90a": 64, "gfx942": 64, "gfx950": 64, "gfx1100": 32, "gfx1151": 32, "gfx1201": 32, "gfx1250": 32}
BLOCK = tl.constexpr(64)


@triton.jit
def softmax(x, y, n):
    columns = tl.arange(0, 16 * BLOCK)
    row = tl.load(x + tl.program_id(0) * n + columns, mask=columns < n, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + tl.program_id(0) * n + columns, powers / tl.sum(powers, 0), mask=columns < n)


@triton.jit
def attention(x, y, n):
    tile = tl.arange(0, BLOCK)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    queries, total = tl.load(y + tile), tl.zeros((BLOCK, BLOCK), tl.float32)
    for step in range(n):
        keys = tl.load(x + step * BLOCK * BLOCK + tile)
        scores = tl.dot(queries, tl.trans(keys))
        total = tl.dot(tl.exp2(scores - tl.max(scores, 1)[:, None]).to(keys.dtype), keys, total)
    tl.store(y + tile, total)


@triton.jit
def sort_and_scan(x, y, n):
    index = tl.arange(0, 4 * BLOCK)
    values = tl.sort(tl.load(x + index, mask=index < n).to(tl.float32))
    tl.atomic_add(y + index, tl.cumsum(values, 0) + tl.rand(n, index))


@triton.jit(noinline=True)
def special_functions(x, y, index):
    value = tl.load(x + index).to(tl.float64)
    tl.store(y + index, (libdevice.erf(value) + libdevice.j0(value) + tl.sin(value)).to(tl.float32))


@triton.jit
def calls_and_prints(x, y, n):
    for index in range(n):
        special_functions(x, y, index)
    tl.device_print("first", tl.load(y))


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for kernel, element, gpu in product((softmax, attention, sort_and_scan, calls_and_prints), ("fp16", "fp32"), GPUS):
    source = triton.compiler.ASTSource(kernel, {"x": f"*{element}", "y": f"*{element}", "n": "i32"})
    compiled = triton.compile(source, target=GPUTarget("hip", gpu, GPUS[gpu]))
    (folder / f"{kernel.__name__}-{element}-{gpu}.hsaco").write_bytes(compiled.asm["hsaco"])
