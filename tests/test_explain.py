"""`explain`, judged by LLVM's own view of random kernels, by shipped kernels' metadata, and on code written by hand."""

import json
import re
import zlib
from bisect import bisect_right
from pathlib import Path

import pytest

import hsamd
from tests.support import explain_cases, judges
from tests.support.explain_cases import by_hand
from tests.support.fixtures import (
    EXAMPLES,
    RANDOM_SAMPLES,
    cli,
    compiled,
    on_a_terminal,
    random_code,
    real_file,
    saved,
)
from tests.support.triton_cache import cached

TRUE16 = ("-Xclang", "-target-feature", "-Xclang", "+real-true16")
TARGETS = [
    *((gpu,) for gpu in ("gfx803", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1201", "gfx1250")),
    ("gfx1100", *TRUE16),
    ("gfx1151", "-mwavefrontsize64"),
]


def only(code_object, **filters):
    (explanation,) = hsamd.explain(code_object, **filters)
    return explanation


def live_at(explanation, address):
    return explanation.live[bisect_right([one.address for one in explanation.live], address) - 1]


def assert_agrees_with_the_metadata(explanation):
    row, spilt_to = explanation.kernel, {site.storage for site in explanation.scratch if site.is_spill}
    assert explanation.peak.total <= row.vgprs, row
    assert bool(spilt_to - {"lanes"}) == bool(row.vgpr_spills), row
    assert ("lanes" in spilt_to) == bool(row.sgpr_spills), row
    assert row.scratch or not any(site.storage == "scratch" for site in explanation.scratch), row


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target[0])
def test_random_kernels_against_the_compiler(target):
    code_object, verdicts = explain_cases.judged(explain_cases.source(target[0], 12), *target)
    found, errors, unread, unused = list(hsamd.explain(code_object)), [], 0, 0
    for explanation in found:
        row, verdict = explanation.kernel, verdicts[explanation.kernel.name]
        assert_agrees_with_the_metadata(explanation)
        assert not row.vgpr_spills or row.vgprs - explanation.peak.total <= 6
        assert sorted(loop.depth for loop in explanation.loops) == verdict.loop_depths
        in_scratch = [site for site in explanation.scratch if site.storage == "scratch"]
        assert sum(len(site.stores + site.loads) for site in in_scratch) == verdict.scratch_instructions
        claimed = {argument.position for argument in explanation.unread_arguments or ()}
        assert claimed <= verdict.unused
        unread, unused = unread + len(claimed), unused + len(verdict.unused)
        errors += [sum(live_at(explanation, address)[2:]) - count for address, count in verdict.live.items()]
    assert unread >= 0.8 * unused > 0
    # Ours has the result of a block's first instruction too, which is up to four registers.
    assert sum(0 <= error <= 4 for error in errors) >= 0.75 * len(errors) > 20
    assert any(one.scratch and not any(site.is_spill for site in one.scratch) for one in found)
    assert any(one.kernel.vgpr_spills for one in found) or target[0] in ("gfx908", "gfx90a")


@pytest.mark.parametrize(("gpu", "wave", "kernels"), RANDOM_SAMPLES)
def test_kernels_with_calls_agprs_and_spills(gpu, wave, kernels):
    found = list(hsamd.explain(random_code(gpu, wave, kernels)))
    for explanation in found:
        assert_agrees_with_the_metadata(explanation)
    # The AGPRs that take spills need not be tight.
    tight = next(one for one in found if one.kernel.vgpr_spills)
    assert tight.kernel.vgprs - tight.kernel.agprs - max(one.vgprs for one in tight.live) in range(7)


@pytest.mark.parametrize(("name", "one_in"), [("rocrand", 40), ("bitsandbytes-windows", 500)])
def test_shipped_kernels(name, one_in):
    """A sample, with more of those that spill."""
    sampled = 0
    for code_object in hsamd.scan(real_file(name)):
        rows = list(hsamd.kernels(code_object))
        lots = {row.name: zlib.crc32(f"{row.source[-20:]}{row.name}".encode()) % one_in for row in rows}
        names = [row.name for row in rows if lots[row.name] < (5 if row.vgpr_spills or row.sgpr_spills else 1)]
        for explanation in hsamd.explain(code_object, kernel=names) if names else ():
            assert_agrees_with_the_metadata(explanation)
            sampled += 1
    assert sampled > 10


STORE = "global_store_dword v0, v{}, s[0:1]"
STORE_11 = "global_store_b32 v0, v{}, s[0:1]"
LIVE_AT_THE_NOP = {
    "a value that is overwritten": (1, f"v_mov_b32 v1, 0; s_nop 0; v_mov_b32 v1, 1; {STORE.format(1)}"),
    "a write under a mask": (
        2,
        "v_mov_b32 v1, 0; s_nop 0; s_and_saveexec_b64 s[2:3], vcc; v_mov_b32 v1, 1; s_or_b64 exec, exec, s[2:3];"
        + STORE.format(1),
    ),
    "a temporary under a mask": (
        1,
        f"v_mov_b32 v1, 0; s_nop 0; s_and_saveexec_b64 s[2:3], vcc; v_mov_b32 v1, 1; {STORE.format(1)};"
        "s_or_b64 exec, exec, s[2:3]",
    ),
    "the other side of an if": (
        2,
        "s_and_saveexec_b64 s[2:3], vcc; s_xor_b64 s[2:3], exec, s[2:3]; v_mov_b32 v1, 0; s_nop 0;"
        f"s_andn2_saveexec_b64 s[2:3], s[2:3]; v_mov_b32 v1, 1; s_or_b64 exec, exec, s[2:3]; {STORE.format(1)}",
    ),
    "round a loop": (2, f"v_mov_b32 v1, 0; again:; {STORE.format(1)}; s_nop 0; s_cbranch_scc1 again"),
    "lanes before the first is written": (1, f"s_nop 0; v_writelane_b32 v9, s0, 0; {STORE.format(9)}"),
    "lanes between writes": (2, f"v_writelane_b32 v9, s0, 0; s_nop 0; v_writelane_b32 v9, s0, 1; {STORE.format(9)}"),
    "the old value of DPP": (2, f"v_mov_b32 v1, 0; s_nop 0; v_mov_b32_dpp v1, v0 row_shr:1; {STORE.format(1)}"),
    "a stale register under DPP": (
        1,
        f"v_mov_b32 v1, 0; {STORE.format(1)}; s_nop 0; v_mov_b32_dpp v1, v0 row_shr:1 bound_ctrl:1; {STORE.format(1)}",
    ),
    "half of a load": (2, f"v_mov_b32 v1, 0; s_nop 0; global_load_short_d16_hi v1, v0, s[0:1]; {STORE.format(1)}"),
    "AGPRs": (
        3,
        "v_accvgpr_write_b32 a0, 0; v_accvgpr_write_b32 a1, 0; s_nop 0; global_store_dwordx2 v0, a[0:1], s[0:1]",
    ),
    "an indexed read": (
        4,
        "v_mov_b32 v4, 0; v_mov_b32 v5, 0; v_mov_b32 v6, 0; s_nop 0; s_set_gpr_idx_on s2, gpr_idx(SRC0);"
        f"v_mov_b32 v1, v4; s_set_gpr_idx_off; {STORE.format(1)}",
    ),
    "across a subroutine": (
        2,
        f"v_mov_b32 v9, 0; s_call_b64 s[4:5], sub; {STORE.format(9)}; s_endpgm; sub:; s_nop 0; s_setpc_b64 s[4:5]",
    ),
    "gfx1100: the other half": (2, f"v_mov_b16 v1.l, 0; s_nop 0; v_mov_b16 v1.h, 1; {STORE_11.format(1)}"),
    "gfx1100: a half that is read later": (
        2,
        "v_mov_b32 v1, 0; v_cvt_f32_f16 v0, v1.l; s_nop 0; v_mov_b16 v1.l, 1; v_add_f16 v2.l, v1.l, v1.h;"
        + STORE_11.format(2),
    ),
    "gfx1100: a stale half": (
        1,
        f"v_mov_b32 v1, 0; {STORE_11.format(1)}; s_nop 0; v_mov_b16 v1.l, 1; global_store_b16 v0, v1, s[0:1]",
    ),
    "gfx1100: a dual instruction that swaps": (
        3,
        "v_dual_mov_b32 v1, 0 :: v_dual_mov_b32 v2, 0; s_nop 0; v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1;"
        "global_store_b64 v0, v[1:2], s[0:1]",
    ),
}
"""v0, the work-item's number, is live in all."""


@pytest.mark.parametrize("case", LIVE_AT_THE_NOP)
def test_what_is_live(case):
    expected, code = LIVE_AT_THE_NOP[case]
    code_object = by_hand(f"{code}; s_endpgm", "gfx1100" if case.startswith("gfx1100") else "gfx942")
    (nop,) = [one.address for one in hsamd.load(code_object).kernels[0].instructions if one.mnemonic == "s_nop"]
    assert live_at(only(code_object), nop).total == expected


USE = "v_mov_b32 v1, s{}"
PRELOAD = ".amdhsa_user_sgpr_kernarg_preload_length 4; .amdhsa_user_sgpr_kernarg_preload_offset 2"
PACKET = ".amdhsa_user_sgpr_dispatch_ptr 1"
UNREAD = {
    "a merged load": ("a1 a3", f"s_load_dwordx8 s[8:15], s[0:1], 0; {USE.format(8)}; {USE.format(13)}"),
    "a moved pointer": (
        "a0 a1 a2",
        f"s_add_u32 s4, s0, 16; s_addc_u32 s5, s1, 0; s_load_dword s8, s[4:5], 8; {USE.format(8)}",
    ),
    "a load on one path": ("a0 a2 a3", f"s_cbranch_scc1 on; s_load_dword s8, s[0:1], 8; on:; {USE.format(8)}"),
    "a pointer on one path": (
        "a0 a2 a3",
        f"s_cbranch_scc1 on; s_mov_b64 s[0:1], 0; on:; s_load_dword s8, s[0:1], 8; {USE.format(8)}",
    ),
    "a vector load": ("a0 a1 a3", "v_mov_b32 v1, 0; global_load_ushort v1, v1, s[0:1] offset:18"),
    "preloaded": ("a0 a1 a3", f"s_endpgm; .p2align 8; {USE.format(4)}", PRELOAD),
    "the packet's sizes": ("a0 a1 a2 a3", f"s_load_dword s8, s[0:1], 4; {USE.format(8)}", PACKET),
    "the packet's address": (None, f"s_load_dwordx2 s[8:9], s[0:1], 40; {USE.format(8)}", PACKET),
    "indexed by an SGPR": (None, "s_load_dword s8, s[0:1], s6"),
    "indexed by a VGPR": (None, "global_load_dword v1, v0, s[0:1]"),
    "indexed on one path": (None, "s_cbranch_scc1 on; v_mov_b32 v0, 0; on:; global_load_dword v1, v0, s[0:1]"),
    "a sum": (None, "s_add_u32 s0, s0, s6; s_addc_u32 s1, s1, 0; s_load_dword s8, s[0:1], 0"),
    "stepped in a loop": (None, "on:; s_load_dword s8, s[0:1], 0; s_add_u32 s0, s0, 8; s_cbranch_scc1 on"),
    "copied to a VGPR": (None, USE.format(0)),
    "made into a buffer": (None, "s_buffer_load_dword s8, s[0:3], 0"),
    "a call": (None, "s_swappc_b64 s[30:31], s[6:7]"),
    "a jump": (None, "s_setpc_b64 s[6:7]"),
    "an unknown instruction": (None, ".long 0xffffffff"),
}


@pytest.mark.parametrize("case", UNREAD)
def test_unread_arguments(case):
    expected, code, *directives = UNREAD[case]
    found = only(by_hand(f"{code}; s_endpgm", "gfx942", *directives))
    assert (found.unread_arguments and " ".join(one.name for one in found.unread_arguments)) == expected
    assert bool(found.why_arguments_unknown) == (expected is None)
    assert bool(found.caveats) == (case in ("a call", "a jump", "an unknown instruction"))


def test_the_mix_of_nested_loops():
    inner = (
        "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v0, a[0:3]; ds_read2_b64 v[4:7], v0; s_waitcnt 0; s_cbranch_scc1 inner"
    )
    outer = (
        "global_load_dwordx4 v[4:7], v0, s[2:3]; global_load_ubyte v1, v0, s[2:3]; s_load_dwordx8 s[8:15], s[2:3], 0"
    )
    code = f"outer:; {outer}; inner:; {inner}; v_mov_b32 v1, 0; s_mov_b32 s4, 0; s_cbranch_scc0 outer; s_endpgm"
    first, second = only(by_hand(code)).loops
    assert first[:3] + first[6:13] == (1, None, 1, 10, 1, 1, 1, 1, 3, 3)
    assert first.loads == (("global", 16, 1), ("global", 1, 1), ("scalar", 32, 1), ("lds", 8, 2))
    assert second[:3] + second[6:] == (2, 1, 2, 4, 1, 0, 0, 1, 0, 2, (("lds", 8, 2),))


def test_a_branch_backwards_need_not_be_a_loop():
    assert only(by_hand("s_branch later; back:; s_endpgm; later:; s_branch back")).loops == ()


SOURCE = """__attribute__((noinline)) float pick(int n) {
  volatile float own[8];
  for (int i = 0; i < n; i++)
    own[i & 7] = i;
  return 1;
}
kernel void k(volatile global float16* p, int n, int idle) {
  volatile int own[16];
  own[n & 15] = 1;
  for (int i = 0; i < n; i++)
    p[i] = own[i & 15];
  p[0] = pick(n);
}
"""


@pytest.mark.parametrize("gpu", ["gfx906", "gfx1100"])
def test_private_arrays_have_their_lines_and_are_not_called_spills(gpu):
    Path("k.cl").write_text(SOURCE)
    options = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "-O2", "-fno-unroll-loops", "-g", "-c"]
    path = saved("k.co", judges.lld(judges.run("clang-22", *options, "k.cl", "-o", "-")))
    found = only(path)
    sites = [(s.place.function, s.place.frames[0].line, len(s.stores), len(s.loads), s.loop) for s in found.scratch]
    assert sites == [("k", 9, 1, 0, None), ("k", 11, 0, 1, 1), ("pick", 4, 1, 0, 2)]
    assert [loop.place.frames[0].line for loop in found.loops] == [10, 3]
    text = cli("explain", path).out
    assert "k.cl:4 in pick" in text and "Spills" not in text and "the metadata counts no spills" in text


