"""The rules on machine code, each tripped by a few instructions in a kernel that is otherwise right."""

import json
import re
import struct

import pytest

import hsamd
from hsamd.checks import rules_on_code
from hsamd.schemas.findings import Rule
from tests.support import judges
from tests.support.fixtures import cli, compiled, saved

KERNEL = """
.amdgcn_target "amdgcn-amd-amdhsa--{gpu}"
.text
.globl k
.p2align 8
.type k,@function
k:
{code}
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 24
  .amdhsa_next_free_vgpr {allocated}
  .amdhsa_next_free_sgpr 10
  {settings}
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--{gpu}
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .kernarg_segment_size: 24, .kernarg_segment_align: 16, .wavefront_size: {wave},
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .max_flat_workgroup_size: 64,
     .vgpr_count: {vgprs}, .sgpr_count: {sgprs}, .args: [{{.offset: 0, .size: 8, .value_kind: by_value}},
     {{.offset: 16, .size: 8, .value_kind: by_value}}]}}
...
.end_amdgpu_metadata
"""
STORE = "global_store_dword v0, v1, s[2:3]"
CALL = (
    "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, f@rel32@lo+4; s_addc_u32 s5, s5, f@rel32@hi+12; s_swappc_b64 s[6:7], s[4:5]"
)
CALLEE = ".type f,@function; f: {}; s_setpc_b64 s[6:7]"
ACCUM = ".amdhsa_accum_offset 8"


def kernel(code, gpu="gfx906", allocated=8, vgprs=None, sgprs=16, settings="", linked=True):
    wave = 32 if len(gpu) == 7 else 64
    fields = {"gpu": gpu, "allocated": allocated, "sgprs": sgprs, "settings": settings, "wave": wave}
    source = KERNEL.format(code=code.replace("; ", "\n"), vgprs=allocated if vgprs is None else vgprs, **fields)
    code_object = judges.assemble(source, gpu)
    return judges.lld(code_object) if linked else code_object


def case(rules, code, **settings):
    return pytest.param(rules, code, settings, id=f"{rules or 'clean'}: {code[:60]}")


