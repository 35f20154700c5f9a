"""`disasm --format asm`, then `link`."""

import random
import re
from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd.lowering.assembler import process
from tests.support import judges
from tests.support.fixtures import EXAMPLES, ROOT, assembly, real_file
from tests.support.round_trip import Image, assert_round_trip, back, code_bytes, out

pytest.importorskip("ziglang")

PROGRAM = """
constant int table[8] = {3, 1, 4, 1, 5, 9, 2, 6};
global int counter, filled[4] = {7, 8, 9, 10};
global int *global pointers[2] = {&counter, &filled[2]};
__attribute__((visibility("default"))) global int shared = 5;
extern __attribute__((visibility("default"))) global int elsewhere;
static __attribute__((noinline)) int inner(int x) { return table[x & 7] + shared; }
__attribute__((noinline, visibility("default"))) int outer(int x) { return x > 3 ? inner(x) * 3 : counter++; }
kernel void first(global int *out, int n) { for (int i = 0; i < n; i++) out[i] = outer(out[i]) + *pointers[i & 1]; }
kernel void second(global int *out) { if (*out) *out = inner(*out) + elsewhere + filled[3]; }
"""


def with_code(code, gpu="gfx1100"):
    return back(assembly().replace("  s_endpgm", f"{code}\n  s_endpgm").replace("gfx1100", gpu))


def test_an_example_comes_back():
    original = (EXAMPLES / "saxpy.co").read_bytes()
    again = hsamd.link(out(original).encode())
    assert code_bytes(again) == code_bytes(original)
    assert judges.raw_notes(again) == judges.raw_notes(original)


