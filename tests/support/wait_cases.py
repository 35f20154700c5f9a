"""Small functions for the rule on waits, with `/` between statements.

`<` marks a load that is not waited for, and `> counter registers` the instruction that reads them too early.
Where the name says `overwritten`, it writes them.
"""

import re

from tests.support import judges
from tests.support.prebuilt import prebuilt

LOAD = "global_load_dword v{}, v[8:9], off".format
LOAD11 = "global_load_b32 v{}, v[8:9], off".format
READ = "v_mov_b32 v7, v{}".format
STORE = "global_store_dword v[8:9], v6, off"
SCALAR = "s_load_dword s0, s[4:5], 0"
SAMPLE = "image_sample v1, v8, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D"
LDS = "ds_read_b32 v{}, v8".format
FLAT = "flat_load_dword v{}, v[8:9]".format
FOURTEEN = " / ".join([LDS(1)] * 14)

CASES = {
    "gfx803": {
        "flat_is_global": f"{FLAT(0)} / {FLAT(1)} < / s_waitcnt vmcnt(1) / {READ(0)} / {READ(1)} > vmcnt v1",
    },
    "gfx906": {
        "barrier": "ds_write_b32 v8, v0 < / s_waitcnt vmcnt(0) / s_barrier > lgkmcnt",
        "barrier_in_time": f"ds_write_b32 v8, v0 / {LDS(1)} / s_waitcnt lgkmcnt(1) / s_barrier",
        "loads_cross_a_barrier": f"{LOAD(0)} / {LDS(1)} / s_barrier",
    },
    "gfx942": {
        "barrier_without_a_fence": "ds_write_b32 v8, v0 / s_barrier",
        "in_order": f"{LOAD(0)} / {LOAD(1)} < / s_waitcnt vmcnt(1) / {READ(0)} / {READ(1)} > vmcnt v1",
        "other_counter": f"{LOAD(0)} < / s_waitcnt lgkmcnt(0) / {READ(0)} > vmcnt v0",
        "store_counts": f"{LOAD(0)} / {STORE} / s_waitcnt vmcnt(1) / {READ(0)}",
        "part_of_a_load": "global_load_dwordx4 a[0:3], v[8:9], off < / ds_write_b64 v8, a[2:3] > vmcnt a2 a3",
        "scalars": f"{SCALAR} < / s_load_dword s1, s[4:5], 4 / s_waitcnt lgkmcnt(1) / s_not_b32 s2, s0 > lgkmcnt s0",
        "scalar_may_overtake": f"{LDS(0)} < / {SCALAR} / s_waitcnt lgkmcnt(1) / {READ(0)} > lgkmcnt v0",
        "lds_beside_scalar": f"{LDS(0)} / {SCALAR} / {LDS(1)} / s_waitcnt lgkmcnt(1) / {READ(0)}",
        "greatest_count": f"{LDS(0)} < / {FOURTEEN} / s_waitcnt vmcnt(0) / {READ(0)} > lgkmcnt v0",
        "counter_is_full": f"{LDS(0)} / {FOURTEEN} / {LDS(1)} / {READ(0)}",
        "flat_needs_both": f"{FLAT(0)} < / s_waitcnt vmcnt(0) / {READ(0)} > lgkmcnt v0",
        "flat_may_overtake": f"{LOAD(0)} < / {FLAT(1)} / s_waitcnt vmcnt(1) / {READ(0)} > vmcnt v0",
        "atomic": f"global_atomic_add v0, v[8:9], v6, off sc0 < / {READ(0)} > vmcnt v0",
        "atomic_without_result": f"buffer_atomic_add v0, off, s[0:3], 0 / {READ(0)}",
        "clock": "s_memtime s[0:1] < / s_not_b32 s2, s1 > lgkmcnt s1",
        "halves_merge": "ds_read_u16_d16 v0, v8 / ds_read_u16_d16_hi v0, v9 / s_waitcnt lgkmcnt(0) / " + READ(0),
        "overwritten": f"{LOAD(7)} < / {READ(0)} > vmcnt v7",
        "overwritten_in_time": f"{LOAD(7)} / s_waitcnt vmcnt(0) / {READ(0)}",
        "overwritten_in_order": f"{LOAD(0)} / {LOAD(0)} / s_waitcnt vmcnt(0) / {READ(0)}",
        "overwritten_from_lds": f"{LOAD(0)} < / {LDS(0)} > vmcnt v0",
        "overwritten_scalar": f"{SCALAR} < / {SCALAR} > lgkmcnt s0",
        "no_cascade": f"{LOAD(0)} < / {LDS(1)} / {READ(0)} > vmcnt v0 / {READ(1)} / {READ(0)}",
        "both_arms": f"{LOAD(0)} < / {LOAD(1)} / s_cbranch_scc0 1f / {READ(0)} > vmcnt v0 / s_endpgm / 1: {READ(1)}",
        "wait_skipped": f"{LOAD(0)} < / s_cbranch_scc0 1f / s_waitcnt vmcnt(0) / 1: {READ(0)} > vmcnt v0",
        "load_skipped": f"{LOAD(0)} < / s_cbranch_scc0 1f / {LOAD(1)} / 1: s_waitcnt vmcnt(1) / {READ(0)} > vmcnt v0",
        "next_round": f"1: {READ(0)} > vmcnt v0 / {LOAD(0)} < / s_cbranch_scc0 1b",
        "pipelined": f"1: {LOAD(1)} / s_waitcnt vmcnt(1) / {READ(0)} / {LOAD(0)} / s_cbranch_scc0 1b",
        "unreachable": f"s_endpgm / {LOAD(0)} / {READ(0)}",
        "callee_waits": f"{LOAD(0)} / s_swappc_b64 s[30:31], s[0:1] / {READ(0)}",
        "callee_address": "s_load_dwordx2 s[0:1], s[4:5], 0 < / s_swappc_b64 s[30:31], s[0:1] > lgkmcnt s0 s1",
        "result": f"{LOAD(0)} < / s_setpc_b64 s[30:31] > vmcnt v0",
        "tail_call": f"{LOAD(0)} / s_setpc_b64 s[4:5]",
    },
    "gfx1030": {
        "store_does_not_count": f"{LOAD(0)} < / {STORE} / s_waitcnt vmcnt(1) / {READ(0)} > vmcnt v0",
        "flat_in_order": f"{FLAT(0)} / {FLAT(1)} / s_waitcnt vmcnt(1) lgkmcnt(1) / {READ(0)}",
        "single_counter": f"{LOAD(0)} / s_waitcnt_vmcnt null, 0 / {READ(0)}",
        "sampler_counts": f"{LOAD(0)} / {SAMPLE} / s_waitcnt vmcnt(1) / {READ(0)}",
        "gds": f"{LDS(0)} < / {LDS(1)} gds / s_waitcnt lgkmcnt(1) / {READ(0)} > lgkmcnt v0",
    },
    "gfx1100": {
        "half_overwritten": "ds_load_u16_d16_hi v1, v8 < / global_load_d16_b16 v1, v[8:9], off > lgkmcnt v1",
        "half": "ds_load_u16_d16_hi v1, v8 < / ds_store_b16 v8, v1 / v_cvt_f32_f16 v2, v1 > lgkmcnt v1",
        "message": "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL) < / s_not_b32 s1, s0 > lgkmcnt s0",
        "parameters": "lds_param_load v0, attr0.x / lds_param_load v1, attr0.y < / "
        "v_interp_p10_f32 v2, v0, v8, v0 wait_exp:1 / v_interp_p10_f32 v3, v1, v8, v1 wait_exp:1 > expcnt v1",
        "dual": f"{LOAD11(0)} < / v_dual_mov_b32 v2, v5 :: v_dual_mov_b32 v3, v0 > vmcnt v0",
    },
    "gfx1201": {
        "combined": f"{LOAD11(0)} / ds_load_b32 v1, v8 < / s_wait_loadcnt_dscnt 1 / {READ(0)} / {READ(1)} > dscnt v1",
        "with_stores": f"{LOAD11(0)} < / {LDS(1)} / s_wait_storecnt_dscnt 0 / {READ(1)} / {READ(0)} > loadcnt v0",
        "scalar": "s_load_b32 s0, s[4:5], 0 < / s_wait_dscnt 0 / s_not_b32 s1, s0 > kmcnt s0",
        "sampler": f"{SAMPLE} < / s_wait_loadcnt 0 / {READ(1)} > samplecnt v1",
        "ray": "image_bvh_intersect_ray v[0:3], [v9, v10, v[11:13], v[14:16], v[17:19]], s[4:7] < / "
        f"s_wait_samplecnt 0 / {READ(1)} > bvhcnt v1",
        "invalidation_counts": f"{LOAD11(0)} / global_inv / s_wait_loadcnt 1 / {READ(0)}",
        "idle": f"{LOAD11(0)} / s_wait_idle / {READ(0)}",
        "low_half": "ds_load_u8_d16 v1, v8 < / global_store_d16_hi_b8 v[8:9], v1, off / "
        "global_store_b8 v[8:9], v1, off > dscnt v1",
        "high_half": "global_load_d16_hi_b16 v1, v[8:9], off < / ds_store_b16 v8, v1 / v_cvt_f32_f16 v2, v1 / "
        f"{READ(1)} > loadcnt v1",
        "half_as_address": "ds_load_u16_d16_hi v1, v8 < / ds_store_b16 v1, v1 > dscnt v1",
    },
    "gfx1250": {
        "banks": f"s_set_vgpr_msb 0x40 / {LOAD11(0)} < / s_set_vgpr_msb 0x4000 / {READ(0)} / "
        f"s_set_vgpr_msb 1 / {READ(0)} > loadcnt v256",
        "prefetch": f"{LOAD11(0)} < / global_prefetch_b8 v[8:9], off / s_wait_loadcnt 1 / {READ(0)} > loadcnt v0",
    },
}


@prebuilt({f"waits-{gpu}.o": (gpu,) for gpu in CASES})
def assembled(gpu):
    lines = []
    for name, case in CASES[gpu].items():
        statements = [re.split(" [<>]", statement)[0] for statement in case.split(" / ")]
        lines += [f".type {name},@function", f"{name}:", *statements, f".size {name},.-{name}"]
    return judges.assemble("\n".join(lines) + "\n", gpu)
