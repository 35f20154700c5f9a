import csv
import json
import os
import pty
import random
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import hsamd
from hsamd.io import inputs
from tests.support import judges
from tests.support.containers import TARGETS, compressed, hip, kpack, split_library, with_section, zipped
from tests.support.fixtures import cli, compiled, saved

LLVMS = [14, 16, 19, 22]
WINDOWS = "--target=x86_64-pc-windows-msvc"


def held(source, **options):
    return [(row.kind, row.target, row.kernels) for row in hsamd.list_entries(source, **options)]


def both(kind="elf"):
    return [(kind, target, int(kind == "elf")) for target in TARGETS]


def plain():
    return hip("--cuda-device-only")


def unbundled(data, target, llvm=22):
    entry = f"hipv4-amdgcn-amd-amdhsa--{target}"
    options = ["--unbundle", "--type=o", f"--input={saved('b.hipfb', data)}", f"--targets={entry}", "--output=out.co"]
    judges.run(f"clang-offload-bundler-{llvm}", *options)
    return Path("out.co").read_bytes()


@pytest.mark.parametrize("llvm", LLVMS)
@pytest.mark.parametrize("options", [(), ("--cuda-device-only",), (WINDOWS,)])
def test_what_clang_makes(llvm, options):
    assert held(hip(*options, llvm=llvm)) == both()


@pytest.mark.parametrize("llvm", LLVMS)
@pytest.mark.parametrize("options", [(), (WINDOWS,)])
def test_relocatable_device_code_is_bitcode(llvm, options):
    assert held(hip("-fgpu-rdc", *options, llvm=llvm)) == both("bitcode")


@pytest.mark.parametrize("llvm", [16, 19, 22])
def test_the_new_offload_driver(llvm):
    found = held(hip("--offload-new-driver", "-fgpu-rdc", llvm=llvm, targets=("gfx1030", "gfx906")))
    assert [target for _, target, _ in found] == ["gfx1030", "gfx906"]


@pytest.mark.parametrize("llvm", [19, 22])
def test_compressed_by_clang(llvm):
    packed = hip("--cuda-device-only", "--offload-compress", llvm=llvm)
    assert packed.startswith(b"CCOB")
    assert [code_object.to_bytes() for code_object in hsamd.scan(packed)] == [unbundled(packed, t) for t in TARGETS]


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_compressed_form_many_to_a_section(version, method):
    packed = compressed(plain(), version, method)
    assert unbundled(packed, "gfx1030") == hsamd.load(packed, target="gfx1030").to_bytes()
    assert held(with_section(".hip_fatbin", packed + bytes(100) + packed + plain())) == both() * 3


def test_libraries_inside_a_wheel_inside_a_directory():
    objects = [saved(f"{name}.o", hip(name=name)) for name in ("one", "a_member_with_a_long_name")]
    judges.run("ld.lld-22", "-shared", *objects, "-o", "libk.so")
    judges.run("llvm-ar-22", "rcs", "libk.a", *objects)
    judges.run("lld-link-22", "/dll", "/noentry", "/force:unresolved", saved("w.obj", hip(WINDOWS)), "/out:k.dll")
    members = {f"pkg/{name}": Path(name).read_bytes() for name in ("libk.so", "libk.a", "k.dll")}
    saved("site/k.whl", zipped(members | {"pkg/__init__.py": "MZ = 1"}))
    saved("site/README", "__CLANG_OFFLOAD\n")
    os.symlink("k.whl", "site/link.whl")
    result = cli("list", "site", "--format", "json", "--target", "gfx1030")
    assert [row["source"].removeprefix("site/k.whl!pkg/") for row in json.loads(result.out)] == [
        "libk.so!.hip_fatbin[0]!gfx1030",
        "libk.so!.hip_fatbin[1]!gfx1030",
        "libk.a!one.o!.hip_fatbin!gfx1030",
        "libk.a!a_member_with_a_long_name.o!.hip_fatbin!gfx1030",
        "k.dll!.hip_fat!gfx1030",
    ]
    assert not result.err


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.slow
def test_every_way_to_pack_a_zip(method):
    contents = compiled() + random.Random(0).randbytes(1_200_000) + bytes(9 << 20)
    archive = zipped({"k.co": contents, "short": "x"}, method)
    assert hsamd.load(archive).to_bytes() == contents
    with pytest.raises(hsamd.InputError, match="damaged"):
        hsamd.load(archive[:999_000] + bytes(8) + archive[999_008:])


