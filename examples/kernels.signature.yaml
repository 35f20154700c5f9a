# hsamd generate examples/kernels.signature.yaml --target gfx942
types:
  Tile: [uint rows, uint columns, float4 fill]

kernels:
  - name: saxpy
    parameters:
      - float a
      - global const float* restrict x
      - global float* restrict y
      - uint n
    reqd_workgroup_size: 256

  - name: transpose
    parameters:
      - Tile tile
      - global const half* source
      - global half* result
      - local half* staging
    reqd_workgroup_size: [16, 16]
    hidden: [block_count, dynamic_lds_size]
