"""Which kernels and which targets `diff` holds against each other."""

import json

import pytest
from hypothesis import given, settings, strategies as st

import hsamd
from hsamd.analysis import abi
from tests.support.fixtures import on_a_terminal, saved
from tests.support.triton_cache import cached, hsaco

FIGURE_GATES = ["spills", "scratch", "occupancy", "vgprs", "lds", "sgprs"]
KEYS = {
    "vgprs": ".vgpr_count",
    "sgprs": ".sgpr_count",
    "lds": ".group_segment_fixed_size",
    "scratch": ".private_segment_fixed_size",
    "spills": ".vgpr_spill_count",
}


def kernel(name="k", **figures):
    usual = {".name": name, ".wavefront_size": 64, ".max_flat_workgroup_size": 256, ".kernarg_segment_size": 0}
    stated = {"vgprs": 8, "sgprs": 8, "lds": 0, "scratch": 0, "spills": 0} | figures
    return usual | {KEYS.get(key, f".{key}"): value for key, value in stated.items()}


def metadata(*kernels, target="gfx942"):
    return json.dumps({"amdhsa.target": f"amdgcn-amd-amdhsa--{target}", "amdhsa.kernels": kernels}).encode()


def gemm(size):
    return f"_Z4gemmILi{size}EEvv"


def rows(old, new):
    return [(one.change, one.old, one.new, one.gate) for one in hsamd.diff(old, new).changes]


@pytest.mark.parametrize("folders", ["abcd", "abab", "abba"])
def test_the_order_of_folders_never_matters(folders):
    for side, folder, vgprs in zip(("old", "old", "new", "new"), folders, (32, 200, 190, 31), strict=True):
        saved(f"{side}/{folder}/k.co", hsaco(vgprs=vgprs, uses_lds=False))
    assert hsamd.diff("old", "new").tripped() == []
    assert hsamd.diff("new", "old").tripped() == ["vgprs"]


def test_tritons_kernels_are_paired_by_configuration():
    cached("old/A", 4096, (32, 32, 32)), cached("old/B", 16384, (64, 64, 64))
    cached("new/C", 2048, (64, 64, 64)), cached("new/D", 8192, (32, 32, 32))
    worse = [one for one in hsamd.diff("old", "new").changes if one.gate]
    assert [(one.gate, one.old, one.new, one.configuration) for one in worse] == [
        ("lds", 4096, 8192, "tile=32x32x32 warps=4 stages=2")
    ]
    assert ("configuration", "tile=32x32x32 warps=4 stages=2", "tile=64x64x64 warps=4 stages=2", None) in rows(
        "old/A", "new/C"
    )


def test_losing_tritons_json_is_no_improvement():
    cached("old", 32768), saved("new/matmul.hsaco", hsaco())
    with pytest.warns(hsamd.Remark, match="no file states the LDS of 1 kernel"):
        assert hsamd.diff("old", "new").tripped() == ["occupancy", "lds"]


def test_a_renamed_kernel_is_held_to_its_template_first():
    old = metadata(kernel(gemm(4), vgprs=64), kernel("gone", vgprs=250))
    new = metadata(kernel(gemm(8), vgprs=128), kernel("fresh", vgprs=10))
    assert hsamd.diff(old, new).tripped() == ["abi", "occupancy", "vgprs"]
    assert {one.compared_with for one in hsamd.diff(old, new).changes if one.gate == "vgprs"} == {"void gemm<4>()"}
    assert hsamd.diff(metadata(kernel("a")), metadata(kernel("b", lds=64))).tripped() == ["abi", "lds"]


@pytest.mark.parametrize("name", ["k", "renamed"])
@pytest.mark.parametrize("gate", ["vgprs", "sgprs", "lds"])
def test_losing_a_figure_is_no_improvement(gate, name):
    old, new = (metadata(one, kernel()) for one in (kernel(lds=64), kernel(name, **{"lds": 64, gate: None})))
    assert set(hsamd.diff(old, new).tripped(FIGURE_GATES)) == {"occupancy", gate}
    assert hsamd.diff(new, old).tripped(FIGURE_GATES) == []


def test_a_new_kernel_with_a_dynamic_stack():
    new = metadata(kernel(), kernel("other", uses_dynamic_stack=True))
    assert rows(metadata(kernel()), new) == [("dynamic stack", None, "yes", "scratch"), ("added", None, None, None)]
    assert hsamd.diff(metadata(kernel()), new, kernel="other").tripped() == ["scratch"]