def test_code_in_the_midst_of_data_and_magic_that_is_only_a_string():
    strings = b"__CLANG_OFFLOAD_BUNDLE__\0__CLANG_OFFLOAD_BUNDLE__hip-\0CCOB\0\x7fELF\2\1\0\x10\xff\x10\xad" + b"x" * 77
    host = with_section(".rodata", strings + compiled() + b"abc" + plain() + strings + compressed(plain(), 3, "zstd"))
    assert held(host) == [("elf", "gfx906", 3), *both(), *both()]
    assert next(hsamd.scan(host)).to_bytes() == compiled()
    assert "holds no AMD GPU code" in cli("dump", saved("x.o", with_section(".rodata", strings)), status=2).err


def test_concatenated_objects():
    assert len(held(compiled() + compiled(gpu="gfx942"))) == 2


def test_spirv_is_listed_and_other_vendors_are_not():
    ids = ["host-x86_64-unknown-linux-gnu", "hipv4-spirv64-amd-amdhsa--amdgcnspirv", "hip-nvptx64-nvidia-cuda--sm_80"]
    inputs = [f"--input={saved(str(i), data)}" for i, data in enumerate([b"", b"\x03\x02\x23\x07" + bytes(16), b"ptx"])]
    judges.run("clang-offload-bundler-22", "--type=bc", f"--targets={','.join(ids)}", *inputs, "--output=b")
    assert held("b") == [("spirv", "amdgcnspirv", 0)]
    assert "is SPIR-V" in cli("dump", "b", status=2).err


@pytest.mark.parametrize("scheme", ["none", "zstd-per-kernel"])
def test_kpack(scheme):
    archive = saved("k.kpack", kpack({f"lib/x.so#{unit}": {"gfx906": compiled()} for unit in (0, 1)}, scheme))
    assert [(o.source, o.to_bytes()) for o in hsamd.scan(archive)] == [
        (f"k.kpack!lib/x.so#{unit}!gfx906", compiled()) for unit in (0, 1)
    ]


def test_a_split_library_says_where_its_code_went():
    result = cli("dump", saved("x.so", split_library("lib/x.so", ["../.kpack/x_@GFXARCH@.kpack"])), status=2)
    assert "'lib/x.so' in ../.kpack/x_@GFXARCH@.kpack" in result.err


def test_uris_and_standard_input():
    uri = Path(saved("my app", b"padding" + compiled() + b"more")).absolute().as_uri()
    expected = hsamd.dump(compiled())
    assert hsamd.dump(f"{uri}#offset=0x7&size={len(compiled())}") == expected
    assert cli("dump", "-", input=compiled()).out == expected
    assert "cut short" in cli("dump", f"{uri}#offset=7&size=999999", status=2).err


def test_wildcards_are_expanded_where_the_shell_does_not(monkeypatch):
    names = [saved(f"build [1]/{name}.co", compiled()) for name in "ab"]
    monkeypatch.setattr(inputs, "_EXPANDS_WILDCARDS", True)
    assert [code_object.source for code_object in hsamd.scan("build [1]/*.co")] == names
    with pytest.raises(hsamd.InputError, match=r"\*\.hsaco: no such file"):
        held("*.hsaco")


def test_the_target_filter_follows_stated_features():
    assert held(plain(), target="gfx906") == held(plain(), target="gfx906:xnack-") == both()[1:]
    with pytest.raises(hsamd.InputError, match=r"no code for gfx906:xnack\+; there is code for gfx1030, gfx906:xnack-"):
        held(plain(), target="gfx906:xnack+")


