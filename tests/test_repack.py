"""`repack` of bundles, wheels and folders; `set` and `embed` inside containers; `size`."""

import csv
import gzip
import io
import json
import os
import sys
import zipfile
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path

import pytest

import hsamd
from tests.support import hosts, judges
from tests.support.containers import aks2, bundle_of, compressed, hip, tarred, zipped
from tests.support.fixtures import EXAMPLES, cli, compiled, on_a_terminal, real_file, saved

SAXPY = (EXAMPLES / "saxpy.co").read_bytes()
HIPV4 = "hipv4-amdgcn-amd-amdhsa--"
CUDA = ("hip-nvptx64-nvidia-cuda--sm_80", b"not for us to judge")


def code(target, source=" kernel void k(global float* x, int n) { x[n] = 1; }"):
    return compiled(22, 6, target, source)


def bundle(*targets, others=()):
    return bundle_of([("host-x86_64-unknown-linux-gnu-", b""), *others, *((HIPV4 + one, code(one)) for one in targets)])


def targets_in(path):
    return sorted(row.target for row in hsamd.list_entries(path))


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({"keep": "MI250X"}, ["gfx90a:xnack+", "gfx90a:xnack-"]),
        ({"keep": "gfx90a:xnack-"}, ["gfx90a:xnack-"]),
        ({"keep": "gfx1100"}, ["gfx1100"]),
        ({"keep": "gfx1101"}, ["gfx11-generic"]),
        ({"keep": "gfx1030,gfx1102"}, ["gfx1030", "gfx11-generic"]),
        ({"drop": ["gfx90a", "gfx1100"]}, ["gfx1030", "gfx11-generic"]),
        ({"drop": "gfx90a:xnack+"}, ["gfx1030", "gfx11-generic", "gfx1100", "gfx90a:xnack-"]),
    ],
)
def test_what_the_runtime_would_choose_stays(options, left):
    targets = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx1030", "gfx1100", "gfx11-generic"]
    hsamd.repack(saved("k.hipfb", bundle(*targets)), "out.hipfb", **options)
    assert {str(one.target): one.to_bytes() for one in hsamd.scan("out.hipfb")} == {one: code(one) for one in left}
    listed = judges.run("clang-offload-bundler-22", "--list", "--type=bc", "--input=out.hipfb").decode().split()
    assert sorted(listed)[:-1] == [HIPV4 + one for one in left]


def test_spirv_stays_for_a_gpu_without_code_and_other_vendors_always():
    spirv = ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07" + bytes(40))
    path = saved("k.hipfb", bundle("gfx1030", others=[spirv, CUDA]))
    for gpu, kept, gone in (("gfx1030", code("gfx1030"), spirv[1]), ("gfx942", spirv[1], code("gfx1030"))):
        hsamd.repack(path, "out.hipfb", keep=gpu)
        written = Path("out.hipfb").read_bytes()
        assert kept in written and CUDA[1] in written and gone not in written


