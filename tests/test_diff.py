import json

import pytest

import hsamd
from tests.support import real_files
from tests.support.containers import with_section
from tests.support.fixtures import assembly, built_from, cli, compiled, real_file, saved


def built(parameters="global float* x, int n", attributes="", gpu="gfx942", **fields):
    code = compiled(gpu=gpu, source=f"{attributes} kernel void k({parameters}) {{}}")
    return hsamd.set_fields(code, fields, check=False) if fields else code


@pytest.mark.parametrize(
    ("new", "gates", "back"),
    [
        ({"parameters": "global float* x, long n"}, ["abi"], ["abi"]),
        ({"parameters": "global float* x, float n"}, ["abi"], ["abi"]),
        ({"parameters": "global float* x"}, ["abi"], ["abi"]),
        ({"parameters": "global float* renamed, int n"}, [], []),
        ({"attributes": "__attribute__((reqd_work_group_size(256, 1, 1)))"}, ["abi"], []),
        ({"max_flat_workgroup_size": 512}, [], ["abi"]),
        ({"vgpr_spill_count": 3}, ["spills"], []),
        ({"sgpr_spill_count": 3}, ["spills"], []),
        ({"private_segment_fixed_size": 16}, ["scratch"], []),
        ({"uses_dynamic_stack": True}, ["scratch"], []),
        ({"vgpr_count": 8}, ["vgprs"], []),
        ({"vgpr_count": 200}, ["occupancy", "vgprs"], []),
        ({"sgpr_count": 40}, ["sgprs"], []),
        ({"group_segment_fixed_size": 64}, ["lds"], []),
    ],
)
@pytest.mark.filterwarnings("ignore:.*changed too")
def test_a_gate_trips_only_on_a_change_for_the_worse(new, gates, back):
    assert hsamd.diff(built(), built(**new)).changes
    assert hsamd.diff(built(), built(**new)).tripped() == gates
    assert hsamd.diff(built(**new), built()).tripped() == back


def test_arguments_that_change_places_are_felt():
    assert hsamd.diff(built("int rows, int columns"), built("int columns, int rows")).tripped() == ["abi"]


def test_added_and_removed():
    changes = hsamd.diff(built(), [built(name="other"), built(gpu="gfx1100")]).changes
    assert [(c.change, c.gate, c.target, c.name) for c in changes] == [
        ("removed", "abi", "gfx942", "k"),
        ("added", None, "gfx1100", "k"),
        ("added", None, "gfx942", "other"),
    ]


def test_a_name_in_several_code_objects():
    def library(*counts):
        return with_section(".hip_fatbin", b"".join(hsamd.bundle([built(vgpr_count=count)]) for count in counts))

    def changes(old, new):
        return [(change.change, change.old, change.new) for change in hsamd.diff(old, new).changes]

    assert changes(library(1, 2, 3), library(3, 1, 2)) == []
    assert changes(library(1, 2, 3), library(3, 5, 1)) == [("vgprs", 2, 5)]
    assert changes(library(1, 2), library(2)) == [("removed", None, None)]
    for folder, counts in (("old", (1, 4)), ("new", (5, 3)), ("swapped", (4, 1))):
        for name, count in zip("ab", counts, strict=True):
            saved(f"{folder}/{name}.co", built(vgpr_count=count))
    assert changes("old", "new") == [("vgprs", 1, 5), ("vgprs", 4, 3)]
    assert changes("old", "swapped") == []


def test_the_command():
    hostile = "a|b`<img>@x"
    old, new = (
        saved("old.co", built(name=hostile)),
        saved("new.co", built(name=hostile, vgpr_count=8, vgpr_spill_count=1)),
    )
    assert [row["change"] for row in json.loads(cli("diff", old, new, "--format", "json").out)] == [
        "vgpr_spills",
        "vgprs",
    ]
    assert "for the worse: spills" in cli("diff", old, new, "--fail-on", "abi,spills", status=1).err
    assert "no changes" in cli("diff", old, old, "--fail-on", "spills").out
    assert "| `` a\\|b`<img>@x `` |" in cli("diff", old, new, "--format", "markdown").out
    assert "did you mean 'spills'" in cli("diff", old, new, "--fail-on", "spill", status=2).err
    assert not cli("diff", old, "missing.co", status=2).out


def test_a_compiler_upgrade_in_bitsandbytes():
    real_file("bitsandbytes")
    old, new = (real_files.unzipped("bitsandbytes") / f"bitsandbytes/libbitsandbytes_rocm{v}.so" for v in (64, 72))
    result = hsamd.diff(old, new, target="gfx1100")
    assert result.totals[0].using_scratch == (6, 24)
    assert "scratch" in result.tripped()


def test_a_new_kernel_that_spills_trips_the_gate_and_a_renamed_one_does_not():
    def build(name, spills):
        return hsamd.set_fields(built_from(assembly().replace("clear", name)), {".vgpr_spill_count": spills})

    assert hsamd.diff(build("a", 0), [build("a", 0), build("b", 0)]).tripped() == []
    assert hsamd.diff(build("a", 0), [build("a", 0), build("b", 4)]).tripped() == ["spills"]
    assert hsamd.diff(build("a", 4), build("b", 4)).tripped() == ["abi"]
    assert hsamd.diff(build("a", 4), build("b", 5)).tripped() == ["abi", "spills"]
    cli("diff", saved("a.co", build("a", 0)), saved("b.co", build("a", 1)), "--fail-on", "all", status=1)


def test_an_allocation_that_the_counts_do_not_explain_is_named():
    def changes(allocated):
        new = hsamd.set_fields(compiled(), {".vgpr_count": 12, ".amdhsa_next_free_vgpr": allocated}, kernel="empty")
        return {change.change for change in hsamd.diff(compiled(), new).changes}

    assert changes(12) == {"vgprs"}
    assert changes(128) == {"vgprs", "occupancy", ".amdhsa_next_free_vgpr"}
