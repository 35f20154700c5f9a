"""Registers that are read or overwritten before the wait for their load."""

import os
import random
import re
import struct
from collections import Counter, defaultdict
from itertools import accumulate, islice

import pytest

import hsamd
from hsamd.checks.waits import EarlyRead, early_reads
from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.code import reader_for
from hsamd.codeobj.isa.decoder import decoder_for
from hsamd.codeobj.kernel import Program
from tests.support import judges
from tests.support.fixtures import real_file
from tests.support.wait_cases import CASES, assembled

COMPILED = ["rocsparse", "rocrand", "bitsandbytes", "bitsandbytes-windows", "hsa-runtime", "onnxruntime"]
STEPS = {"rocsparse": 23, "bitsandbytes": 11, "bitsandbytes-windows": 11, "onnxruntime": 23}
"""Of a large library, every so many objects are read, unless HSAMD_ALL_CODE is set."""
NOP = struct.pack("<I", 0xBF800000)
MEMORY_WAIT = re.compile(r"s_waitcnt$|s_wait_(load|sample|bvh|ds|km|storecnt_ds)cnt")
# For gfx942.
LOAD_V0 = struct.pack("<II", 0xDC508000, 0x007F0008)
READ_V0 = struct.pack("<I", 0x7E0E0300)
END = struct.pack("<I", 0xBF810000)


def opened(data):
    return AmdgpuElf(memoryview(data))


def branch(words):
    return struct.pack("<hH", words, 0xBF84)


def read(data, gpu="gfx942"):
    return reader_for(decoder_for(gpu)).read(data)


def offsets(code):
    return list(accumulate(map(len, code.encodings), initial=0))[:-1]


def functions(data, seen=None):
    """The name, code and far jumps of each, but for those whose code has been seen."""
    program, seen = Program(opened(data)), {} if seen is None else seen
    for function in (function for group in program.functions.values() for function in group):
        decoder, contents = program.decoder(function), bytes(program.code_of(function))
        if decoder and seen.setdefault(hash((decoder, contents)), function) is function:
            code = reader_for(decoder).read(contents)
            yield function.name, code, calls_of(program, function, code).far_jumps


@pytest.mark.parametrize(("gpu", "name"), [(gpu, name) for gpu, cases in CASES.items() for name in cases])
def test_case(gpu, name):
    program = Program(opened(assembled(gpu)))
    (function,) = [function for (function,) in program.functions.values() if function.name == name]
    code = read(bytes(program.code_of(function)), gpu)
    statements = dict(zip(offsets(code), CASES[gpu][name].split(" / "), strict=True))
    loads = [offset for offset, statement in statements.items() if statement.endswith("<")]
    readers = {offset: text.split(" > ")[1].split() for offset, text in statements.items() if " > " in text}
    assert early_reads(code, {}) == [
        EarlyRead(offset, tuple(registers), load, counter, overwrites="overwritten" in name)
        for load, (offset, (counter, *registers)) in zip(loads, readers.items(), strict=True)
    ]


def test_far_jumps_are_followed():
    code = read(LOAD_V0 + struct.pack("<I", 0xBE801D04) + END + READ_V0)
    assert code.at(8).text == "s_setpc_b64 s[4:5]"
    assert early_reads(code, {}) == []
    assert early_reads(code, {8: 16}) == [EarlyRead(16, ("v0",), 0, "vmcnt")]


def test_each_missing_wait_is_found():
    assert [found.offset for found in early_reads(read((LOAD_V0 + READ_V0) * 3), {})] == [8, 20, 32]


@pytest.mark.parametrize("gpu", CASES)
@pytest.mark.parametrize("size", [0, 3, 4001])
def test_any_bytes_will_do(gpu, size):
    for seed in range(5):
        code = read(random.Random(seed).randbytes(size), gpu)
        assert all(code.starts_instruction(found.offset) for found in early_reads(code, {}))


