"""Snapshots and dumped metadata as a side of `diff`."""

import json
from pathlib import Path

import pytest

import hsamd
from tests.support.fixtures import COMPILERS, assembly, built_from, cli, compiled, random_code, real_file, saved
from tests.support.triton_cache import cached

VERSION_1 = (
    '{"hsamd_snapshot": 1, "targets": {\n"gfx1100": [\n'
    '{"name": "clear", "vgprs": 2, "agprs": 0, "sgprs": 8, "scratch": 0, "lds": 0, "kernarg_size": 16, '
    '"wavefront_size": 32, "max_workgroup_size": 256, "occupancy": 16, "code": "32 bytes #e4fb5ef0", '
    '"descriptor": "next_free_vgpr=8 user_sgpr_count=2 user_sgpr_kernarg_segment_ptr=1", "args": [[0, 8, '
    '"global_buffer", "global", "", "out"], [8, 4, "by_value", "", "", "value"]]}'
    "\n]\n}}\n"
)


def comparable(result):
    return [change._replace(source="") for change in result.changes], result.totals


def test_a_stored_snapshot_of_version_1_still_matches():
    assert hsamd.snapshot(built_from(assembly())) == VERSION_1
    assert hsamd.diff(VERSION_1, built_from(assembly())).changes == []


@pytest.mark.parametrize(("llvm", "version"), COMPILERS)
def test_a_snapshot_stands_for_its_build(llvm, version):
    build, other = compiled(llvm, version), compiled()
    text = hsamd.snapshot(build)
    assert hsamd.snapshot(text) == text
    assert comparable(hsamd.diff(text, other)) == comparable(hsamd.diff(build, other))
    assert comparable(hsamd.diff(other, text)) == comparable(hsamd.diff(other, build))


def test_of_a_shipped_library():
    library = real_file("rocrand")
    text = hsamd.snapshot(library)
    assert sum(map(len, json.loads(text)["targets"].values())) == 560
    for baseline in (text, hsamd.dump(library), hsamd.dump(library, format="json")):
        assert hsamd.diff(baseline, library).changes == hsamd.diff(library, baseline).changes == []


def test_it_depends_on_no_path_or_order_and_a_small_change_is_one_line():
    cached("a/1", 1024), cached("a/2", 2048, num_warps=8), saved("a/x.co", compiled())
    cached("b/9", 1024), cached("b/8", 2048, num_warps=8), saved("b/0.co", compiled())
    assert hsamd.snapshot("a") == hsamd.snapshot("b")
    cached("b/9", 1536)
    lines = zip(*(hsamd.snapshot(folder).splitlines() for folder in "ab"), strict=True)
    assert sum(old != new for old, new in lines) == 1
    assert hsamd.diff(hsamd.snapshot("a"), "b").tripped() == ["lds"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_an_editor_saves_it(encoding):
    text = json.dumps(json.loads(hsamd.snapshot(compiled())), indent=2, sort_keys=True)
    assert hsamd.diff(f"\n{text}\n\n".replace("\n", "\r\n").encode(encoding), compiled()).changes == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (": 1,", ": 2,", "version 2, but this hsamd reads version 1; upgrade"),
        (': 1, "targets"', ": 2, something else", "version 2"),
        (": 1,", ': "1",', "snapshot's version"),
        ("\n]\n}}", "", "cut short"),
        ("[\n", "[\n<<<<<<< HEAD\n", "line 3"),
        ('"vgprs": ', '"vgpr": ', "gfx1100, kernel 'clear': .*did you mean 'vgprs'"),
        ('"lds": 0', '"lds": "0"', "'lds' to be a whole number"),
        ('"lds": 0', '"lds": 0, "lds": 9', "a key twice"),
    ],
)
def test_a_snapshot_that_cannot_be_trusted_is_refused(old, new, words):
    with pytest.raises(hsamd.InputError, match=words):
        hsamd.diff(saved("k.lock", VERSION_1.replace(old, new, 1)), compiled())


def test_the_command():
    cli("snapshot", saved("build/k.co", compiled()), "-o", "kernels.lock")
    assert "no changes" in cli("diff", "kernels.lock", "build", "--fail-on", "all", "--target", "gfx906").out
    assert "no code for gfx942" in cli("diff", "kernels.lock", "kernels.lock", "--target", "gfx942", status=2).err
    assert "a snapshot of kernels" in cli("kernels", "kernels.lock", status=2).err
    saved("build/cut.co", compiled()[:900])
    assert not cli("snapshot", "build", status=2).out
    cli("snapshot", "build", "-o", "kernels.lock", status=2)
    assert Path("kernels.lock").read_text() == hsamd.snapshot(compiled())


@pytest.mark.parametrize(
    "build", [compiled, lambda: compiled(14, 2), lambda: compiled(14, 3), lambda: random_code("gfx90a", 64, 6)]
)
@pytest.mark.parametrize("format", ["yaml", "json"])
def test_dumped_metadata_on_either_side(build, format):
    dumped = hsamd.dump(build(), format=format) + "\n"
    assert hsamd.diff(dumped, build()).changes == hsamd.diff(build(), dumped).changes == []


def test_a_regression_against_dumped_metadata():
    several = [compiled(), built_from(assembly())]
    worse = [hsamd.set_fields(compiled(), {".vgpr_count": 200}, kernel="second", check=False), several[1]]
    for format in ("yaml", "json"):
        assert hsamd.diff(hsamd.dump(several, format=format), worse).tripped() == ["occupancy", "vgprs"]
    assert hsamd.diff(hsamd.convert(compiled(), "msgpack"), worse[0]).tripped() == ["occupancy", "vgprs"]
    with pytest.raises(hsamd.InputError, match="lacks the LDS of Triton's 'matmul'"):
        hsamd.diff(cached("A", 1024), hsamd.dump("A"))
    with pytest.raises(hsamd.InputError, match="states no target"):
        hsamd.diff(hsamd.dump(compiled(14, 3)), several)
    with pytest.raises(hsamd.InputError, match="no AMD GPU code, metadata or snapshot"):
        hsamd.diff("some\ntext", several)
