// y = a * x + y. examples/build makes saxpy.ll, saxpy.o and saxpy.co from this file.
kernel void saxpy(float a, global const float* restrict x, global float* restrict y, uint n) {
  uint i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  if (i < n) y[i] += a * x[i];
}
