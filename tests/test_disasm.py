"""The `disasm` command, held to llvm-objdump and llvm-symbolizer."""

import json
import os
import re
from itertools import islice

import pytest

import hsamd
from hsamd.disassembly import parts
from hsamd.io import workers
from tests.support import judges
from tests.support.fixtures import EXAMPLES, cli, compiled, on_a_terminal, real_file, saved

SAXPY = EXAMPLES / "saxpy.co"
SOURCE = """__attribute__((noinline)) float helper(float x) { return x * x + 1; }
__attribute__((noinline)) float unused(float x) { return x - 3; }
static float twice(global float *p, int i) {
  return 2 * p[i];
}
kernel void first(global float *out, int count) {
  for (int i = 0; i < count; i++)
    out[i] = helper(twice(out, i + 1));
}
kernel void second(global int *flag) { *flag = 1; }
"""


def built(gpu="gfx1100", *options, linked=True):
    code_object = judges.opencl(SOURCE, gpu, "-cl-kernel-arg-info", *options)
    return judges.lld(code_object) if linked else code_object


def rows(given, **options):
    return json.loads(hsamd.disasm(given, format="json", **options))


def objdump(code_object, *options):
    listing = judges.run("llvm-objdump-22", "-d", *options, saved("judged.co", code_object)).decode()
    return [(int(address, 16), text.strip()) for text, address in re.findall(r"(?m)^\t(.*?) *// (\w+):", listing)]


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(
    ("gpu", "compiling", "judging"),
    [
        ("gfx803", [], []),
        ("gfx942", [], []),
        ("gfx1030", ["-mwavefrontsize64"], ["--mattr=+wavefrontsize64"]),
        ("gfx1100", ["-ffunction-sections"], []),
        ("gfx1201", [], ["--mattr=+real-true16"]),
        ("gfx1250", [], ["--mattr=+real-true16"]),
    ],
)
def test_json_has_the_rows_of_llvm_objdump(gpu, compiling, judging, linked):
    code_object = built(gpu, *compiling, linked=linked)
    assert [(row["address"], row["text"]) for row in rows(code_object)] == objdump(code_object, *judging)


@pytest.mark.parametrize(("name", "target"), [("rocrand", "gfx1030"), ("bitsandbytes", "gfx1250"), ("aiter", "gfx950")])
def test_shipped_objects_have_the_rows_of_llvm_objdump(name, target):
    options = ["--mattr=+real-true16"] * target.startswith("gfx12")
    sample = [one.to_bytes() for one in islice(hsamd.scan(real_file(name), target=target), 4)]
    assert sample
    for code_object in sample:
        theirs = [(at, re.sub(r"(s_c?branch\w*) .*", r"\1", text)) for at, text in objdump(code_object, *options)]
        assert [
            (row["address"], re.sub(r"(s_c?branch\w*) .*", r"\1", row["text"])) for row in rows(code_object)
        ] == theirs


def test_a_row():
    assert json.loads(cli("disasm", SAXPY, "--format", "json").out)[0] == {
        "source": str(SAXPY),
        "function": "saxpy",
        "address": 0x1700,
        "bytes": "c00002c018000000",
        "text": "s_load_dword s3, s[0:1], 0x18",
        "file": None,
        "line": None,
    }


@pytest.mark.parametrize("linked", [True, False])
def test_the_listing_names_arguments_callees_and_targets(linked):
    listing = hsamd.disasm(built(linked=linked), kernel="first")
    assert re.search(r"s_load_b\d+ .*// (out|count)", listing)
    assert re.search(r"s_swappc_b64 .*// helper\n", listing)
    assert set(re.findall(r"(?m)^(\w+):", listing)) == {"first", "helper"}
    targets = set(re.findall(r"branch\w* (\S+)", listing))
    assert targets and targets == set(re.findall(r"(?m)^(\.L\w+):", listing))