def test_every_limit_is_named():
    path = cached("cache", 32768, (64, 64, 32), vgprs=200)
    found = only(path)
    assert [limit[:4] for limit in found.limits if limit.is_limiting] == [
        ("vgprs", 200, 2, True),
        ("lds", 32768, 2, True),
    ]
    assert found.next_wave == next(hsamd.next_wave(path))[1]
    assert re.search("tile=64x64x32.*limited by VGPRs and LDS", cli("explain", path).out, re.DOTALL)
    assert "cannot launch" in cli("explain", cached("large", 1 << 17)).out
    Path("cache/matmul.json").unlink()
    assert "at most 2 of 8 waves" in cli("explain", path).out


def test_json_has_what_python_has():
    code_object = saved("k.co", random_code("gfx1100", 32, 6))
    (plain,), found = (
        json.loads(cli("explain", code_object, "--kernel", "k1", "--format", "json").out),
        only(code_object, kernel="k1"),
    )
    assert list(plain) == list(found._fields)
    assert plain["peak"] == found.peak._asdict()
    assert plain["scratch"][0]["stores"] == list(found.scratch[0].stores)


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_it_fits_one_screen(columns):
    shown = on_a_terminal("explain", saved("k.co", random_code("gfx1100", 32, 6)), "--kernel", "k1", columns=columns)
    lines = re.sub(r"\x1b\[\d+m", "", shown).splitlines()
    assert max(map(len, lines)) <= columns and len(lines) <= 50
    assert any(line.startswith("Spills") for line in lines)


