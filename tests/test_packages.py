"""Packages, compressed files, thin archives, links to folders, and the kernel archives of AOTriton and MIOpen."""

import json
import os
import random
import shutil
import tracemalloc
from pathlib import Path

import pytest

import hsamd
from tests.support import judges, real_files
from tests.support.containers import COMPRESSORS, aks2, compressed, hip, kdb, rpm, tarred, zipped
from tests.support.fixtures import cli, compiled, real_file, saved
from tests.test_robustness import damaged_bytes, refusals


def members():
    return {"README": b"text", "lib/host.o": hip(), "share/k.co": compiled()}


def found(source):
    return [(row.target, row.size, row.kernels) for row in hsamd.list_entries(source)]


@pytest.fixture
def tree():
    for name, contents in members().items():
        saved(f"tree/{name}", contents)
    return found("tree")


@pytest.mark.parametrize("compression", ["", *COMPRESSORS])
def test_tar_gives_what_it_unpacks_to(tree, compression):
    path = saved("k.tar", tarred(members(), compression))
    assert found(path) == tree
    for row in hsamd.list_entries(path):
        assert len(hsamd.load(row.source).to_bytes()) == row.size
        assert row.compression == (compression or None)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_single_compressed_file(compression):
    pack = COMPRESSORS[compression]
    (row,) = hsamd.list_entries(saved("d/k.co.z", pack(compiled())))
    assert (row.source, row.stored) == ("d/k.co.z!k.co", os.path.getsize("d/k.co.z"))
    assert hsamd.load(row.source).to_bytes() == compiled()
    assert found(saved("dump.z", pack(bytes(999) + compiled()))) == found("d")
    assert "holds no AMD GPU code" in cli("list", saved("text.z", pack(b"words")), status=2).err


@pytest.mark.parametrize("compression", ["gzip", "bzip2", "xz", "zstd"])
def test_streams_back_to_back(tree, compression):
    plain, pack = tarred(members()), COMPRESSORS[compression]
    assert found(pack(plain[:5000]) + pack(plain[5000:])) == tree


@pytest.mark.parametrize("compression", ["", *COMPRESSORS])
def test_no_cut_goes_unnoticed(compression):
    whole = tarred(members(), compression)
    end = len(whole) if compression else len(whole.rstrip(b"\0")) + 512
    for length in [*range(1024, end, 1024), end - 1]:
        with pytest.raises(hsamd.InputError, match="cut short"):
            found(whole[:length])


def test_a_damaged_tar_header_is_not_the_end():
    whole = bytearray(tarred(members()))
    whole[whole.index(b"share/k.co")] ^= 1
    with pytest.raises(hsamd.InputError, match="no tar header"):
        found(whole)
    with pytest.raises(hsamd.InputError, match="more data follows"):
        found(tarred(members()) * 2)


@pytest.mark.parametrize("options", [["--format=gnu"], ["--format=pax"], ["--format=ustar"], ["--sparse"]])
def test_what_gnu_tar_writes(tree, options):
    with open("tree/share/z.co", "wb") as file:
        file.write(compiled())
        file.truncate(1 << 20)
    os.symlink("k.co", "tree/share/link.co")
    judges.run("tar", "--sort=name", *options, "-czf", "k.tgz", "-C", "tree", ".")
    assert found("k.tgz") == found("tree")


def test_xz_blocks_are_each_checked(tree):
    packed = judges.run("xz", "-T2", "--block-size=4096", input=tarred(members()))
    assert found(packed) == tree
    for seed in range(60):
        damaged = damaged_bytes(packed, random.Random(seed))
        assert refusals(damaged, [found]) or found(damaged) == tree


@pytest.mark.parametrize("compression", ["gzip", "xz", "zstd", "none"])
def test_what_dpkg_writes(tree, compression):
    saved("tree/DEBIAN/control", "Package: k\nVersion: 1\nArchitecture: all\nMaintainer: k\nDescription: k\n")
    judges.run("dpkg-deb", f"-Z{compression}", "--build", "tree", "k.deb")
    assert found("k.deb") == tree


@pytest.mark.parametrize("payload", ["w9.gzdio", "w9.bzdio", "w2.xzdio", "w6.lzdio", "w3.zstdio", "w0.ufdio"])
def test_what_rpmbuild_writes(tree, payload):
    here = Path.cwd()
    fields = "Name: k\nVersion: 1\nRelease: 1\nSummary: k\nLicense: MIT\nAutoReqProv: no\n%description\nk\n"
    steps = f"%install\ncp -r {here}/tree/* %{{buildroot}}\nln %{{buildroot}}/share/k.co %{{buildroot}}/share/l.co\n"
    macros = [f"_topdir {here}/top", f"_binary_payload {payload}", "__os_install_post %{nil}", "_build_id_links none"]
    judges.run(
        "rpmbuild", "-bb", *(f"--define={macro}" for macro in macros), saved("k.spec", f"{fields}{steps}%files\n/*\n")
    )
    assert found(next(here.rglob("*.rpm"))) == tree


