// Stores `value` to out[i] for each work-item i of one workgroup.
.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
.amdhsa_code_object_version 5

.text
.globl clear
.type clear,@function
.p2align 8
clear:
  s_load_b128 s[4:7], s[0:1], 0   // out in s[4:5], value in s6
  v_mul_u32_u24 v0, 4, v0
  s_waitcnt lgkmcnt(0)
  v_mov_b32 v1, s6
  global_store_b32 v0, v1, s[4:5]
  s_endpgm
.size clear, .-clear

.rodata
.p2align 6
.amdhsa_kernel clear
  .amdhsa_kernarg_size 16
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_wavefront_size32 1
  .amdhsa_next_free_vgpr 2
  .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.target: amdgcn-amd-amdhsa--gfx1100
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: clear
    .symbol: clear.kd
    .args:
      - {.name: out, .size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global}
      - {.name: value, .size: 4, .offset: 8, .value_kind: by_value}
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .max_flat_workgroup_size: 256  ; one workgroup does it all
    .wavefront_size: 32
    .vgpr_count: 2
    .sgpr_count: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
...
.end_amdgpu_metadata