@pytest.mark.parametrize("gpu", ["gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_calls_tables_and_pointers(gpu):
    text = assert_round_trip(judges.lld(judges.opencl(PROGRAM, gpu)))
    assert all(part in text for part in ("table@rel", ".quad elsewhere", ".quad filled+8", ".amdhsa_kernel second"))


@pytest.mark.parametrize(
    ("gpu", "options"),
    [
        ("gfx1100", ["-mwavefrontsize64"]),
        ("gfx11-generic", []),
        ("gfx90a:xnack+", ["-mcode-object-version=4"]),
        ("gfx1100", ["-O0", "-g"]),
    ],
)
def test_other_ways_to_compile(gpu, options):
    assert_round_trip(judges.lld(judges.opencl(PROGRAM, gpu, *options)))


@pytest.mark.parametrize("gpu", ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_far_branches(gpu):
    text = assert_round_trip(judges.lld(judges.opencl(PROGRAM, gpu, "-mllvm", "-amdgpu-s-branch-bits=5")))
    assert re.search(r"\.L\w+(@rel|-\(\.\+12\))", text)


def test_source_lines_are_comments():
    original = judges.lld(judges.opencl('#line 1 "odd\\n.err */.cl"' + PROGRAM, "gfx942", "-g"))
    text = out(original, source=True)
    assert re.search(r"^// .*\.cl:8", text, re.MULTILINE)
    assert back(text) == back(out(original))


@pytest.mark.parametrize("edit", ["", "  .fill 3000, 4, 0xbf800001\n"], ids=["as it is", "grown by pages"])
def test_the_runtime_loads_what_comes_back(edit):
    original = judges.lld(judges.opencl(PROGRAM.replace(" + elsewhere", ""), "gfx942"))
    again = hsamd.link(out(original).replace("\nfirst:\n", "\nfirst:\n" + edit, 1).encode())
    assert judges.comgr(again)["metadata"] == judges.comgr(original)["metadata"]
    loaded = judges.rocr(again)
    assert loaded["kernels"] == judges.rocr(original)["kernels"]
    pointers = Image(again).pointers
    assert len(pointers) >= 2
    for place, target in pointers.items():
        assert int.from_bytes(loaded["image"][place : place + 8], "little") == loaded["base"] + target


@pytest.mark.parametrize("option", ["--no-rosegment", "-zseparate-code", "-zmax-page-size=65536", "--hash-style=gnu"])
def test_other_layouts_give_the_same_code(option):
    original = judges.lld(judges.opencl(PROGRAM, "gfx942"), options=[option])
    assert code_bytes(back(out(original))) == code_bytes(original)


def test_the_second_entry_stays_256_bytes_in():
    source = "kernel void k(global int *out, int n) { *out = n; }"
    original = judges.lld(judges.opencl(source, "gfx942", "-mllvm", "-amdgpu-kernarg-preload-count=2"))
    text = assert_round_trip(original)
    assert code_bytes(back(text.replace("\nk:\n", "\nk:\n  s_nop 1\n")))[256:] == code_bytes(original)[256:]
    with pytest.raises(hsamd.Error, match=r"\.org"):
        back(text.replace("\nk:\n", "\nk:\n" + "  s_nop 1\n" * 64))


@pytest.mark.slow
def test_shipped_code():
    assert_round_trip(next(iter(hsamd.scan(real_file("rocrand"), target="gfx1030"))).to_bytes())
    for one in random.Random(0).sample(list(hsamd.scan(real_file("aiter"))), 5):
        assert_round_trip(one.to_bytes())


def test_bits_that_text_would_lose():
    original = with_code("  .long 0xd5030001, 0x02020501")  # 0x80 in the unused third source
    text = out(original)
    assert "  .long 0xd5030001, 0x02020501  // v_add_f32_e64 v1, v1, v2" in text
    assert code_bytes(back(text)) == code_bytes(original)


def test_a_descriptor_that_no_directives_give():
    original = bytearray(with_code(""))
    start = ELFFile(BytesIO(original)).get_section_by_name(".rodata")["sh_offset"]
    original[start + 30] = 1
    assert "// As bytes, since reserved byte 30" in assert_round_trip(bytes(original))


def test_metadata_that_the_assembler_refuses():
    original = with_code("").replace(b".sgpr_count", b".sgpr_other")
    assert "The metadata as bytes" in assert_round_trip(original)


def test_odd_names():
    original = with_code('  s_branch "v0"\n"v0":\n"a b;c":\nXXXXXXXX:').replace(b"XXXXXXXX", b'"\n.err\n"')
    text = out(original)
    assert '"a b;c":' in text
    assert "\n.err" not in text
    assert code_bytes(back(text)) == code_bytes(original)


SUM = "s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, {}\ns_addc_u32 s1, s1, 0\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("s_getpc_b64 s[0:1]", "is not followed by the sum"),
        (SUM.format("s4"), "is not followed by the sum"),
        (SUM.format("lit(12)").replace("s_addc", "s_cmp_eq_u32 s4, 0\ns_addc"), "is not followed by the sum"),
        (SUM.format("lit(12)"), "is code but no function's start"),
        (SUM.format("0x100000"), "is outside the object's code and data"),
        ("s_branch 1\nv_mov_b32 v0, 0x12345", "is inside an instruction"),
        ("s_branch 1\n" + SUM.format("lit(16)") + "s_setpc_b64 s[0:1]", "inside the instructions that work out"),
        ("s_branch 1000", "is outside the object's code"),
        (".long 0xffffffff", "is no instruction"),
    ],
)
def test_a_refusal_names_the_address(code, reason):
    original = with_code("here:\n" + code)
    (symbol,) = ELFFile(BytesIO(original)).get_section_by_name(".symtab").get_symbol_by_name("here")
    with pytest.raises(hsamd.Error, match=f"at {symbol['st_value']:#x}, .*{reason}"):
        out(original)


def test_one_file_is_one_object():
    several = [EXAMPLES / "saxpy.co", ROOT / "tests/prebuilt/clear.co"]
    with pytest.raises(hsamd.Error, match="holds one code object"):
        out(several)
    assert out(several, kernel="clear") == out(several[1])


@pytest.mark.parametrize(
    ("path", "reason"), [("examples/saxpy.o", "is not linked"), ("tests/prebuilt/opencl-clang14-v3.co", "from V4 on")]
)
def test_what_link_could_not_give_back(path, reason):
    with pytest.raises(hsamd.Error, match=reason):
        out(ROOT / path)


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(process, "find_spec", lambda name: None)
    with pytest.raises(hsamd.Error, match=r"hsamd\[asm\]"):
        out(EXAMPLES / "saxpy.co")
