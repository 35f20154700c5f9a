# hsamd emit examples/clear.spec.yaml -o clear.co
target: gfx1100

kernels:
  # Stores `value` to out[i] for each work-item i of one workgroup.
  - name: clear
    parameters:
      - global uint* out
      - uint value
    max_flat_workgroup_size: 256
    resources:
      vgprs: 2
      sgprs: 8
    code:
      words:
        - F4080100 F8000000  # s_load_b128 s[4:7], s[0:1], 0
        - 16000084           # v_mul_u32_u24 v0, 4, v0
        - BF89FC07           # s_waitcnt lgkmcnt(0)
        - 7E020206           # v_mov_b32 v1, s6
        - DC6A0000 00040100  # global_store_b32 v0, v1, s[4:5]
        - BFB00000           # s_endpgm
