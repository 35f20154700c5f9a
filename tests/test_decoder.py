"""The decoder, against llvm-objdump, against compiled code, and on any bytes."""

import os
import random
import re
import subprocess
from collections import defaultdict
from functools import cache, reduce
from itertools import islice
from operator import attrgetter, or_

import pytest

import hsamd
from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.code import Reader, Role, reader_for, searcher
from hsamd.codeobj.isa.decoder import LONGEST, decoder_for
from hsamd.codeobj.isa.forms import Form
from hsamd.codeobj.isa.instruction import instructions
from hsamd.codeobj.isa.pointers import kernarg_loads
from hsamd.codeobj.isa.table import decodable_gpus
from tests.support import disassembly, judges
from tests.support.disassembly import functions_of, program_of
from tests.support.fixtures import RANDOM_SAMPLES, random_code, real_file
from tests.support.instruction_cases import ACCESSES, OPERATIONS, TRANSFERS

every_instruction_set = pytest.mark.parametrize(("gpu", "wave"), disassembly.instruction_sets())
S_NOP = bytes.fromhex("000080bf")
FAMILIES = ["gfx803", "gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]


def forms(gpu, wave):
    return [row for prefix in range(64) for row in decoder_for(gpu, wave).isa.rows(prefix)]


def with_random_operands(row, chance):
    """Sparse bits give plain operands, and dense ones give literals and modifiers."""
    bits = chance.getrandbits(8 * LONGEST)
    if chance.random() < 0.6:
        bits &= chance.getrandbits(8 * LONGEST)
    return (bits & ~row.mask | row.bits).to_bytes(LONGEST, "little")


def with_a_harmless_tail(decoder, sample):
    """Random bytes after the instruction would crash llvm-objdump more often. A wrong size still shows."""
    operation = decoder.decode(sample)
    return sample if operation.form.kind == "invalid" else (operation.encoding + S_NOP * 2)[:LONGEST]


def test_every_gpu_from_gfx8_up_has_tables():
    assert {gpu for gpu in judges.LLVM_22_GPUS if not gpu.startswith(("gfx6", "gfx7"))} <= set(decodable_gpus())
    assert decoder_for("gfx700") is None


def test_the_tables_have_the_gpus_that_llvm_lists():
    listed = subprocess.run(
        [judges.program("llc-22"), "-mtriple=amdgcn", "-mcpu=help"], capture_output=True, text=True, input=""
    )
    assert set(re.findall(r"Select the (gfx[189]\S+) processor", listed.stdout + listed.stderr)) == set(
        decodable_gpus()
    )


# Against llvm-objdump


@pytest.mark.parametrize(
    ("name", "stride"),
    [
        ("rocrand", 1),
        ("hsa-runtime", 1),
        ("aiter", 13),
        ("bitsandbytes", 13),
        ("bitsandbytes-windows", 13),
        ("rocsparse", 29),
        ("onnxruntime", 29),
    ],
)
@pytest.mark.timeout(3600)
def test_shipped_code_reads_as_in_llvm_objdump(name, stride):
    """A prime stride meets every target of a library. HSAMD_ALL_CODE=1 leaves out no object."""
    chosen = islice(hsamd.scan(real_file(name)), 0, None, 1 if os.environ.get("HSAMD_ALL_CODE") else stride)
    # llvm-objdump does not open objects of version 1.
    total, differences = disassembly.compare_distinct(each.to_bytes() for each in chosen if each.version != 1)
    print(f"{total:,} instructions")
    assert differences[:10] == []
    assert total > 50_000


@pytest.mark.parametrize(("gpu", "wave"), [("gfx950", 64), ("gfx1100", 64), ("gfx1201", 64), ("gfx1250", 32)])
def test_compiled_code_reads_as_in_llvm_objdump(gpu, wave):
    count, differences = disassembly.compare_object(random_code(gpu, wave, 13))
    assert differences[:10] == []
    assert count > 1000


@pytest.mark.slow
@every_instruction_set
def test_every_form_with_random_operands_reads_as_in_llvm_objdump(gpu, wave):
    chance = random.Random(f"{gpu} {wave}")
    samples = [with_random_operands(row, chance) for row in forms(gpu, wave)]
    samples = [with_a_harmless_tail(decoder_for(gpu, wave), sample) for sample in samples]
    count, differences = disassembly.compare_samples(gpu, wave, samples)
    unexplained = [one for one in differences if not is_known_departure(decoder_for(gpu, wave), *one)]
    assert unexplained[:10] == [], f"{len(unexplained)} of {count} differ"
    assert count - len(differences) > 0.93 * len(samples)


LANES = r"(dpp8|quad_perm):\S+"


def is_known_departure(decoder, sample, theirs, ours):
    """Where LLVM garbles an instruction, or the bits are nonsense in either reading."""
    operation = decoder.decode(bytes.fromhex(sample))
    lanes = operation.field("dpp8"), operation.field("dpp_ctrl")
    has_literal = len(operation.encoding) > operation.form.size
    return (
        ("/*Invalid" in theirs and re.search(r"/\*Invalid|f8f6f4|b96 ttmp|^\.long", ours))
        # LLVM does not widen an image's registers if they would be misaligned.
        or ("gfx90a" in decoder.isa.features and re.match(r"image_.*[va]\[\d*[13579]:", ours))
        or ours == f"{theirs} gds"  # LLVM hides the bit on a GPU that has no GDS
        or ours.replace("dst_unused:3", "dst_unused:UNUSED_PAD") == theirs
        or (ours.startswith("v_cndmask_b32_dpp") and re.search(r"vcc(_lo)?\|", theirs))
        # LLVM takes the wrong operand of these for a constant.
        or re.match(r"v_fmac_f\d+_e64_dpp", ours)
        or (re.sub(LANES, "", ours) == re.sub(LANES, "", theirs) and any(128 <= (lane or 0) < 256 for lane in lanes))
        or (ours.startswith("v_dual") and "lit64" in ours)
        or (has_literal and ("_dpp" in ours or len(operation.encoding) == operation.form.size + 8))
    )


def llvm_vectors():
    """The bytes of LLVM's tests, by the GPU and wave size of each command that runs them."""
    found = defaultdict(dict)
    for file in sorted(real_file("llvm-vectors").glob("*.txt")):
        text = file.read_text()
        lines = re.findall(r"^[ \t]*\[?(0x[^#\n]*)", text, re.MULTILINE)
        vectors = [bytes(int(byte, 16) for byte in re.findall(r"0x(\w+)", line)) for line in lines]
        for command, name in re.findall(r"RUN:(.*?-mcpu=(\S+).*)", text):
            gpu = {"carrizo": "gfx801", "tonga": "gfx802", "fiji": "gfx803"}.get(name, name)
            if decoder := decoder_for(gpu, 64 if "+wavefrontsize64" in command else 32):
                found[gpu, decoder.isa.wave] |= dict.fromkeys(vector for vector in vectors if len(vector) % 4 == 0)
    return found


def test_llvms_own_vectors_read_as_in_llvm_objdump():
    total = 0
    for (gpu, wave), vectors in llvm_vectors().items():
        count, differences = disassembly.compare_samples(gpu, wave, list(vectors))
        assert differences[:10] == [], (gpu, wave)
        total += count
    assert total > 290_000


# Any bytes


def step_by_step(decoder, data):
    operations, offset = {}, 0
    while offset < len(data):
        operations[offset] = decoder.decode(data[offset : offset + LONGEST])
        offset += len(operations[offset].encoding)
    return operations


@every_instruction_set
def test_any_bytes_decode_and_the_reader_agrees_with_single_steps(gpu, wave):
    chance, decoder = random.Random(f"{gpu} {wave}"), decoder_for(gpu, wave)
    rows = [row for row in chance.sample(forms(gpu, wave), 60) if row.mnemonic != "s_set_vgpr_msb"]
    whole = [decoder.decode(with_random_operands(row, chance)).encoding for row in rows]
    longest = max(whole, key=len)
    samples = [b"", chance.randbytes(403), b"".join(whole), b"\xff" * 8 + longest, longest[:4] + b"\xff" * 4]
    # A cut instruction comes before and after the whole one, since the reader remembers both.
    samples += [whole[0] + longest[:size] for size in [*range(len(longest) + 1), 4]]
    reader = Reader(decoder, attrgetter("text"))
    for data in samples:
        expected = step_by_step(decoder, data)
        code, texts = reader.described(data)
        assert b"".join(code.encodings) == data
        assert code.encodings == [operation.encoding for operation in expected.values()]
        assert texts == [operation.text for operation in expected.values()]
        assert [offset for offset in range(len(data)) if code.starts_instruction(offset)] == list(expected)
        assert [code.at(offset).text for offset in expected] == texts
        named = reduce(or_, (operation.reads | operation.writes for operation in expected.values()), 0)
        assert code.counts == registers.counts(named)


def test_what_is_no_instruction_is_shown_as_data():
    found = instructions(decoder_for("gfx906"), bytes.fromhex("ffffffff 000081bf 0102"))
    assert [(each.text, each.kind, each.flow) for each in found] == [
        (".long 0xffffffff", "invalid", "fault"),
        ("s_endpgm", "control", "end"),
        (".byte 0x01, 0x02", "invalid", "fault"),
    ]


@pytest.mark.parametrize(
    ("gpu", "wave", "kernels"),
    [*RANDOM_SAMPLES, ("gfx803", 64, 13), ("gfx950", 64, 13), ("gfx1030", 32, 13), ("gfx1201", 64, 13)],
)
def test_the_splitters_guess_fits_compiled_code(gpu, wave, kernels):
    """A wrong guess costs only time, so no other test would notice."""
    program = program_of(random_code(gpu, wave, kernels))
    assert len(program.functions) > kernels
    for function in functions_of(program).values():
        decoder, data = program.decoder(function), bytes(program.code_of(function))
        assert decoder.splitter.findall(data) == [each.encoding for each in step_by_step(decoder, data).values()]


# What instructions do


def halves(names):
    is_pair = ("vcc", "exec", "flat_scratch").__contains__
    return {name + half for name in names.split() for half in (("_lo", "_hi") if is_pair(name) else ("",))}


def cases(rows):
    return pytest.mark.parametrize("case", rows, ids=lambda case: f"{case[0]}/{case[1]} {case[3]}")


def only_instruction(gpu, wave, encoding, text):
    (instruction,) = instructions(decoder_for(gpu, wave), bytes.fromhex(encoding), 0x1000)
    assert instruction[:4] == (0x1000, bytes.fromhex(encoding), text, text.split()[0])
    return instruction


def test_the_cases_have_the_bytes_that_llvm_mc_gives():
    for gpu, wave, encoding, text, *_ in OPERATIONS + TRANSFERS + ACCESSES:
        program = program_of(judges.assemble(f".type f,@function\nf: {text}", gpu, *disassembly.features(gpu, wave)))
        assert program.code_of(functions_of(program)["f"]).hex() == encoding, text


@cases(OPERATIONS)
def test_kind_and_registers(case):
    instruction, (kind, reads, writes) = only_instruction(*case[:4]), case[4:]
    assert (instruction.kind, instruction.flow, instruction.target) == (kind, "next", None)
    assert (set(instruction.reads), set(instruction.writes)) == (halves(reads), halves(writes))


@cases(TRANSFERS)
def test_flow_and_target(case):
    instruction, (flow, distance, reads, writes) = only_instruction(*case[:4]), case[4:]
    assert (instruction.kind, instruction.flow) == ("control", flow)
    assert instruction.target == (None if distance is None else 0x1000 + distance)
    assert (set(instruction.reads), set(instruction.writes)) == (halves(reads), halves(writes))


@cases(ACCESSES)
def test_what_counts_as_a_store(case):
    gpu, wave, encoding, _, expected = case
    traits = decoder_for(gpu, wave).decode(bytes.fromhex(encoding)).form.traits
    assert traits & {"store", "atomic"} == set(expected.split()) - {"load"}
    assert "load" in traits or "load" not in expected


@pytest.mark.parametrize("gpu", FAMILIES)
def test_every_comparison_has_a_result(gpu):
    decoder, chance = decoder_for(gpu), random.Random(gpu)
    comparisons = [Form(decoder.isa, row) for row in forms(gpu, None) if row.mnemonic.startswith("v_cmp")]
    sample = chance.sample(comparisons, 300)
    assert [form.mnemonic for form in sample if not (form.written or form.implicit_writes)][:10] == []


def test_a_bank_setting_renumbers_the_vgprs_that_follow():
    move, set_banks, reset = "0103007e", "420086bf", "004286bf"
    data = bytes.fromhex(move + set_banks + move + reset + move)
    moves = list(instructions(decoder_for("gfx1250"), data))[::2]
    assert [(each.reads[-1], *each.writes) for each in moves] == [("v1", "v0"), ("v513", "v256"), ("v1", "v0")]
    assert reader_for(decoder_for("gfx1250")).read(data).counts.vgprs == 514


# Calls and kernel arguments

CALLERS = """
define internal void @local(ptr addrspace(1) %p) noinline { store volatile i32 1, ptr addrspace(1) %p  ret void }
define internal void @second(ptr addrspace(1) %p) noinline { store volatile i32 2, ptr addrspace(1) %p  ret void }
define hidden void @near(ptr addrspace(1) %p) noinline { store volatile i32 3, ptr addrspace(1) %p  ret void }
define void @shared(ptr addrspace(1) %p) noinline { store volatile i32 4, ptr addrspace(1) %p  ret void }
declare void @outside(ptr addrspace(1))
define hidden void @tail(ptr addrspace(1) %p) { tail call void @near(ptr addrspace(1) %p)  ret void }
define amdgpu_kernel void @direct(ptr addrspace(1) %p) {
  call void @second(ptr addrspace(1) %p)
  call void @near(ptr addrspace(1) %p)
  call void @local(ptr addrspace(1) %p)
  ret void
}
define amdgpu_kernel void @through_table(ptr addrspace(1) %p) {
  call void @shared(ptr addrspace(1) %p)
  call void @outside(ptr addrspace(1) %p)
  ret void
}
define amdgpu_kernel void @either(ptr addrspace(1) %p, i1 %which) {
  %f = select i1 %which, ptr @local, ptr @near
  call void %f(ptr addrspace(1) %p)
  ret void
}
"""


def read(program, name):
    function = functions_of(program)[name]
    code = reader_for(program.decoder(function)).read(bytes(program.code_of(function)))
    return code, calls_of(program, function, code)


@pytest.mark.parametrize("gpu", FAMILIES)
@pytest.mark.parametrize("stage", ["relocatable", "in sections", "linked"])
@pytest.mark.parametrize(
    ("caller", "names", "callees"),
    [
        ("direct", ["second", "near", "local"], {"second", "near", "local"}),
        ("through_table", ["shared", "outside"], {"shared"}),
        ("tail", ["near"], {"near"}),
        ("either", [], {"local", "near"}),
        ("near", [], set()),
    ],
)
def test_calls(gpu, stage, caller, names, callees):
    _, calls = read(callers(gpu, stage), caller)
    assert [name for _, name in sorted(calls.names.items())] == names
    assert {callee.name for callee in calls.callees} == callees
    assert calls.far_jumps == {}


@cache
def callers(gpu, stage):
    built = judges.llc(CALLERS, gpu, *["-function-sections"] * (stage == "in sections"))
    return program_of(judges.lld(built) if stage == "linked" else built)


FAR = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %skip = icmp eq i32 %n, 0
  br i1 %skip, label %done, label %loop
loop:
  call void asm sideeffect "s_sleep 1", ""()
  call void asm sideeffect ".rept 64\\0As_nop 0\\0A.endr\\0As_nop 0\\0As_nop 0\\0As_nop 0\\0As_nop 0", ""()
  %again = call i32 asm sideeffect "s_mov_b32 $0, 0", "=s"()
  %stop = icmp eq i32 %again, 0
  br i1 %stop, label %done, label %loop
done:
  call void asm sideeffect "s_sleep 2", ""()
  ret void
}
"""


@pytest.mark.parametrize("gpu", FAMILIES)
def test_far_jumps_forwards_and_backwards(gpu):
    code, calls = read(program_of(judges.llc(FAR, gpu, "-amdgpu-s-branch-bits=5")), "k")
    jumps = calls.far_jumps | code.branches  # gfx1250 has an instruction for them
    far = {(target > offset, code.at(target).text) for offset, target in jumps.items() if abs(target - offset) > 256}
    assert far == {(True, "s_sleep 2"), (False, "s_sleep 1")}
    assert (calls.names, calls.callees) == ({}, [])


ARGUMENTS = """
define amdgpu_kernel void @k(ptr addrspace(4) %table, [30 x i64] %unused, i32 %n, [15 x i32] %gap, i64 %late) #0 {
  %entry = load i32, ptr addrspace(4) %table
  call void asm sideeffect "", "s,s,s"(i32 %entry, i32 %n, i64 %late)
  ret void
}
attributes #0 = { "amdgpu-no-dispatch-ptr" "amdgpu-no-queue-ptr" }
"""


@pytest.mark.parametrize("gpu", FAMILIES)
def test_kernarg_loads_leave_out_loads_through_an_argument(gpu):
    code, _ = read(program_of(judges.llc(ARGUMENTS, gpu)), "k")
    pointer = 4 if gpu in ("gfx803", "gfx906", "gfx1030") else 0  # after the scratch buffer's descriptor
    assert sorted(kernarg_loads(code, pointer, {}).values()) == [(0, 8), (248, 4), (312, 8)]
    assert len(code.find(searcher(Role.SCALAR_LOAD))) == 4


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("s_mov_b64 s[8:9], s[0:1]", [(4, 4)]),
        ("s_add_u32 s8, s0, 0x100\ns_addc_u32 s9, s1, 0", [(260, 4)]),
        ("s_mov_b64 s[8:9], s[0:1]\ns_mov_b32 s9, 0", []),
        ("s_mov_b64 s[8:9], s[0:1]\ns_cbranch_scc0 1\ns_mov_b64 s[8:9], s[2:3]", []),
        ("s_mov_b64 s[8:9], s[0:1]\ns_cbranch_scc0 1\ns_mov_b64 s[2:3], 0", [(4, 4)]),
        ("s_mov_b64 s[8:9], s[0:1]\ns_swappc_b64 s[30:31], s[2:3]", []),
    ],
)
def test_the_kernarg_pointer_must_hold_on_every_path(before, expected):
    source = f".type k,@function\nk: {before}\ns_load_dword s4, s[8:9], 0x4\ns_endpgm"
    code, _ = read(program_of(judges.assemble(source, "gfx942")), "k")
    assert list(kernarg_loads(code, 0, {}).values()) == expected