@pytest.mark.timeout(30)
def test_tangled_flow_ends():
    rng, count = random.Random(0), 5000
    tangle = b"".join(LOAD_V0 + branch(3 * (rng.randrange(count) - index - 1)) for index in range(count))
    with pytest.warns(hsamd.Remark, match="tangled"):
        assert [found.offset for found in early_reads(read(tangle + LOAD_V0 + READ_V0), {})] == [len(tangle) + 8]


SOURCE = """
__attribute__((noinline)) float pick(float *p, int i) { return p[i] * p[i + 7]; }
__attribute__((noinline)) float tail(float *p, int i) { return pick(p, *(int *)p + i); }
kernel void k(global float *g, local float *l, global half *h, constant short *c, int n) {
    int id = __builtin_amdgcn_workitem_id_x();
    float own[40], sum = 0;
    for (int i = 0; i < n; i++) own[i % 40] = l[i] = g[i * id] + __builtin_load_halff(h + i) + c[i];
    __builtin_amdgcn_s_barrier();
    float *p = id & 1 ? (float *)g : id & 2 ? (float *)l : (float *)own;
    for (int i = 0; i < n; i++) sum += p[i] * p[i + id] + g[i + id] + (p[2 * i] > 0 ? tail(p, i) : l[i]);
    g[__atomic_fetch_add((int *)p, 1, __ATOMIC_SEQ_CST)] = sum + __builtin_readcyclecounter();
}
"""


@pytest.mark.parametrize("gpu", ["gfx803", "gfx900", "gfx90a", "gfx950", "gfx1010", "gfx1100", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("options", ["-O0", "-O2", "-O2 -mllvm -amdgpu-s-branch-bits=5"])
def test_nothing_with_calls_generic_pointers_and_far_jumps(gpu, options):
    for name, code, far_jumps in functions(judges.opencl(SOURCE, gpu, *options.split())):
        assert early_reads(code, far_jumps) == [], name


def test_a_split_work_group_does_not_wait_for_lds():
    for name, code, far_jumps in functions(judges.opencl(SOURCE, "gfx90a", "-mtgsplit")):
        assert early_reads(code, far_jumps), name
        assert early_reads(code, far_jumps, tg_split=True) == [], name


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("library", COMPILED)
def test_nothing_in_compiler_output(library):
    seen, step = {}, 1 if os.environ.get("HSAMD_ALL_CODE") else STEPS.get(library, 1)
    found = [
        (str(code_object.target_id), name, early)
        for code_object in islice(hsamd.scan(real_file(library)), 0, None, step)
        for name, code, far_jumps in functions(code_object.to_bytes(), seen)
        for early in early_reads(code, far_jumps)
    ]
    assert seen
    assert found == []


@pytest.mark.slow
def test_waits_that_are_taken_out_are_caught():
    """400 draws of a function and one of its waits, for each family."""
    rng, families = random.Random(0), defaultdict(list)
    for library, share in {"bitsandbytes": 1, "rocrand": 1, "hsa-runtime": 1, "rocsparse": 0.1}.items():
        for code_object in hsamd.scan(real_file(library)):
            program = Program(opened(code_object.to_bytes())) if rng.random() < share else None
            for group in program.functions.values() if program else ():
                if group[0].size and (decoder := program.decoder(group[0])):
                    families[decoder.isa.table].append((program, group[0]))
    del families["gfx8"]  # its flat loads may reach LDS, but the rule cannot tell which
    assert set(families) == {"gfx9", "gfx10", "gfx11", "gfx12", "gfx1250"}
    for family, members in sorted(families.items()):
        findings = Counter()
        for program, function in rng.choices(members, k=400):
            reader = reader_for(program.decoder(function))
            code = reader.read(bytes(program.code_of(function)))
            if waits := [offset for offset in offsets(code) if MEMORY_WAIT.match(code.at(offset).form.mnemonic)]:
                wait = rng.choice(waits)
                without = reader.read(code.data[:wait] + NOP + code.data[wait + 4 :])
                findings[len(early_reads(without, calls_of(program, function, code).far_jumps))] += 1
        print(family, "by number of findings:", dict(findings))
        assert findings[0] <= 0.15 * findings.total(), family
        assert findings[0] + findings[1] >= 0.99 * findings.total(), family