@pytest.mark.parametrize("header", [None, (1, "zlib"), (2, "zstd"), (3, "zstd")])
def test_compressing_writes_the_header_that_most_releases_read(header):
    plain = hip("--cuda-device-only")
    path = saved("k.hipfb", compressed(plain, *header) if header else plain)
    assert "needs ROCm 6.2 or later" in cli("repack", path, "--compress", "-o", "out").out or header == (2, "zstd")
    assert Path("out").read_bytes()[:6] == b"CCOB\2\0"
    cli("repack", "out", "--decompress", "-o", "out")
    assert Path("out").read_bytes() == plain


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to do"),
        (["--keep", "gfx1030,gfx942"], "has no code for gfx942 to keep"),
        (["--keep", "gfx1031x"], "gfx1031x"),
        (["--keep", ""], "not a target ID"),
        (["--keep", "gfx1030", "--drop", "gfx1030"], "cannot be kept"),
        (["--compress", "--decompress"], "not allowed with"),
        (["--replace", "gfx1030"], "expected SOURCE=FILE"),
        (["--replace", "gfx1031=k.hipfb"], "gfx1031"),
    ],
)
def test_refused_requests(words, message):
    assert message in cli("repack", saved("k.hipfb", hip("--cuda-device-only")), *words, "-o", "out", status=2).err
    assert os.listdir() == ["k.hipfb"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (lambda: b"text", "hsamd rewrites a bundle"),
        (lambda: tarred({"k.hipfb": hip("--cuda-device-only")}), "hsamd rewrites a bundle"),
        (lambda: zipped({"a.txt": "text"}), "no AMD GPU code"),
        (lambda: hip("--cuda-device-only")[:-100], "cut short|damaged"),
        (lambda: zipped({"k": compressed(hip("--cuda-device-only"), 2, "zstd")[:-9] + bytes(9)}), r"in!k: .*damaged"),
    ],
)
def test_refused_inputs(contents, message):
    with pytest.raises(hsamd.InputError, match=message):
        hsamd.repack(saved("in", contents()), "out", keep="gfx1030")
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (lambda: code("gfx1100"), "is for gfx1100, but k.hipfb!gfx1030 is for gfx1030"),
        (lambda: code("gfx1030", " kernel void other(global float* x, int n) {}"), "lacks the kernel k"),
        (lambda: code("gfx1030", " kernel void k(global float* x, long n) {}"), "kernel k: .* changes"),
        (lambda: compiled(22, 6, "gfx1030", " kernel void k(global float* x, int n) {}", False), "relocatable|linked"),
    ],
)
def test_a_replacement_that_the_host_would_notice_is_refused(new, message):
    with pytest.raises(hsamd.Error, match=message):
        hsamd.repack(saved("k.hipfb", bundle("gfx1030", "gfx1100")), "out", replace={"k.hipfb!gfx1030": new()})
    assert os.listdir() == ["k.hipfb"]


def test_replacing_inside_a_compressed_bundle_inside_a_zip():
    new = code("gfx1030", " kernel void k(global float* x, int n) { x[n] = 2; } kernel void more(void) {}")
    saved("k.zip", zipped({"a/k.hipfb": compressed(bundle("gfx1030", "gfx1100"), 2, "zstd")}))
    cli("repack", "k.zip", "--replace", f"k.zip!a/k.hipfb!gfx1030={saved('new.co', new)}", "-o", "out.zip")
    found = judges.hip_finds(["gfx1030", "gfx1100"], bundles=[zipfile.ZipFile("out.zip").read("a/k.hipfb").hex()])
    assert found == [{"gfx1030": sha256(new).hexdigest(), "gfx1100": sha256(code("gfx1100")).hexdigest()}]


