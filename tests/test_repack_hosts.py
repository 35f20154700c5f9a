"""Repacked libraries and programs, loaded against a stand-in runtime, with comgr judging what they hand over."""

import re
import struct
from hashlib import sha256
from pathlib import Path

import pytest

import hsamd
from hsamd.codeobj.fatbin import elf_layout, image
from tests.support import hosts, judges
from tests.support.containers import hip, with_section
from tests.support.fixtures import real_file, saved
from tests.support.hosts import GPUS, handed_to_comgr, linked

GNU, LLD, PACKED = "-fuse-ld=bfd", "-fuse-ld=lld", "-Wl,-z,pack-relative-relocs"
HUGE_PAGES = "-Wl,-z,max-page-size=0x200000"
FORMS = {
    "GNU ld.so": lambda: linked(GNU, "-shared"),
    "lld.so": lambda: linked(LLD, "-shared"),
    "gold.so": lambda: linked("-fuse-ld=gold", "-shared"),
    "GNU ld, packed relocations.so": lambda: linked(GNU, "-shared", PACKED),
    "lld, packed relocations.so": lambda: linked(LLD, "-shared", PACKED),
    "GNU ld, one segment for code and constants.so": lambda: linked(GNU, "-shared", "-Wl,-z,noseparate-code"),
    "GNU ld, 2 MiB pages.so": lambda: linked(GNU, "-shared", HUGE_PAGES),
    "lld, 2 MiB pages.so": lambda: linked(LLD, "-shared", HUGE_PAGES),
    "GNU ld, rdc.so": lambda: linked(GNU, "-shared", units=("-fgpu-rdc",)),
    "lld, rdc.so": lambda: linked(LLD, "-shared", units=("-fgpu-rdc",)),
    "lld, kept relocations.so": lambda: linked(LLD, "-shared", "-Wl,--emit-relocs"),
    "GNU ld, program": lambda: linked(GNU, "-pie"),
    "lld, program": lambda: linked(LLD, "-pie"),
    "GNU ld, fixed program": lambda: linked(GNU, "-no-pie"),
    "lld, fixed program": lambda: linked(LLD, "-no-pie"),
    "GNU ld, fixed program, rdc": lambda: linked(GNU, "-no-pie", units=("-fgpu-rdc",)),
}
TOOLS = [
    ("strip",),
    ("llvm-strip-22",),
    ("patchelf", "--add-rpath", "/a/long/path" * 40),
]


def only(found, *gpus):
    return [{gpu: digest for gpu, digest in bundle.items() if gpu in gpus} for bundle in found]


def build_id(path):
    return re.search(rb"Build ID: (\w+)", judges.run("readelf", "-n", path))[1]


def after_each_tool(path):
    for number, tool in enumerate(TOOLS):
        copy = saved(f"{number}/{path}", Path(path).read_bytes())
        judges.run(*tool, copy)
        yield copy


def larger_code(path):
    """The source of one code object, and the same with 40 kB more of metadata."""
    source = next(row.source for row in hsamd.list_entries(path) if row.target == "gfx90a")
    return source, hsamd.set_fields(source, {".vec_type_hint": "x" * 40_000})


@pytest.mark.parametrize("form", FORMS)
def test_a_shrunk_file_hands_over_the_kept_code_alone(form):
    before = handed_to_comgr(path := saved(form, FORMS[form]()))
    assert before and all(bundle.keys() == set(GPUS) for bundle in before)
    result = hsamd.repack(path, small := f"small {form}", keep="gfx90a")
    assert (result.untouched, result.size_after) == ([], Path(small).stat().st_size)
    assert result.size_after <= result.size_before - 8192
    assert build_id(small) == build_id(path)
    assert judges.run("llvm-dwarfdump-22", "-", input=Path(small).read_bytes()) == judges.run(
        "llvm-dwarfdump-22", "-", input=FORMS[form]()
    )
    for one in (small, *after_each_tool(small)):
        assert handed_to_comgr(one) == only(before, "gfx90a"), one