def test_several_documents_are_labelled_or_one_a_line():
    path = saved("k.o", hip())
    assert [line for line in hsamd.dump(path).splitlines() if line[0] == "#"] == [
        f"# k.o!.hip_fatbin!{t}" for t in TARGETS
    ]
    lines = hsamd.dump(path, format="json").splitlines()
    assert [json.loads(line) for line in lines] == [judges.note(o.to_bytes()) for o in hsamd.scan(path)]


def _first_payload_damaged():
    data = bytearray(plain())
    struct.pack_into("<Q", data, data.index(b"\x7fELF") + 40, 1 << 40)
    return bytes(data)


def _first_note_damaged():
    return plain().replace(b"\xaeamdhsa.kernels", b"\xc1amdhsa.kernels", 1)


@pytest.mark.parametrize(
    ("make", "survivors"),
    [
        (_first_payload_damaged, 1),
        (_first_note_damaged, 1),
        (lambda: plain()[:-2000], 1),
        (lambda: with_section(".hip_fatbin", plain()[:24] + b"\xff" * 8 + plain()[32:] + plain()), 2),
        (lambda: compressed(plain(), 3, "zstd")[:24] + bytes(8) + compressed(plain(), 3, "zstd")[32:], 2),
        (lambda: with_section(".rodata", b"x" + compiled() + compiled()[:999]), 1),
        (lambda: zipped({"cut.co": compiled()[:999], "whole.co": compiled()}), 1),
    ],
)
@pytest.mark.parametrize("command", ["dump", "list"])
def test_one_damaged_entry_is_reported_and_the_others_come_out(command, make, survivors):
    result = cli(command, saved("in.bin", make()), status=2)
    (line,) = result.err.splitlines()
    assert line.startswith("hsamd: in.bin")
    assert result.out.count("amdhsa.version" if command == "dump" else " elf ") == survivors


def test_scan_raises_damage_only_after_the_sound_entries():
    scan = hsamd.scan(_first_payload_damaged())
    assert next(scan).target == TARGETS[1]
    with pytest.raises(hsamd.InputError, match="gfx1030: cut short or damaged"):
        next(scan)


