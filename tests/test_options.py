"""Options that select or ask accumulate, the others are given once, and every source is a path."""

import json

import pytest

import hsamd
from tests.support.containers import TARGETS, compressed, hip, kpack, zipped
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, compiled, saved

SAXPY = EXAMPLES / "saxpy.co"


def three_targets():
    return saved("b", hsamd.bundle([SAXPY, compiled(), built_from(assembly())]))


def rows(*words, **options):
    return json.loads(cli(*words, "--format", "json", **options).out)


@pytest.mark.parametrize("words", [["--gpu", "gfx1100", "--gpu", "gfx942"], ["--gpu", "RX 7900 XTX, MI300X"]])
def test_every_gpu_is_asked_about(words):
    result = cli("check", SAXPY, *words, status=1)
    assert "fit gfx1100" in result.out and "fits gfx942" in result.out
    assert [verdict.fits for verdict in hsamd.check_gpu(SAXPY, words[1::2])] == [False, True]


@pytest.mark.parametrize("words", [["--target", "gfx1100", "--target", "gfx942"], ["--target", "gfx1100,MI300X"]])
def test_every_target_is_kept(words):
    assert {row["target"] for row in rows("list", three_targets(), *words)} == {"gfx942", "gfx1100"}
    assert {row.target for row in hsamd.kernels("b", target=words[1::2])} == {"gfx942", "gfx1100"}
    assert len(list(hsamd.scan("b", target=iter(words[1::2])))) == 2


def test_every_kernel_is_kept():
    both = ["--kernel", "first", "--kernel", "sax*"]
    for command in ("kernels", "descriptor"):
        assert {row["name"] for row in rows(command, three_targets(), *both)} == {"first", "saxpy"}
    assert {row["kernel"] for row in rows("args", "b", *both)} == {"first", "saxpy"}
    assert hsamd.dump("b", kernel=["first", "sax*"]).count(".symbol") == 2
    assert {change.name for change in hsamd.diff("b", compiled(), kernel=iter(["clear", "sax*"])).changes} == {
        "clear",
        "saxpy",
    }
    changed = hsamd.load(hsamd.set_fields(compiled(), {".vgpr_spill_count": 1}, kernel=["first", "empty"]))
    assert [kernel.vgpr_spill_count for kernel in changed.metadata.kernels] == [1, 0, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kernel", "saxpy", "--kernel", "typo"], "no kernel matches 'typo'"),
        (["--target", "gfx942,gfx90a"], "no code for gfx90a"),
    ],
)
def test_a_part_that_matches_nothing_is_told_and_fails_a_gate(words, message):
    assert message in cli("kernels", SAXPY, *words).err
    assert message in cli("check", SAXPY, *words, status=2).err
    assert message in cli("diff", SAXPY, SAXPY, *words, status=2).err


def test_set_needs_every_glob_to_match():
    with pytest.raises(hsamd.Error, match="no kernel matches 'typo'"):
        hsamd.set_fields(SAXPY, {".vgpr_spill_count": 1}, kernel=["saxpy", "typo"])


@pytest.mark.parametrize(
    "words",
    [
        ["dump", SAXPY, "--format", "json", "--format", "yaml"],
        ["dump", SAXPY, "-o", "a", "--output", "b"],
        ["kernels", SAXPY, "--top", "1", "--top", "2"],
        ["generate", EXAMPLES / "saxpy.ll", "--target", "gfx942", "--target", "gfx90a"],
        ["set", SAXPY, ".vgpr_spill_count=1", ".vgpr_spill_count=2", "-o", "a"],
    ],
    ids=lambda words: words[0],
)
def test_one_value_is_given_once(words):
    assert "takes one value" in cli(*words, status=2).err


@pytest.mark.parametrize(("heading", "first"), [("waves", "second"), ("Spills", "empty"), ("kernel", "empty")])
def test_sorting_by_the_tables_headings(heading, first):
    spilling = hsamd.set_fields(compiled(), {".sgpr_spill_count": 3}, kernel="empty")
    with pytest.warns(hsamd.Remark, match="amdhsa_group_segment_fixed_size changed too"):
        saved("k.co", hsamd.set_fields(spilling, {".group_segment_fixed_size": 60000}, kernel="second"))
    assert rows("kernels", "k.co", "--sort", heading)[0]["name"] == first


def everything():
    plain = hip("--cuda-device-only")
    members = {
        "lib/y.so": hip(),
        "lib/odd!name[1].co": compiled(),
        "bundles": plain + compressed(plain, 2, "zstd"),
        "x.kpack": kpack({"lib/x.so#0": {"gfx906": compiled()}}),
        "joined": compiled() + SAXPY.read_bytes(),
        "inner.zip": zipped({"k.o": (EXAMPLES / "saxpy.o").read_bytes()}),
    }
    return saved("a!b/x.whl", zipped(members))


def test_every_source_is_a_path():
    entries = list(hsamd.scan(everything()))
    assert len(entries) == 11
    for entry in entries:
        (again,) = hsamd.scan(entry.source)
        assert (again.source, again.to_bytes()) == (entry.source, entry.to_bytes())
        assert hsamd.load(entry.source).to_bytes() == entry.to_bytes()
    for verdict in hsamd.check_gpu("a!b/x.whl", "gfx906"):
        assert list(hsamd.scan(verdict.source))


@pytest.mark.parametrize(("member", "count"), [("lib/y.so", 2), ("lib", 3), ("lib/", 3), ("bundles[1]", 2)])
def test_a_library_or_folder_in_a_wheel(member, count):
    assert len(rows("list", f"{everything()}!{member}")) == count


def test_other_commands_take_a_source():
    wheel = everything()
    assert hsamd.link(f"{wheel}!inner.zip!k.o") == hsamd.link(EXAMPLES / "saxpy.o")
    assert TARGETS[0] in hsamd.convert(f"{wheel}!bundles[1]!{TARGETS[0]}", "json")
    assert rows("list", f"<stdin>!{TARGETS[0]}", input=hip("--cuda-device-only"))[0]["target"] == TARGETS[0]
    (finding,) = hsamd.check(saved("m.yaml", hsamd.dump(SAXPY).replace(".language:", ".langauge:")))
    assert hsamd.check(finding.source) == [finding]


def test_a_member_that_is_not_there():
    assert "has no such member" in cli("list", f"{everything()}!lib/z.so", status=2).err
    assert "no such file" in cli("list", "absent.whl!lib/z.so", status=2).err