CASES = [
    case("", "v_mov_b32 v7, 0; s_endpgm"),
    case("code-vgprs", "v_mov_b32 v13, 0; s_endpgm"),
    case("code-vgprs", "v_mov_b32 v0, v8; s_endpgm", gpu="gfx1201"),
    case("code-vgprs", "global_load_dwordx4 v[5:8], v0, s[2:3]; s_endpgm"),
    case("code-vgprs", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v9, v2; s_endpgm", gpu="gfx1100"),
    case("code-vgprs", "s_set_vgpr_msb 0x40; v_mov_b32 v0, 0; s_endpgm", gpu="gfx1250", allocated=256),
    case("", "s_set_vgpr_msb 0x40; v_mov_b32 v0, 0; s_endpgm", gpu="gfx1250", allocated=272),
    case("", "v_mov_b32 v255, 0; s_endpgm", allocated=256),
    case("", "s_endpgm; v_mov_b32 v13, 0; .long 0xffffffff"),
    case("code-vgprs", "s_setpc_b64 s[2:3]; v_mov_b32 v13, 0; s_endpgm"),
    case("code-vgprs", f"{CALL}; s_endpgm; " + CALLEE.format("v_mov_b32 v13, 0")),
    case("code-vgprs", f"{CALL}; s_endpgm; " + CALLEE.format("v_mov_b32 v13, 0"), linked=False),
    case("code-vgprs", "s_call_b64 s[6:7], f; s_endpgm; " + CALLEE.format("v_mov_b32 v13, 0")),
    case("", "s_endpgm; " + CALLEE.format("v_mov_b32 v13, 0")),
    case("", "v_mov_b32 v15, 0; s_endpgm", gpu="gfx942", allocated=16, settings=ACCUM),
    case("", "v_accvgpr_write_b32 a7, v7; s_endpgm", gpu="gfx942", allocated=16, settings=ACCUM),
    case("code-vgprs", "v_accvgpr_write_b32 a0, v8; s_endpgm", gpu="gfx942", allocated=16, settings=ACCUM),
    case("code-agprs", "v_accvgpr_write_b32 a8, v0; s_endpgm", gpu="gfx942", allocated=16, settings=ACCUM),
    case("code-agprs", "v_accvgpr_write_b32 a8, v0; s_endpgm", gpu="gfx908"),
    case("code-sgprs", "s_mov_b32 s16, 0; s_endpgm"),
    case("", "s_mov_b32 s100, 0; s_endpgm", gpu="gfx1030", sgprs=101),
    case("understated-count", "s_mov_b32 s100, 0; s_endpgm", gpu="gfx1030"),
    case("understated-count", "v_mov_b32 v7, 0; s_endpgm", vgprs=7),
    case(
        "understated-count",
        "v_accvgpr_write_b32 a3, v4; s_endpgm",
        gpu="gfx942",
        allocated=16,
        vgprs=11,
        settings=ACCUM,
    ),
    case("", "s_load_dwordx2 s[2:3], s[0:1], 16; s_endpgm"),
    case("", "s_load_dwordx4 s[4:7], s[0:1], 16; s_endpgm"),
    case("unlisted-load", "s_load_dwordx8 s[4:11], s[0:1], 16; s_endpgm"),
    case("unlisted-load", "s_load_dword s2, s[0:1], 8; s_endpgm"),
    case("kernarg-overrun", "s_load_dword s2, s[0:1], 24; s_endpgm"),
    case("kernarg-overrun", "s_and_b32 s1, s1, 0xffff; s_load_dword s2, s[0:1], 24; s_endpgm"),
    case("kernarg-overrun", "s_load_dword s2, s[0:1], -4; s_endpgm"),
    case("kernarg-overrun", "s_load_u16 s2, s[0:1], 24; s_endpgm", gpu="gfx1200"),
    case("kernarg-overrun", "s_mov_b64 s[4:5], s[0:1]; s_mov_b32 s0, 0; s_load_dword s2, s[4:5], 24; s_endpgm"),
    case("kernarg-overrun", "s_add_u32 s4, s0, 16; s_addc_u32 s5, s1, 0; s_load_dword s2, s[4:5], 8; s_endpgm"),
    case("kernarg-overrun", "s_cbranch_scc0 a; s_nop 0; a: s_load_dword s2, s[0:1], 24; s_endpgm"),
    case(
        "kernarg-overrun",
        "s_load_dword s2, s[4:5], 24; s_endpgm",
        settings=".amdhsa_user_sgpr_private_segment_buffer 1",
    ),
    case("", "s_load_dwordx2 s[0:1], s[0:1], 0; s_load_dword s2, s[0:1], 24; s_endpgm"),
    case("", "s_cbranch_scc0 a; s_mov_b64 s[0:1], s[2:3]; a: s_load_dword s2, s[0:1], 24; s_endpgm"),
    case("", "a: s_load_dword s2, s[0:1], 0; s_add_u32 s0, s0, 4; s_addc_u32 s1, s1, 0; s_cbranch_scc0 a; s_endpgm"),
    case("invalid-instruction", ".long 0xffffffff; s_endpgm"),
    case("invalid-instruction", "s_cbranch_scc0 a; s_endpgm; a: .long 0xffffffff"),
    case("invalid-instruction", f"{CALL}; s_endpgm; " + CALLEE.format(".long 0xffffffff")),
    case("invalid-instruction", ".long 0xd3c20000, 0x04020300; s_endpgm"),  # a matrix instruction of gfx908
    case("", "s_branch a; .long 0xffffffff; a: s_endpgm"),
    case("branch-target", "s_branch 1000; s_endpgm"),
    case("branch-target", "s_cbranch_scc0 -2; s_endpgm"),
    case("branch-target", "s_branch 1; v_mov_b32 v0, 0x12345; s_endpgm"),
    case("branch-target", "s_cbranch_scc0 f; s_endpgm; " + CALLEE.format("s_nop 0")),
    case("", f"s_cbranch_scc0 a; {STORE}; s_endpgm; a: .size k, a - k"),
    case("no-end", STORE),
    case("no-end", f"a: {STORE}; s_branch a; s_endpgm"),
    case("", f"{STORE}; s_trap 2"),
    case("", f"{STORE}; {CALL}; " + CALLEE.format("s_nop 0")),
    case("", "s_mov_b32 s2, 0"),
]


@pytest.mark.parametrize(("rules", "code", "settings"), CASES)
def test_rule(rules, code, settings):
    code_object = kernel(code, **settings)
    findings = hsamd.check(code_object)
    assert [finding.rule for finding in findings] == rules.split()
    assert hsamd.check(code_object, code=False) == []
    for finding in findings:
        assert finding.kernel == "k"
        assert f"' at {finding.address:#x}" in finding.message


def test_every_rule_is_tripped():
    declared = {rule.name for rule in vars(rules_on_code).values() if isinstance(rule, Rule)}
    assert {rule for one in CASES for rule in one.values[0].split()} | {"missing-wait"} == declared


def test_a_finding_has_the_address_and_text_that_llvm_shows(tmp_path):
    path = tmp_path / "k.co"
    path.write_bytes(kernel("s_nop 0; v_mov_b32 v13, 0; s_endpgm"))
    text, address = re.search(r"\t(v_mov.*?) *// (\w+):", judges.run("llvm-objdump-22", "-d", path).decode()).groups()
    (row,) = json.loads(cli("check", path, "--format", "json", status=1).out)
    assert row["address"] == int(address, 16)
    assert row["message"].startswith(f"'{text}' at {row['address']:#x} needs 14 VGPRs")
    assert not cli("check", path, "--no-code", "--strict").out.strip()


def test_a_finding_has_its_source_line():
    (finding,) = hsamd.check(kernel('.file 1 "add.cl"; .loc 1 41; v_mov_b32 v13, 0; s_endpgm' + DEBUG_INFO))
    assert "add.cl:41)" in finding.message


DEBUG_INFO = (
    "; .section .debug_abbrev; .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0, 0"
    "; .section .debug_info; .long 24; .short 4; .long .debug_abbrev; .byte 8, 1; .long 0; .quad k; .long 8"
)


def test_an_unknown_instruction_from_a_newer_compiler_is_a_warning():
    for version, severity in (("22.1.8", "error"), ("23.0.0git", "warning")):
        (finding,) = hsamd.check(kernel(f'.long 0xffffffff; s_endpgm; .ident "AMD clang version {version}"'))
        assert (finding.rule, finding.severity) == ("invalid-instruction", severity)


def test_the_code_of_a_kernel_without_metadata_is_checked():
    source = KERNEL.split(".amdgpu_metadata")[0].format(gpu="gfx906", code="v_mov_b32 v13, 0", allocated=8, settings="")
    assert [one.rule for one in hsamd.check(judges.assemble(source, "gfx906"))] == ["unlisted-descriptor", "code-vgprs"]


def test_the_same_code_is_judged_anew_for_another_descriptor():
    assert not hsamd.check(kernel("v_mov_b32 v11, 1; s_endpgm", allocated=12))
    assert hsamd.check(kernel("v_mov_b32 v11, 1; s_endpgm", allocated=8))


def test_many_alike_are_counted():
    findings = hsamd.check(kernel("s_load_dword s2, s[0:1], 24; " * 12 + "s_endpgm"))
    assert len(findings) == 5
    assert findings[-1].message.endswith("(and 7 more)")


def test_code_for_a_gpu_without_tables_is_noted_once_and_keeps_the_status():
    path = saved("old.co", compiled(gpu="gfx700"))
    assert cli("check", path, path, "--strict").err.count("the machine code for gfx700 was not read") == 1
    assert not cli("check", path, "--no-code").err


def test_a_missing_wait_is_found_on_request():
    load, use = "s_load_dwordx2 s[2:3], s[0:1], 0", f"{STORE}; s_endpgm"
    path = saved("k.co", kernel(f"{load}; {use}"))
    assert not hsamd.check(path)
    assert not hsamd.check(kernel(f"{load}; s_waitcnt lgkmcnt(0); {use}"), waits=True)
    (row,) = json.loads(cli("check", path, "--waits", "--format", "json").out)
    assert (row["severity"], row["rule"]) == ("warning", "missing-wait")
    assert re.match(r"'global_store_dword .* reads s2, which 's_load_dwordx2 .* wait for lgkmcnt first", row["message"])
    assert "left out" in cli("check", path, "--waits", "--no-code", status=2).err
    (finding,) = hsamd.check(kernel(f"{load}; s_mov_b32 s3, 0; s_endpgm"), waits=True)
    assert re.match(r"'s_mov_b32 .* overwrites s3, which 's_load_dwordx2 ", finding.message)


def test_a_barrier_needs_the_stores_to_lds_done():
    source = "kernel void k(local int *l, int n) { l[n] = n; __builtin_amdgcn_s_barrier(); l[1] = l[0]; }"
    sound = judges.opencl(source, "gfx906")
    assert not hsamd.check(sound, waits=True)
    wait, barrier, nop = (struct.pack("<I", word) for word in (0xBF8CC07F, 0xBF8A0000, 0xBF800000))
    (finding,) = hsamd.check(sound.replace(wait + barrier, nop + barrier), waits=True)
    assert re.match(
        r"'s_barrier' .* but 'ds_write_b32 .* may not have reached LDS yet; wait for lgkmcnt", finding.message
    )