def test_a_conda_package_and_a_hand_built_rpm(tree):
    assert found(zipped({"metadata.json": "{}", "pkg-k.tar.zst": tarred(members(), "zstd")}, 0)) == tree
    assert found(rpm(members())) == tree


def test_debians_own_package():
    library = real_file("hsa-runtime")
    package = real_files.package("hsa-runtime") or judges.missing("the package of hsa-runtime")
    assert found(package) == found(library)


@pytest.mark.parametrize("archiver", ["ar", "llvm-ar-22"])
def test_a_thin_archive(tree, archiver):
    judges.run(archiver, "rcT", "k.a", "lib/host.o", "share/k.co", cwd="tree")
    assert found("tree/k.a") == tree
    whole = Path("tree/k.a").read_bytes()
    for seed in range(100):
        refusals(saved("tree/damaged.a", damaged_bytes(whole, random.Random(seed))), [found])
    assert "unpack it first" in cli("list", saved("k.zip", zipped({"k.a": whole})), status=2).err
    shutil.rmtree("tree/share")
    assert "k.a!share/k.co: the thin archive names this file" in cli("list", "tree/k.a", status=2).err


def test_links_to_folders_are_followed_once(tree):
    os.makedirs("root/inner")
    for link, target in {"a": "../tree", "b": "../tree/share", "up": "..", "inner/loop": ".."}.items():
        os.symlink(target, f"root/{link}")
    os.symlink("../tree/share/k.co", "root/k.co")
    os.symlink(".", "tree/again")
    assert sorted(found("root")) == sorted(tree)


@pytest.mark.parametrize("make", [aks2, kdb])
def test_kernel_archives(make):
    objects = {"first": compiled(), "second": compiled(14, 4), "third": compiled(16, 5)}
    for source in (saved("k.bin", make(objects)), saved("k.whl", zipped({"k.bin": make(objects)}))):
        assert [code.to_bytes() for code in hsamd.scan(source)] == list(objects.values())
    assert hsamd.load("k.whl!k.bin!second").to_bytes() == objects["second"]


def test_a_kernel_that_aotriton_could_not_compile_is_no_damage():
    assert len(found(aks2({"failed": b"", "built": compiled()}))) == 1


def test_miopens_hash_is_checked():
    whole = bytearray(kdb({"a": compiled(), "b": compiled()}))
    whole[whole.rindex(b"amdhsa.kernels")] ^= 1
    assert "k.kdb!b: damaged: it does not match its hash" in cli("list", saved("k.kdb", whole), status=2).err


@pytest.mark.parametrize("magic", [b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x04\x22\x4d\x18", b"hsqs"])
def test_an_archive_that_cannot_be_opened_is_named(tree, magic):
    saved("tree/closed", magic + bytes(600))
    assert "tree/closed: is an archive" in cli("check", "tree", "--gpu", "gfx906", status=2).err


def test_only_what_was_searched_is_said_to_hold_nothing():
    for path in (saved("d/dump.bin", bytes(999) + compiled())[0], saved("k.tar", tarred({"x": bytes(999)}))):
        assert "did not search 1 file of an unknown format" in cli("list", path, status=2).err
    assert "holds no AMD GPU code" in cli("list", saved("k.tar", tarred({"x": b"text"})), status=2).err


def test_a_tarball_is_never_held_whole():
    packed = tarred({f"{number}.bin": bytes(1 << 20) for number in range(100)} | {"k.co": compiled()}, "zstd")
    tracemalloc.start()
    assert len(found(packed)) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 << 20


def test_a_stream_past_the_limit_is_refused():
    with pytest.raises(hsamd.InputError, match="the limit for its size"):
        found(tarred({"x": bytes(300 << 20)}, "zstd"))


def test_list_says_where_and_how_each_entry_is_stored():
    for row in json.loads(cli("list", saved("host.o", hip()), "--format", "json").out):
        assert hip()[row["offset"] :][: row["stored"]] == hsamd.load(row["source"]).to_bytes()
        assert row["compression"] is None and "clang 22." in row["compiler"]
    packed = compressed(hip("--cuda-device-only"), 2, "zlib")
    rows = list(hsamd.list_entries(bytes(64) + packed))
    assert {(row.offset, row.compression) for row in rows} == {(64, "zlib")}
    assert 0 < sum(row.stored for row in rows) <= len(packed)


def test_the_lds_that_an_aotriton_archive_states_counts():
    archive = aks2({"k": compiled(22, 5, "gfx942", " kernel void k(global float* x, int n) {}")}, lds=1 << 17)
    assert [row.lds for row in hsamd.kernels(archive)] == [1 << 17]
    assert [verdict.fits for verdict in hsamd.check_gpu(archive, "gfx942")] == [False]
    assert hsamd.coverage(archive).served == {}