@pytest.mark.parametrize("form", FORMS)
def test_new_code_may_be_larger(form):
    before = handed_to_comgr(path := saved(form, FORMS[form]()))
    source, new = larger_code(path)
    old = sha256(hsamd.load(source).to_bytes()).hexdigest()
    expected = [{gpu: sha256(new).hexdigest() if one == old else one for gpu, one in by.items()} for by in before]
    hsamd.repack(path, large := f"large {form}", replace={source: new})
    for one in (large, *after_each_tool(large)):
        assert handed_to_comgr(one) == expected != before, one
    hsamd.repack(large, large, keep="gfx90a")
    assert handed_to_comgr(large) == only(expected, "gfx90a")


@pytest.mark.parametrize("form", ["GNU ld.so", "lld, rdc.so", "lld, fixed program"])
def test_compressing_and_back(form):
    before = handed_to_comgr(path := saved(form, FORMS[form]()))
    result = hsamd.repack(path, packed := f"packed {form}", compress=True)
    assert result.rocm == "6.2 or later"
    assert {row.compression for row in hsamd.list_entries(packed)} == {"zstd"}
    assert handed_to_comgr(packed) == before
    hsamd.repack(packed, fewer := f"fewer {form}", drop="gfx906")
    assert handed_to_comgr(fewer) == only(before, "gfx90a", "gfx1030")
    hsamd.repack(packed, plain := f"plain {form}", compress=False)
    assert {row.compression for row in hsamd.list_entries(plain)} == {None}
    assert handed_to_comgr(plain) == before


@pytest.mark.parametrize("form", ["GNU ld.so", "lld.so", "GNU ld, program", "lld, fixed program"])
def test_files_that_were_stripped_or_patched_first(form):
    before = handed_to_comgr(path := saved(form, FORMS[form]()))
    for edited in after_each_tool(path):
        result = hsamd.repack(edited, edited, keep="gfx1030")
        assert result.size_after < result.size_before, edited
        assert handed_to_comgr(edited) == only(before, "gfx1030")


def test_what_the_own_runtime_could_not_load_is_refused():
    path = saved("k.so", linked(LLD, "-shared", major=5))
    with pytest.raises(
        hsamd.CheckError, match=r"k\.so!\.hip_fatbin.* own runtime could not load it.*libamdhip64\.so\.5"
    ):
        hsamd.repack(path, "packed.so", compress=True)
    assert not Path("packed.so").exists()
    assert hsamd.repack(path, "packed.so", compress=True, check=False).rocm == "6.2 or later"


def test_what_cannot_be_rewritten_stays_and_is_listed():
    bundle = hip("--cuda-device-only", targets=GPUS)
    files = {
        "in/data.so": (judges.lld(with_section(".rodata", bundle)), "own data"),
        "in/no wrappers.so": (judges.lld(with_section(".hip_fatbin", bundle)), "no wrappers"),
        "in/trailer.so": (linked(LLD, "-shared") + b"a payload of its own", "other data follows"),
        "in/unlinked.o": (hip(targets=GPUS), "not linked"),
    }
    sizes = {saved(name, data): sum(row.size for row in hsamd.list_entries(data)) for name, (data, _) in files.items()}
    result = hsamd.repack("in", "out", keep="gfx90a")
    assert {part.source: part.size for part in result.untouched} == sizes
    for source, _, reason in result.untouched:
        assert files[source][1] in reason
        assert Path("out", Path(source).name).read_bytes() == files[source][0]


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (image.Image, "_repointed", lambda values: {place: value + 4096 for place, value in values.items()}),
        (image.Image, "_repointed", lambda values: dict.fromkeys(values, max(values.values()))),
        (elf_layout.Layout, "splices", lambda splices: [*splices, (0x900, 1, [b"\xa5"])]),
        (elf_layout.Layout, "segments", lambda segments: [one._replace(flags=7) for one in segments]),
        (elf_layout.Layout, "addresses_of_tables", lambda values: {}),
    ],
    ids=["pointers", "swapped bundle", "a host's byte", "permissions", "moved tables"],
)
def test_a_mistake_of_ours_writes_nothing(monkeypatch, owner, name, fault):
    path, right = saved("k.so", linked(GNU, "-shared")), getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: fault(right(*arguments)))
    with pytest.raises(hsamd.OutputError, match="not as it should be"):
        hsamd.repack(path, "small.so", keep="gfx90a")
    assert [one.name for one in Path().iterdir()] == ["k.so"]