def wheel(members):
    about = "demo-1.0.dist-info"
    members = members | {
        f"{about}/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        f"{about}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record, buffer = io.StringIO(), io.BytesIO()
    for name, data in members.items():
        digest = urlsafe_b64encode(sha256(data).digest()).decode().rstrip("=")
        csv.writer(record).writerow([name, f"sha256={digest}", len(data)])
    members[f"{about}/RECORD"] = f"{record.getvalue()}{about}/RECORD,,\r\n".encode()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (name, data) in enumerate(members.items()):
            info = zipfile.ZipInfo(name, (2020, 1, number + 1, 0, 0, 0))
            info.external_attr = (0o100755 if ".so" in name else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_STORED if number == 1 else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def test_a_wheel_keeps_all_else_and_installs():
    members = {
        "demo/z, with a comma.so": hosts.linked("-fuse-ld=lld", "-shared"),
        "demo/stored.hipfb": bundle("gfx90a", "gfx1030"),
        "demo/__init__.py": b"answer = 42\n",
        "demo/hsa/gfx90a/k.co": code("gfx90a"),
        "demo/hsa/gfx1030/k.co": code("gfx1030"),
        "demo/images/gfx1030/k.aks2": aks2({"k": code("gfx1030")}),
    }
    name = "demo-1.0-py3-none-any.whl"
    saved(f"in/{name}", wheel(members))
    printed = cli("repack", f"in/{name}", "--keep", "gfx90a", "-o", ".").out
    gone = [member for member in members if "gfx1030" in member]
    assert [line.split()[2] for line in printed.splitlines()[:-1]] == [f"in/{name}!{member}" for member in gone]
    old, new = (
        [(one.filename, one.date_time, one.external_attr, one.compress_type) for one in zipfile.ZipFile(at).infolist()]
        for at in (f"in/{name}", name)
    )
    assert new == [entry for entry in old if entry[0] not in gone]
    with pytest.warns(hsamd.Remark, match="full name"):
        hsamd.repack(f"in/{name}", "again.whl", keep="gfx90a")
    assert Path("again.whl").read_bytes() == Path(name).read_bytes()
    judges.run("unzip", "-t", name)
    judges.run(sys.executable, "-m", "wheel", "unpack", name)
    judges.run(sys.executable, "-m", "pip", "install", "--no-index", "--target=site", name)
    assert targets_in("site") == ["gfx90a"] * 4
    assert [set(one) for one in hosts.handed_to_comgr("site/demo/z, with a comma.so")] == [{"gfx90a"}] * 2


def test_a_signed_wheel_is_refused():
    signed = wheel({"k.hipfb": hip("--cuda-device-only"), "demo-1.0.dist-info/RECORD.jws": b"{}"})
    with pytest.raises(hsamd.NotSupportedError, match=r"RECORD\.jws: signs the wheel"):
        hsamd.repack(saved("k.whl", signed), "out.whl", keep="gfx1030")


def test_a_folder_keeps_its_links_modes_and_dates():
    saved("in/lib/k.hipfb", hip("--cuda-device-only"))
    saved("in/lib/notes.txt", "text")
    saved("in/gfx942.co", SAXPY)
    saved("in/kernels.tar", tarred({"k.co": SAXPY, "licence": b"text"}))
    os.symlink("lib/k.hipfb", "in/link.hipfb")
    os.symlink("gfx942.co", "in/link.co")
    os.chmod("in/lib/k.hipfb", 0o750)
    os.utime("in/lib/k.hipfb", (10**9, 10**9))
    result = hsamd.repack("in", "out", keep="gfx1030")
    assert [part[:2] for part in result.left_out] == [("in/gfx942.co", len(SAXPY))]
    assert [part[:2] for part in result.untouched] == [("in/kernels.tar", len(SAXPY))]
    assert sorted(os.listdir("out")) == ["kernels.tar", "lib", "link.hipfb"]
    assert (os.readlink("out/link.hipfb"), targets_in("out/lib")) == ("lib/k.hipfb", ["gfx1030"])
    status = os.stat("out/lib/k.hipfb")
    assert (status.st_mode & 0o777, status.st_mtime) == (0o750, 10**9)
    for output, gpu, message in (("out", "gfx1030", "exists"), ("in/a", "gfx1030", "lies in"), ("b", "gfx900", "keep")):
        assert message in cli("repack", "in", "--keep", gpu, "-o", output, status=2).err
    assert sorted(os.listdir()) == ["in", "out"]


@pytest.mark.parametrize(("targets", "option"), [(["gfx1030"], "--keep=gfx942"), ([], "--compress")])
def test_a_bundle_with_another_vendors_code_is_never_left_out(targets, option):
    saved("in/saxpy.co", SAXPY)
    saved("in/k.hipfb", bundle(*targets, others=[CUDA]))
    assert "left out" not in cli("repack", "in", option, "-o", "out").out
    judges.run(
        "clang-offload-bundler-22",
        "--unbundle",
        "--type=bc",
        "--input=out/k.hipfb",
        f"--targets={CUDA[0]}",
        "--output=x",
    )
    assert Path("x").read_bytes() == CUDA[1]


def test_compressing_leaves_out_no_bundle_for_being_empty():
    saved("in/saxpy.co", SAXPY)
    saved("in/empty.hipfb", bundle())
    cli("repack", "in", "--compress", "-o", "out")
    assert sorted(os.listdir("out")) == ["empty.hipfb", "saxpy.co"]


def test_a_compressed_file_is_left_out_only_if_it_is_nothing_but_code():
    saved("in/saxpy.co", SAXPY)
    saved("in/k.co.gz", gzip.compress(code("gfx1030")))
    saved("in/k.zip.gz", gzip.compress(zipped({"k.co": code("gfx1030"), "notes.txt": "precious"})))
    result = hsamd.repack("in", "out", keep="gfx942")
    assert sorted(os.listdir("out")) == ["k.zip.gz", "saxpy.co"]
    assert [part.source for part in result.untouched] == ["in/k.zip.gz"]


def test_a_zip_keeps_the_bytes_of_names_that_are_not_marked_as_utf8():
    name = "é.txt".encode()
    archive = zipped({"XX.txt": "text", "ü.txt": "text", "k.hipfb": bundle("gfx1030", "gfx942")})
    hsamd.repack(saved("in.zip", archive.replace(b"XX.txt", name)), "out.zip", keep="gfx942")
    assert Path("out.zip").read_bytes().count(name) == 2
    with zipfile.ZipFile("in.zip") as old, zipfile.ZipFile("out.zip") as new:
        assert new.namelist() == old.namelist() and new.testzip() is None


@pytest.mark.parametrize("keep", ["gfx942", "gfx942,gfx1030"])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_cut_bundle_is_refused_by_name_even_if_it_would_not_change(keep, is_compressed):
    plain = bundle("gfx1030", "gfx942")
    saved("in/k.hipfb", (compressed(plain, 2, "zlib") if is_compressed else plain)[:-20])
    with pytest.raises(hsamd.InputError, match=r"^in/k\.hipfb.*cut short"):
        hsamd.repack("in", "out", keep=keep)
    assert not Path("out").exists()


def test_a_bundle_that_fails_its_hash_is_refused_by_name():
    packed = bytearray(compressed(bundle("gfx1030", "gfx942"), 2, "zstd"))
    packed[16] ^= 1
    saved("in/k.hipfb", bytes(packed))
    with pytest.raises(hsamd.InputError, match=r"^in/k\.hipfb: damaged: .* hash"):
        hsamd.repack("in", "out", keep="gfx942")


def test_a_source_to_replace_may_start_like_its_folder():
    saved("lib/libk.hipfb", bundle("gfx1030"))
    new = code("gfx1030", "kernel void k(global float* x, int n) { x[n] = 2; }")
    hsamd.repack("lib", "out", replace={"libk.hipfb!gfx1030": new})
    assert [one.to_bytes() for one in hsamd.scan("out")] == [new]


def test_progress_shows_on_a_terminal_alone():
    path, seen = saved("k.hipfb", hip("--cuda-device-only")), []
    hsamd.repack(path, "out", keep="gfx1030", on_progress=seen.append)
    assert seen == ["k.hipfb"]
    result = cli("repack", path, "--keep", "gfx1030", "-o", "out")
    assert result.err == "" and " before, " in result.out and " after " in result.out


def test_set_and_embed_inside_a_library():
    path = saved("k.so", hosts.linked("-fuse-ld=bfd", "-shared"))
    before = hosts.handed_to_comgr(path)
    cli("set", path, "--target", "gfx90a", "--kernel", "clear", ".max_flat_workgroup_size=128", "-o", "set.so")
    sizes = {(row.target, row.name): row.max_workgroup_size for row in hsamd.kernels("set.so")}
    assert sizes.pop(("gfx90a", "clear")) == 128 and set(sizes.values()) == {1024}
    after = hosts.handed_to_comgr("set.so")
    assert [gpu for was, now in zip(before, after, strict=True) for gpu in was if was[gpu] != now[gpu]] == ["gfx90a"]
    saved("m.yaml", hsamd.dump("set.so", target="gfx90a", kernel="clear"))
    assert "6 are picked" in cli("embed", path, "m.yaml", "-o", "embedded.so", status=2).err
    cli("embed", path, "m.yaml", "--target", "gfx90a", "--kernel", "clear", "-o", "embedded.so")
    assert hosts.handed_to_comgr("embedded.so") == after


def test_an_edit_that_cannot_be_made_is_refused():
    path = saved("k.o", hip())
    assert "not linked" in cli("set", path, ".max_flat_workgroup_size=128", "-o", "out.o", status=2).err
    assert os.listdir() == ["k.o"]


def test_shipped_wheels():
    for name in ("bitsandbytes", "bitsandbytes-windows"):
        whole, small = real_file(name), real_file(name).name
        result = hsamd.repack(whole, small, keep="gfx1100")
        assert result.size_after < result.size_before and not result.untouched
        judges.run(sys.executable, "-m", "wheel", "unpack", small, "-d", name)
        kept = [[one.to_bytes() for one in hsamd.scan(*at)] for at in ([small], [name])]
        assert sorted(kept[0]) == sorted(kept[1])
        assert kept[0] == [one.to_bytes() for one in hsamd.scan(whole, target="gfx1100")]


def test_sizes_add_up():
    plain = hip("--cuda-device-only")
    saved("in/a.hipfb", plain)
    saved("in/b.hipfb", packed := compressed(plain, 2, "zstd"))
    entries = {row.target: row.size for row in hsamd.list_entries(plain)}
    rows = json.loads(cli("size", "in", "--format", "json").out)
    assert [list(row) for row in rows] == [["name", "count", "size", "stored", "duplicate"]] * 2
    assert {row["name"]: (row["count"], row["size"], row["duplicate"]) for row in rows} == {
        target: (2, 2 * size, size) for target, size in entries.items()
    }
    assert rows[0]["size"] >= rows[1]["size"]
    stored = {row.name: row.stored for row in hsamd.size("in", by="library").rows}
    assert stored["in/a.hipfb"] == sum(entries.values()) and 0 < stored["in/b.hipfb"] <= len(packed)
    shown = on_a_terminal("size", "in")
    assert "█" in shown and "total" in shown and "repack --compress would save about" in shown


def test_sizes_by_template_and_kernel():
    source = """template<int N> __attribute__((global)) void fill(int* x) { for (int i = 0; i < N; i++) x[i * i] = i; }
    template __attribute__((global)) void fill<1>(int*); template __attribute__((global)) void fill<9>(int*);"""
    options = ["-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "--cuda-device-only", "--no-gpu-bundle-output"]
    built = judges.run("clang-22", *options, "--offload-arch=gfx90a", "-c", "-", "-o", "-", input=source)
    symbols = judges.run("llvm-nm-22", "-SCD", "--radix=d", "-", input=built).decode().splitlines()
    sizes = {
        line.split(None, 3)[3]: int(line.split()[1]) for line in symbols if " .kd" not in line and "(.kd" not in line
    }
    sizes = {name: size for name, size in sizes.items() if "fill" in name}
    assert {row.name: row.size for row in hsamd.size(built, by="kernel").rows} == sizes
    assert [row[:3] for row in hsamd.size(built, by="template").rows] == [("fill", 2, sum(sizes.values()))]


def test_the_estimates_are_near_what_repack_saves():
    sizes = hsamd.size(library := real_file("rocrand"))
    for estimate, options in ((sizes.saved_by_keeping["gfx90a"], {"keep": "gfx90a"}), (sizes.saved_by_compressing, {})):
        result = hsamd.repack(library, "out.so", check=False, **options or {"compress": True})
        assert estimate == pytest.approx(result.size_before - result.size_after, rel=0.15)


def test_no_saving_is_promised_for_an_unlinked_object():
    unlinked = saved("k.o", hip())
    sizes = hsamd.size(unlinked)
    assert hsamd.repack(unlinked, "out.o", keep=sizes.rows[0].name).untouched
    assert not sizes.saved_by_compressing and not any(sizes.saved_by_keeping.values())


def test_no_saving_is_estimated_from_some_of_the_targets():
    path = saved("k.hipfb", bundle("gfx1030", "gfx942"))
    assert hsamd.size(path, target="gfx942").saved_by_keeping == {}
    assert "would save" not in cli("size", path, "--target", "gfx942").out


def test_a_link_out_of_the_folder_is_named():
    saved("in/k.hipfb", hip("--cuda-device-only"))
    os.symlink(os.path.abspath(saved("elsewhere.co", SAXPY)), "in/link.co")
    with pytest.warns(hsamd.Remark, match=r"in/link\.co: links out of the folder"):
        hsamd.repack("in", "out", keep="gfx1030")
