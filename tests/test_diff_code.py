"""What `diff` says of descriptors and machine code."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

import hsamd
from hsamd.analysis.code_diff import Line, _matches, differences
from tests.support import judges
from tests.support.fixtures import assembly, built_from, cli, saved

CALLER = """
{padding}
constant int table[] = {{3, 1, 4, 1, 5, 9, 2, 6}};
__attribute__((noinline)) {linkage} int helper(int x) {{ return x {operator} 77; }}
kernel void k(global int* out) {{ out[0] = helper(table[out[1]]); }}
"""
PADDING = """
constant int before[999] = {1};
kernel void first(global int* out) { for (int i = 0; i < 999; i++) out[i] = before[out[i]]; }
"""


def calling(gpu, padding="", operator="+", linkage="", linked=True):
    built = judges.opencl(CALLER.format(padding=padding, operator=operator, linkage=linkage), gpu)
    return judges.lld(built) if linked else built


def changed_lines(old, new):
    (change,) = [one for one in hsamd.diff(old, new, kernel="[kc]*", code=True).changes if one.change == "code"]
    return [line[0] + line[11:] for line in change.instructions.splitlines() if line[0] in "+-"]


def test_one_instruction_and_the_denormal_mode_are_named():
    source = assembly().replace(".end_amdhsa_kernel", ".amdhsa_float_denorm_mode_32 3\n.end_amdhsa_kernel")
    old, new = (
        saved("old.co", built_from(assembly())),
        saved("new.co", built_from(source.replace("s_endpgm", "s_nop 3\ns_endpgm"))),
    )
    found = json.loads(cli("diff", old, new, "--format", "json", "--fail-on", "all").out)
    assert [row["change"] for row in found] == [".amdhsa_float_denorm_mode_32", "code"]
    assert (found[0]["old"], found[0]["new"]) == (0, 3) and "instructions" not in found[0]
    assert changed_lines(old, new) == ["+s_nop 3"]
    assert "s_nop 3" in cli("diff", "-", new, "--code", input=built_from(assembly())).out
    assert "```diff\n" in cli("diff", old, new, "--code", "--format", "markdown").out
    assert "cannot be shown" in cli("diff", saved("k.lock", hsamd.snapshot(old)), new, "--code").err


@pytest.mark.parametrize("gpu", ["gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_a_shift_of_address_is_no_change_but_one_in_a_callee_is(gpu):
    old, shifted = calling(gpu), calling(gpu, PADDING)
    assert hsamd.load(old).kernels[0].code != hsamd.load(shifted).kernels[1].code
    assert hsamd.diff(old, shifted, kernel="k").changes == []
    removed, added = changed_lines(old, calling(gpu, PADDING, "^"))
    assert removed.startswith("-v_add") and added.startswith("+v_xor")


@pytest.mark.parametrize("linkage", ["", "static"])
def test_linking_changes_no_code(linkage):
    unlinked = calling("gfx942", linkage=linkage, linked=False)
    assert hsamd.diff(unlinked, calling("gfx942", PADDING, linkage=linkage), kernel="k").changes == []
    assert len(changed_lines(unlinked, calling("gfx942", operator="^", linkage=linkage, linked=False))) == 2


def test_a_branch_differs_only_if_it_leads_elsewhere():
    def built(body):
        return built_from(assembly().replace("s_endpgm", f"s_cbranch_scc1 .Lthere\n{body}\ns_endpgm"))

    old = built("s_nop 1\n.Lthere: s_nop 2")
    assert changed_lines(old, built("s_nop 1\ns_nop 7\n.Lthere: s_nop 2")) == ["+s_nop 7"]
    assert [line.split()[0] for line in changed_lines(old, built("s_nop 1\ns_nop 2\n.Lthere:"))] == [
        "-s_cbranch_scc1",
        "+s_cbranch_scc1",
    ]


@given(*[st.lists(st.sampled_from("abcdefgh"), max_size=30)] * 2)
def test_matched_lines_are_equal_and_in_order(old, new):
    matches = _matches(old, new)
    assert all(old[was] == new[now] for was, now in matches)
    assert all(a < c and b < d for (a, b), (c, d) in pairwise(matches))
    assert _matches(old, old) == [(at, at) for at in range(len(old))]


def test_two_changes_far_apart_in_unrolled_code():
    old = [f"line {at % 7}" for at in range(20_000)]
    new = [*old[:50], "first", *old[50:19_000], "second", *old[19_001:]]
    text = differences(*([Line(text, 4 * at) for at, text in enumerate(side)] for side in (old, new)))
    assert text.count("\n@@") < 5 and len(text.splitlines()) < 60 and "first" in text and "second" in text