def test_the_header_of_a_v2_kernel_is_not_taken_for_code():
    code_object = compiled(14, 2)
    found = rows(code_object)
    assert {kernel.address for kernel in hsamd.load(code_object).kernels} <= {row["address"] for row in found}
    first, second = sorted(hsamd.load(code_object).kernels, key=lambda kernel: kernel.address)[:2]
    assert first.address + len(first.code) <= second.address - 256
    assert not [row for row in found if row["text"].startswith(".long")]


def test_names_are_demangled_and_stay_text():
    source = '.text\n.type _Z1fi,@function\n_Z1fi: s_endpgm\n.type "aXb",@function\n"aXb": s_endpgm'
    listing = hsamd.disasm(judges.assemble(source, "gfx942").replace(b"aXb", b"a\x1bb"))
    assert "\nf(int):" in listing and "\x1b" not in listing


def test_source_lines_are_those_of_llvm_symbolizer():
    path = saved("lines.co", built("gfx942", "-g"))
    found = [row for row in rows(path, source=True) if row["function"] == "first"]
    addresses = "\n".join(hex(row["address"]) for row in found)
    answers = judges.run("llvm-symbolizer-22", "--output-style=JSON", f"--obj={path}", input=addresses).splitlines()
    assert [row["line"] for row in found] == [json.loads(answer)["Symbol"][0]["Line"] for answer in answers]
    assert re.search(r":4 in twice\n//   inlined at \S+:8 in", cli("disasm", path, "--source").out)


def test_source_says_when_there_are_no_lines():
    assert "has no line information" in cli("disasm", SAXPY, "--source").err


@pytest.mark.parametrize("address", ["0x1750", "0x1754", "5968", "saxpy+0x50", "0x7f0000001750-0x7f0000000000"])
def test_at_marks_the_instruction_that_holds_the_address(address):
    out = cli("disasm", SAXPY, "--at", address).out
    assert re.search(r"is in saxpy\+0x5[04]\n", out)
    assert re.findall(r"=> +(\w+)", out) == ["0x1750"]


def test_at_takes_a_uri_and_gives_the_line():
    code_object = built("gfx942", "-g")
    path = os.path.abspath(saved("host.bin", bytes(4096) + code_object))
    load = next(row for row in rows(code_object, kernel="first") if row["text"].startswith("global_load"))
    uri = f"file://{path}#offset=0x1000&size={len(code_object)}"
    assert re.search(r"is in first\+0x\w+\n// \S+:4 in twice", cli("disasm", uri, "--at", hex(load["address"])).out)
    (place,) = hsamd.locate(uri, load["address"])
    assert (place.function, [frame.line for frame in place.frames[:2]]) == ("first", [4, 8])


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("0x10", "whose code is at 0x1700"),
        ("0x7f0000001750", "take off the code object's load base"),
        ("saxpy+0x5000", "past the end of that function"),
        ("absent+4", "no function matches 'absent'"),
        ("12+", "is no address"),
    ],
)
def test_an_address_that_is_in_no_code(address, message):
    assert message in cli("disasm", SAXPY, "--at", address, status=2).err


def test_a_gpu_without_tables_gives_status_2_after_the_others():
    result = cli("disasm", saved("old.co", compiled(gpu="gfx700")), SAXPY, status=2)
    assert "old.co: cannot disassemble code for gfx700" in result.err
    assert "s_endpgm" in result.out


def test_only_a_terminal_gets_colour():
    assert "\x1b[" in on_a_terminal("disasm", SAXPY)
    assert "\x1b" not in cli("disasm", SAXPY).out


@pytest.mark.parametrize("format", ["listing", "json"])
def test_workers_give_the_text_of_one_process(format, monkeypatch):
    code_object = built()
    alone = hsamd.disasm([code_object] * 3, format=format)
    monkeypatch.setattr(parts, "PART_SIZE", 64)
    monkeypatch.setattr(workers, "OWN_START", 0)
    monkeypatch.setattr(workers, "WORTH_FORKING", 0)
    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    assert hsamd.disasm(hsamd.scan([code_object] * 3, processes=2), format=format) == alone
    assert forks