@pytest.mark.parametrize(
    ("old", "new", "gates"),
    [
        ({"gfx90a": 8}, {"gfx90a:xnack+": 8, "gfx90a:xnack-": 8}, []),
        ({"gfx90a": 8}, {"gfx90a:xnack+": 8, "gfx90a:xnack-": 9}, ["vgprs"]),
        ({"gfx90a": 8}, {"gfx90a:xnack+": 9, "gfx90a:xnack-": 8}, ["vgprs"]),
        ({"gfx90a:xnack+": 9, "gfx90a:xnack-": 8}, {"gfx90a": 9}, ["vgprs"]),
        ({"gfx90a": 8}, {"gfx90a:xnack+": 8}, ["abi"]),
        ({"gfx90a": 8}, {"gfx90a:sramecc-": 8}, ["abi"]),
        ({"gfx90a:xnack+": 8}, {"gfx90a": 8}, []),
        ({"gfx90a:xnack+": 8}, {"gfx90a:xnack-": 9}, ["abi"]),
        ({"gfx1100": 96}, {"gfx11-generic": 96}, []),
        ({"gfx1100": 96}, {"gfx11-generic": 200}, ["occupancy", "vgprs"]),
        ({"gfx11-generic": 8}, {"gfx1100": 8}, ["abi"]),
        ({"gfx1100": 8}, {"gfx1100": 8, "gfx11-generic": 200}, []),
        ({"gfx1100": 8, "gfx11-generic": 9}, {"gfx11-generic": 9}, ["vgprs"]),
        ({"gfx1900": 8}, {"gfx1900:xnack+": 9}, ["abi", "vgprs"]),
    ],
)
def test_targets_are_paired_by_the_gpus_that_run_them(old, new, gates):
    result = hsamd.diff(
        *([metadata(kernel(vgprs=count), target=name) for name, count in side.items()] for side in (old, new))
    )
    assert result.changes and result.tripped() == gates


def test_a_change_in_generic_code_is_told_once():
    old, new = (
        [metadata(kernel("own"), target="gfx1100"), metadata(kernel(vgprs=count), target="gfx11-generic")]
        for count in (8, 9)
    )
    assert rows(old, new) == [("vgprs", 8, 9, "vgprs")]


FIGURES = st.fixed_dictionaries(
    {"vgprs": st.integers(1, 256), "sgprs": st.integers(1, 100), "lds": st.integers(0, 40_000)}
    | dict.fromkeys(("scratch", "spills"), st.integers(0, 3))
)
NAMES = st.sampled_from(["a", "b", "c", gemm(1), gemm(2)])
BUILDS = st.lists(st.tuples(NAMES, FIGURES), min_size=1, max_size=7)


def regrouped(draw, kernels):
    """In any order, and spread over files in any way."""
    files = [[], [], []]
    for name, figures in draw(st.permutations(kernels)):
        draw(st.sampled_from(files)).append(kernel(name, **figures))
    return [metadata(*listed) for listed in files]


def renamed(draw, kernels):
    """Some get a name that the old build lacks. An instance of a template stays one."""
    fresh = {False: st.sampled_from("xy"), True: st.sampled_from([gemm(7), gemm(8)])}
    return [(draw(st.just(name) | fresh[name.startswith("_Z")]), figures) for name, figures in kernels]


def tripped(draw, old, new):
    return hsamd.diff(regrouped(draw, old), regrouped(draw, new)).tripped(FIGURE_GATES)


@settings(max_examples=80)
@given(BUILDS, st.data())
def test_nothing_invents_a_regression(old, data):
    better = [
        (name, {key: data.draw(st.integers(min(value, 1), value)) for key, value in was.items()}) for name, was in old
    ]
    assert tripped(data.draw, old, renamed(data.draw, better)) == []


@settings(max_examples=80)
@given(BUILDS, st.sampled_from(list(KEYS)), st.integers(1, 100), st.data())
def test_nothing_hides_a_regression(old, gate, more, data):
    (name, figures), *others = old
    worse = [(name, figures | {gate: figures[gate] + more}), *others]
    assert set(tripped(data.draw, old, renamed(data.draw, worse))) - {"occupancy"} == {gate}


@settings(max_examples=40)
@given(BUILDS, BUILDS, st.data())
def test_order_and_grouping_change_no_verdict(old, new, data):
    assert tripped(data.draw, old, new) == tripped(data.draw, old, new)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.sampled_from([8, 16, 24, 32])] * 2), min_size=1, max_size=4), st.data())
def test_files_decide_no_verdict(counts, data):
    def build(side):
        names = data.draw(st.permutations("abcd"))
        return [
            saved(f"{side}/{name}.co", hsaco(vgprs=pair[side], uses_lds=False))
            for name, pair in zip(names, counts, strict=False)
        ]

    is_worse = any(map(int.__lt__, *map(sorted, zip(*counts, strict=True))))
    assert hsamd.diff(build(0), build(1)).tripped() == ["vgprs"] * is_worse


def test_the_work_on_renamed_arguments_grows_with_their_number():
    class Name(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __eq__(self, other):
            Name.comparisons += 1
            return str.__eq__(self, other)

    def interface(prefix):
        arguments = (abi.Argument(str(at), "1", "by_value", "", "", Name(f"{prefix}{at}")) for at in range(2000))
        return abi.Unpacked(tuple(arguments), (), None, None)

    assert len(list(abi._changes(interface("a"), interface("b")))) == 2000
    assert Name.comparisons < 20_000


def test_one_long_change_leaves_room_for_the_names():
    names = [f"a_long_name_for_a_kernel_of_{kind}_values" for kind in ("half", "float")]
    argument = {".offset": 0, ".size": 8, ".value_kind": "by_value", ".type_name": "a_long_type" * 9}
    old = saved("old.json", metadata(*map(kernel, names)))
    new = saved("new.json", metadata(*(kernel(name, args=[argument]) for name in names)))
    shown = on_a_terminal("diff", old, new, columns=100)
    assert all(name in shown for name in names)