def wrapped_bundles(path):
    """What the wrappers of a DLL point at, by llvm-readobj's sections."""
    text, data = judges.run("llvm-readobj-22", "--file-headers", "--sections", path).decode(), Path(path).read_bytes()
    base = int(re.search(r"ImageBase: (\w+)", text)[1], 0)
    fields = r"Name: (\S+) .*\n.*Size: (\w+)\n.*Address: (\w+)\n.*\n.*RawData: (\w+)"
    sections = [(name, *(int(one, 0) for one in figures)) for name, *figures in re.findall(fields, text)]
    wrappers = next(data[offset:][:size] for name, size, _, offset in sections if name == ".hipFatB")
    for (pointer,) in struct.iter_unpack("<8xQ8x", wrappers):
        for _, size, address, offset in sections:
            if 0 <= pointer - base - address < size:
                yield data[offset:][pointer - base - address : size].hex()


def checksum_is_right(data):
    place = struct.unpack_from("<I", data, 60)[0] + 88
    total = 0
    for (word,) in struct.iter_unpack("<H", data[:place] + data[place + 4 :]):
        total = (total + word & 0xFFFF) + (total + word >> 16)
    return struct.unpack_from("<I", data, place)[0] == total + len(data)


def test_a_dll_has_its_freed_bytes_zeroed_and_may_grow():
    before = judges.hip_finds(GPUS, bundles=list(wrapped_bundles(path := saved("k.dll", hosts.dll()))))
    assert len(before) == 2 and checksum_is_right(hosts.dll())
    hsamd.repack(path, "small.dll", keep="gfx90a")
    small = Path("small.dll").read_bytes()
    assert len(small) == len(hosts.dll()) and b"gfx1030" not in small and checksum_is_right(small)
    assert judges.hip_finds(GPUS, bundles=list(wrapped_bundles("small.dll"))) == only(before, "gfx90a")
    source, new = larger_code(path)
    hsamd.repack(path, "large.dll", replace={source: new})
    first, second = judges.hip_finds(GPUS, bundles=list(wrapped_bundles("large.dll")))
    assert (first, second) == (before[0] | {"gfx90a": sha256(new).hexdigest()}, before[1])
    assert checksum_is_right(Path("large.dll").read_bytes())
    assert len(list(hsamd.list_entries("large.dll"))) == 6


def test_a_signed_dll_is_refused():
    data = bytearray(hosts.dll())
    struct.pack_into("<II", data, struct.unpack_from("<I", data, 60)[0] + 24 + 112 + 4 * 8, len(data), 8)
    with pytest.raises(hsamd.NotSupportedError, match=r"k\.dll: is signed"):
        hsamd.repack(saved("k.dll", bytes(data) + struct.pack("<IHH", 8, 0x200, 2)), "out.dll", keep="gfx90a")


@pytest.mark.parametrize(("name", "count", "limit"), [("rocrand", 1, 17e6), ("rocsparse", 111, 205e6)])
def test_shipped_libraries(name, count, limit):
    targets = ["gfx90a:xnack-", "gfx1030"]
    before = handed_to_comgr(real_file(name), targets, major=5)
    assert len(before) >= count and all(len(bundle) == 2 for bundle in before)
    assert hsamd.repack(real_file(name), "small.so", keep="gfx1030").size_after < limit
    assert build_id("small.so") == build_id(real_file(name))
    for one in ("small.so", *(after_each_tool("small.so") if name == "rocrand" else ())):
        assert handed_to_comgr(one, targets, major=5) == only(before, "gfx1030")
    Path("small.so").unlink()


def test_a_library_with_nothing_for_the_kept_gpu_is_named_and_still_does_not_fit():
    saved("in/k.so", linked(LLD, "-shared"))
    saved("in/k.hipfb", hip("--cuda-device-only", targets=("gfx942",)))
    with pytest.warns(hsamd.Remark, match=r"in/k\.so: no code is left in 2 of its 2 bundles"):
        hsamd.repack("in", "out", keep="gfx942")
    assert handed_to_comgr("out/k.so") == [{}, {}]
    assert [verdict.fits for verdict in hsamd.check_gpu("out", "gfx942")] == [True, False]
