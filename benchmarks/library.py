"""Input for the large jobs: a library of OpenCL kernels with real bodies, in as many copies as a job needs."""

import subprocess
from pathlib import Path

GPU = "gfx942"
KERNELS_PER_COPY = 4
_PRELUDE = """
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define BARRIER __builtin_amdgcn_s_barrier()
typedef struct { int rows, columns, depth; float alpha, beta; } Shape;
float activate_0(float x);
"""
_COPY = """
global float table_COPY[256];
__attribute__((noinline)) float activate_COPY(float x) { return x > 0 ? x : table_COPY[(int)-x & 255] * x; }

__attribute__((reqd_work_group_size(256, 1, 1)))
kernel void matmul_COPY(Shape shape, global const float* a, global const float* b, global float* restrict c) {
  local float left[16][16], right[16][16];
  int x = ITEM % 16, y = ITEM / 16, row = GROUP * 16 + y;
  float sum = 0;
  for (int k = 0; k < shape.depth; k += 16) {
    left[y][x] = a[row * shape.depth + k + x];
    right[y][x] = b[(k + y) * shape.columns + x];
    BARRIER;
    for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
    BARRIER;
  }
  c[row * shape.columns + x] = activate_COPY(shape.alpha * sum + shape.beta);
}
kernel void reduce_COPY(global const float4* in, global float4* out, local float4* partial, uint count) {
  float4 sum = 0;
  for (uint i = ITEM; i < count; i += 256) sum += in[i];
  partial[ITEM] = sum;
  for (int step = 128; step; step /= 2) {
    BARRIER;
    if (ITEM < step) partial[ITEM] += partial[ITEM + step];
  }
  if (!ITEM) out[GROUP] = partial[0];
}
kernel void stencil_COPY(global const float* in, global float* out, constant float* weights, int width) {
  int at = GROUP * width + ITEM;
  float sum = 0;
  for (int y = -1; y < 2; y++)
    for (int x = -1; x < 2; x++) sum += weights[3 * y + x + 4] * in[at + y * width + x];
  out[at] = activate_COPY(sum);
}
kernel void scale_COPY(global float* values, float factor, ulong count) {
  for (ulong i = GROUP * 256 + ITEM; i < count; i += 65536) values[i] = activate_0(factor * values[i]);
}
"""


def built(output: Path, copies: range, *options: str) -> Path:
    """What clang 22 makes of these copies of the kernels. Each calls a function of copy 0."""
    source = _PRELUDE + "".join(_COPY.replace("COPY", str(copy)) for copy in copies)
    target = ("-target", "amdgcn-amd-amdhsa", f"-mcpu={GPU}", "-nogpulib", "-cl-std=CL2.0", "-cl-kernel-arg-info")
    subprocess.run(
        ["clang-22", *target, "-O2", "-w", *options, "-x", "cl", "-", "-o", output], input=source.encode(), check=True
    )
    return output