def test_empty_kernels_and_old_code_objects():
    for version in (2, 5):
        text = cli("explain", saved("k.co", compiled(14 if version == 2 else 22, version))).out
        assert text.count("Occupancy") == 3 and "never reads inf" in text


def test_names_stay_text():
    changed = hsamd.set_fields(EXAMPLES / "saxpy.co", {".name": "a\x1b[2Jb"}, check=False)
    assert "\x1b" not in cli("explain", saved("k.co", changed)).out


@pytest.mark.filterwarnings("ignore:kernel .first.")
def test_what_cannot_be_explained_is_an_error():
    assert "no kernel matches" in cli("explain", EXAMPLES / "saxpy.co", "--kernel", "absent", status=2).err
    lost = hsamd.set_fields(compiled(), {".symbol": "absent.kd"}, kernel="first", check=False)
    result = cli("explain", saved("k.co", lost), status=2)
    assert "kernel 'first' has no descriptor" in result.err and result.out.count("Occupancy") == 2


def test_registers_that_the_compiler_pads_are_no_cause():
    source = "kernel __attribute__((reqd_work_group_size(1024, 1, 1))) void k(global int* p) { *p = 1; }"
    text = " ".join(cli("explain", saved("k.co", judges.lld(judges.opencl(source, "gfx908")))).out.split())
    assert "8 of 10 waves per SIMD, limited by workgroup size; the descriptor pads the VGPRs" in text
    assert text.count("◀") == 1


def test_a_dynamic_stack_is_named():
    source = "kernel void k(global int* p, int n) { volatile int* own = __builtin_alloca(n); *own = 1; *p = own[n]; }"
    text = cli("explain", saved("k.co", judges.lld(judges.opencl(source, "gfx942")))).out
    assert "a dynamic stack of unknown size" in " ".join(text.split())
