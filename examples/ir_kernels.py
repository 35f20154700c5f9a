"""Five kernels in hsamd's IR. `python ir_kernels.py DIR` writes each as .co, .spv, .glsl, .hlsl and .metal."""

import sys
from pathlib import Path

import hsamd
from hsamd.lowering import F32, U32, Array, Buffer, Builder, IrModule, backend_for

FLOATS_IN = Buffer(F32, "read_only", restrict=True)
FLOATS_OUT = Buffer(F32, restrict=True)


def saxpy():
    """y = a * x + y."""
    module = IrModule("saxpy")
    b = Builder.shader(module, "saxpy", workgroup_size=64)
    a, x, y, n = b.parameter("a", F32), b.parameter("x", FLOATS_IN), b.parameter("y", FLOATS_OUT), b.parameter("n", U32)
    i = b.global_id()
    with b.if_(i < n):
        y[i] = a * x[i] + y[i]
    return module


def reduction(size=64):
    """sums[g] is the sum of workgroup g's part of x."""
    module = IrModule("reduction")
    b = Builder.shader(module, "reduction", size)
    x, sums, n = b.parameter("x", FLOATS_IN), b.parameter("sums", FLOATS_OUT), b.parameter("n", U32)
    partial = b.workgroup_variable("partial", Array(F32, size))
    i, lane = b.global_id(), b.local_id()
    partial[lane] = 0
    with b.if_(i < n):
        partial[lane] = x[i]
    for step in reversed(range(size.bit_length() - 1)):  # A Python loop is unrolled.
        b.barrier()
        with b.if_(lane < 1 << step):
            partial[lane] += partial[lane + (1 << step)]
    with b.if_(lane == 0):
        sums[b.workgroup_id()] = partial[0]
    return module


def matmul(tile=8):
    """c = a @ b for row-major matrices of m x k and k x n, through tiles in workgroup memory."""
    module = IrModule("matmul")
    b = Builder.shader(module, "matmul", (tile, tile))
    left, right, out = b.parameter("a", FLOATS_IN), b.parameter("b", FLOATS_IN), b.parameter("c", FLOATS_OUT)
    m, n, k = (b.parameter(name, U32) for name in "mnk")
    left_tile, right_tile = (b.workgroup_variable(name, Array(Array(F32, tile), tile)) for name in ("ta", "tb"))
    row, column, y, x = b.global_id(1), b.global_id(0), b.local_id(1), b.local_id(0)
    total = b.variable(F32, 0, name="total")
    with b.for_range(0, k, tile) as start:
        left_tile[y, x] = right_tile[y, x] = 0
        with b.if_((row < m) & (start + x < k)):
            left_tile[y, x] = left[row * k + start + x]
        with b.if_((column < n) & (start + y < k)):
            right_tile[y, x] = right[(start + y) * n + column]
        b.barrier()
        with b.for_range(tile) as i:
            total.store(b.fma(left_tile[y, i], right_tile[i, x], total.load()))
        b.barrier()
    with b.if_((row < m) & (column < n)):
        out[row * n + column] = total.load()
    return module


def histogram(bins=16):
    """Counts the values by their remainder, however many workgroups are launched."""
    module = IrModule("histogram")
    b = Builder.shader(module, "histogram", 64)
    values, counts = b.parameter("values", Buffer(U32, "read_only")), b.parameter("counts", Buffer(U32))
    with b.for_range(b.global_id(), b.parameter("n", U32), b.workgroup_count() * 64) as i:
        b.atomic("add", counts, values[i] % bins, 1)
    return module


def activation():
    """x = tanh(x * scale + bias), with a struct parameter and a method of that struct."""
    module = IrModule("activation")
    affine = module.add_struct("Affine", {"scale": F32, "bias": F32})
    method = Builder.function(module, "apply", F32, owner=affine)
    this, value = method.parameter("this", affine), method.parameter("value", F32)
    method.return_(value * this["scale"] + this["bias"])

    b = Builder.shader(module, "activation", 64)
    x, transform, n = b.parameter("x", FLOATS_OUT), b.parameter("transform", affine), b.parameter("n", U32)
    i = b.global_id()
    with b.if_(i < n):
        x[i] = b.tanh(b.call(method, transform, x[i]))
    return module


EXAMPLES = (saxpy, reduction, matmul, histogram, activation)

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for target in ("gfx942", "spirv", "glsl", "hlsl", "metal"):
            for example in EXAMPLES:
                for name, contents in backend_for(target).translate(example()).items():
                    (folder / name).write_bytes(contents)
    except hsamd.Error as error:
        sys.exit(str(error))