@pytest.mark.parametrize(
    "make",
    [
        hip,
        plain,
        lambda: hip(WINDOWS),
        lambda: compressed(plain(), 1, "zlib"),
        lambda: compressed(plain(), 1, "zstd"),
        lambda: compressed(plain(), 2, "zstd"),
        lambda: zipped({"k.o": hip()}),
        lambda: kpack({"x#0": {"gfx906": compiled()}}),
        lambda: judges.run("llvm-ar-22", "rc", "k.a", saved("k.o", hip())) or Path("k.a").read_bytes(),
    ],
)
def test_a_cut_file_never_passes_as_whole_or_as_empty(make):
    whole = make()
    for length in [*range(3, 150), *range(150, len(whole), len(whole) // 40), len(whole) - 2]:
        cut = whole[:length]
        saved("folder/cut", cut)
        for source in (cut, "folder", zipped({"cut": cut})) if cut != b"!<arch>\n" else ():
            with pytest.raises(hsamd.InputError, match="cut short"):
                held(source, target=TARGETS[0])


@pytest.mark.parametrize("options", [(), (WINDOWS,)])
def test_a_cut_library_gives_up_its_whole_code_objects(options):
    whole = hip(*options)
    first, second = (code_object.to_bytes() for code_object in hsamd.scan(whole))
    for length, expected in [(len(whole) - 1, [first, second]), (whole.index(second) + 99, [first])]:
        result = cli("extract", saved("cut", whole[:length]), "-o", length, status=2)
        assert [Path(path).read_bytes() for path in result.out.splitlines()] == expected
        assert "cut short" in result.err


def test_nesting_has_a_limit():
    data = compiled()
    for _ in range(20):
        data = zipped({"z": data})
    with pytest.raises(hsamd.InputError, match="nested more than 16"):
        held(data)


def test_extract_keeps_names_inside_unique_and_harmless():
    names = ["../../up.co", "/abs/up.co", "UP.co", "-rf", "con", "a\x1b[2J\n.co", "x" * 400]
    saved("k.zip", zipped({name: compiled() + bytes(index) for index, name in enumerate(names)}))
    saved("out/up.gfx906.co", "mine")
    written = cli("extract", "k.zip", "-o", "out").out.splitlines()
    assert written[:5] == [
        f"out/{n}.co" for n in ("up.gfx906-2", "up.gfx906-3", "UP.gfx906-4", "_-rf.gfx906", "_con.gfx906")
    ]
    assert [Path(path).read_bytes() for path in written] == [compiled() + bytes(index) for index in range(len(names))]
    assert Path("out/up.gfx906.co").read_text() == "mine"
    assert cli("extract", "k.zip", "-o", "out").out.splitlines() == written
    assert sorted(os.listdir()) == ["k.zip", "out"]


def test_extract_keeps_the_sound_entries_and_makes_no_folder_for_none():
    with pytest.raises(hsamd.InputError, match="cut short"):
        hsamd.extract(plain()[:-2000], "some")
    cli("extract", saved("text", "no code"), "-o", "none", status=2)
    assert len(os.listdir("some")) == 1 and not os.path.exists("none")


def test_an_interrupted_extract_removes_what_it_made():
    def interrupt(entry):
        if entry.target == TARGETS[1]:
            raise KeyboardInterrupt

    earlier = hsamd.extract(compiled(), "old")
    for folder in ("old", "new/deep"):
        with pytest.raises(KeyboardInterrupt):
            hsamd.extract(hsamd.scan(compiled(), plain(), on_progress=interrupt), folder)
    assert sorted(map(str, Path().rglob("*"))) == ["old", *earlier]


def test_a_name_stays_text():
    saved("=cmd\x1b[2J.co", compiled())
    assert (
        list(csv.reader(cli("list", "=cmd\x1b[2J.co", "--format", "csv").out.splitlines()))[1][0] == "'=cmd\\x1b[2J.co"
    )
    assert "\x1b" not in cli("list", ".").out + cli("dump", ".", ".").out


@pytest.mark.parametrize("llvm", [19, 22])
@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_clang_unbundles_our_bundles(llvm, options):
    objects = {target: compiled(gpu=target) for target in ("gfx90a:xnack+", "gfx90a:xnack-", "gfx1100")}
    cli("bundle", *(saved(f"{i}.co", data) for i, data in enumerate(objects.values())), *options, "-o", "all.hipfb")
    bundle = Path("all.hipfb").read_bytes()
    assert {target: unbundled(bundle, target, llvm) for target in objects} == objects


def test_a_bundle_cannot_hold_two_objects_for_one_gpu():
    with pytest.raises(hsamd.InputError, match="could not choose"):
        hsamd.bundle([compiled(gpu="gfx90a"), compiled(gpu="gfx90a:xnack+")])


def test_long_work_shows_progress_on_a_terminal_only():
    os.mkfifo("slow")
    ours, theirs = pty.openpty()
    with subprocess.Popen([sys.executable, "-m", "hsamd", "list", "slow"], stdout=-1, stderr=theirs) as process:
        with open("slow", "wb") as pipe:
            subprocess.run(["sleep", "0.6"])
            pipe.write(compiled())
        assert b"entries read" not in process.stdout.read()
    assert b"entries read: slow" in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)


def test_many_section_names_with_bundle_magic_are_no_damage():
    names = b"__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx906\0" * 200
    assert len(list(hsamd.scan(b"\0\1" + names + compiled()))) == 1


@pytest.mark.parametrize("target", ["absent", "../absent", "itself"])
@pytest.mark.parametrize("name", ["k.hsaco", "libk.so", "libk.so.1.2"])
def test_a_dangling_link_named_like_code_is_damage(name, target):
    saved("site/good.co", compiled())
    os.symlink("absent", "site/notes.txt")
    os.symlink(name if target == "itself" else target, f"site/{name}")
    result = cli("list", "site", status=2)
    assert f"{name}: is a symbolic link that cannot be followed" in result.err
    assert "good.co" in result.out and "notes.txt" not in result.err
