"""`emit`, judged by llvm-mc, llc, llvm-objdump, ROCr's loader and comgr."""

import re
import struct
import subprocess
import sys
from array import array
from io import BytesIO
from random import Random

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd import KernelSignature, KernelSpec, Resources
from hsamd.codeobj.descriptor.settings import settings_of
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, saved
from tests.support.random_specs import assembler_for, block, directives_known_for, random_kernel

END = bytes.fromhex("000081bf")
CLEAR = EXAMPLES / "clear.spec.yaml"
TARGETS = [
    *judges.LLVM_GPUS,
    *(f"{gpu}:xnack{sign}" for gpu in ("gfx801", "gfx900", "gfx90a", "gfx942", "gfx1010") for sign in "+-"),
]


def kernel(name="k", parameters=(), code=END, signature=None, **resources):
    resources = Resources(**{"vgprs": 4, "sgprs": 24} | resources)
    return KernelSpec(KernelSignature(name, parameters, **signature or {}), resources, code)


def section(code_object, name):
    return ELFFile(BytesIO(code_object)).get_section_by_name(name).data()


def descriptors(code_object):
    """The fields of each descriptor, but for the entry offset."""
    return list(struct.iter_unpack("<4I8x20s3I2HI", section(code_object, ".rodata")))


def only_kernel(code_object):
    (metadata,) = judges.note(code_object)["amdhsa.kernels"]
    return metadata


@pytest.mark.parametrize("target", TARGETS)
def test_descriptors_equal_the_assemblers(target):
    gpu, _, xnack = target.partition(":xnack")
    random = Random(target)
    specs, blocks = zip(*(random_kernel(random, f"k{index}", gpu) for index in range(40)), strict=True)
    options = [f"-mattr={xnack}xnack"] if xnack else []
    expected = judges.assemble("".join(blocks), gpu, *options, llvm=assembler_for(gpu))
    ours = hsamd.emit(specs, target, check=False)  # the code is random bytes
    assert descriptors(ours) == descriptors(expected)
    assert ELFFile(BytesIO(ours))["e_flags"] == ELFFile(BytesIO(expected))["e_flags"]
    assert judges.readelf_documents(ours)
    assert not [finding for finding in hsamd.check(ours, code=False) if finding.severity == "error"]
    assert set(settings_of(GPUS[gpu])) == set(directives_known_for(gpu)) - {"reserve_xnack_mask"}


@pytest.mark.parametrize("gpu", ["gfx600", "gfx700", "gfx802", "gfx803", "gfx900", "gfx942"])
def test_the_last_sgpr_is_the_assemblers(gpu):
    accum = {"accum_offset": 4} if gpu == "gfx942" else {}
    last = max(count for count in range(80, 113) if not is_refused(kernel(sgprs=count), gpu))
    judges.assemble(block("k", {"next_free_vgpr": 4, "next_free_sgpr": last, **accum}), gpu)
    with pytest.raises(AssertionError, match="out of range"):
        judges.assemble(block("k", {"next_free_vgpr": 4, "next_free_sgpr": last + 1, **accum}), gpu)


def is_refused(spec, target):
    try:
        hsamd.emit(spec, target)
    except hsamd.NotSupportedError:
        return True
    return False


@pytest.mark.parametrize(("gpu", "wave"), [("gfx900", 64), ("gfx1030", 32), ("gfx1100", 64), ("gfx1201", 32)])
def test_the_scratch_limit_is_the_compilers(gpu, wave):
    ir = """define amdgpu_kernel void @k() {
      %a = alloca [9000000 x i8], addrspace(5)
      store volatile i8 0, ptr addrspace(5) %a
      ret void
    }"""
    with pytest.raises(AssertionError, match="exceeds limit") as refusal:
        judges.llc(ir, gpu, f"-mattr=+wavefrontsize{wave}")
    limit = int(re.search(r"exceeds limit \((\d+)", str(refusal.value))[1])
    options = {"wavefront_size": wave, "flat_scratch_init": gpu in ("gfx900", "gfx1030")}
    assert [is_refused(kernel(scratch=size, **options), gpu) for size in (limit, limit + 1)] == [False, True]


@pytest.mark.parametrize(
    ("gpu", "wave", "wgp"),
    [
        ("gfx900", 64, None),
        ("gfx1030", 32, True),
        ("gfx1030", 64, False),
        ("gfx1100", 32, False),
        ("gfx1250", 32, None),
    ],
)
def test_a_workgroup_gets_the_vgprs_that_the_compiler_allows_it(gpu, wave, wgp):
    def spec(vgprs):
        return kernel(
            code=bytes.fromhex("000080bf"),
            vgprs=vgprs,
            wavefront_size=wave,
            signature={"workgroup_processor_mode": wgp},
        )

    # With more live values than any wave has registers, llc uses all that 1,024 work-items can each have.
    loads = "".join(f"%v{index} = load volatile i32, ptr addrspace(3) %p\n" for index in range(300))
    stores = "".join(f"store volatile i32 %v{index}, ptr addrspace(3) %p\n" for index in range(300))
    ir = f"define amdgpu_kernel void @k(ptr addrspace(3) %p) {{\n{loads}{stores}ret void\n}}"
    compiled = judges.llc(ir, gpu, f"-mattr=+wavefrontsize{wave}" + (",+cumode" if wgp is False else ""))
    sizes = {count: only_kernel(hsamd.emit(spec(count), gpu))[".max_flat_workgroup_size"] for count in range(1, 257)}
    most = max(count for count, size in sizes.items() if size == 1024)
    assert most == only_kernel(compiled)[".vgpr_count"]


@pytest.mark.parametrize(
    ("gpu", "version"),
    [("gfx906", 3), ("gfx90a", 4), ("gfx942", 5), ("gfx1030", 5), ("gfx1100", 6), ("gfx1201", 5), ("gfx11-generic", 6)],
)
def test_rocr_and_comgr_see_every_kernel(gpu, version):
    scratch = {"scratch": 48, "private_segment_buffer": not GPUS[gpu].has_architected_scratch}
    specs = [
        kernel("first", ["global float* x", "char c"], Random(1).randbytes(300), lds=512),
        kernel("second", code=Random(2).randbytes(8), dynamic_stack=version >= 5, **scratch),
    ]
    code_object = hsamd.emit(specs, gpu, code_object_version=version, check=False)
    loaded, seen, metadata = judges.rocr(code_object), judges.comgr(code_object), judges.note(code_object)
    assert seen["metadata"] == judges.as_comgr_sees(metadata) and judges.readelf_documents(code_object)
    assert {"first.kd", "second.kd"} == loaded["kernels"].keys() <= set(seen["symbols"])
    for spec, stated, kernarg_size in zip(specs, metadata["amdhsa.kernels"], (12, 0), strict=True):
        found = loaded["kernels"][stated[".symbol"]]
        entry = found["address"] + struct.unpack_from("<q", loaded["image"], found["address"] + 16)[0]
        assert entry % 256 == 0 and loaded["image"][entry:].startswith(spec.code)
        assert found["kernarg_size"] == stated[".kernarg_segment_size"] == kernarg_size
        assert found["lds"] == stated[".group_segment_fixed_size"] == spec.resources.lds
        assert found["scratch"] == stated[".private_segment_fixed_size"] == spec.resources.scratch
        assert found["dynamic_stack"] == stated.get(".uses_dynamic_stack", False) == spec.resources.dynamic_stack


@pytest.mark.parametrize("gpu", ["gfx802", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1201"])
def test_the_figures_in_the_note_are_the_compilers(gpu):
    agprs = 7 * GPUS[gpu].has_agprs
    flat = "" if GPUS[gpu].major >= 10 else ",~{flat_scratch}"
    clobbers = "~{v40},~{s30},~{vcc}" + flat + (",~{a6}" if agprs else "")
    ir = f"""define amdgpu_kernel void @k() "amdgpu-no-implicitarg-ptr" {{
      call void asm sideeffect "", "{clobbers}"()
      ret void
    }}"""
    expected = only_kernel(judges.llc(ir, gpu))
    del expected[".sgpr_spill_count"], expected[".vgpr_spill_count"]
    assert only_kernel(hsamd.emit(kernel(vgprs=41, sgprs=31, agprs=agprs), gpu)) == expected


def test_the_example_spec_is_the_example_assembly_and_needs_no_program():
    cli("emit", CLEAR, "-o", "clear.co", env={"PATH": ""})
    ours, assembled = hsamd.load("clear.co").to_bytes(), built_from(assembly().replace("size 16", "size 12"))
    assert section(ours, ".text").startswith(section(assembled, ".text"))
    assert descriptors(ours) == descriptors(assembled)
    assert ours == hsamd.emit(CLEAR) == hsamd.emit(CLEAR.read_text())


def test_the_example_jit():
    subprocess.run([sys.executable, EXAMPLES / "jit.py", "polynomial.co", "3", "0.25", "-3"], check=True)
    listing = judges.run("llvm-objdump-22", "--disassemble-symbols=polynomial", "polynomial.co").decode()
    assert re.findall(r"^\t(.*?) *//", listing.partition("\ts_nop")[0], re.MULTILINE) == [
        "s_load_dwordx2 s[4:5], s[0:1], 0x0",
        "s_lshl_b32 s2, s2, 8",
        "v_add_u32_e32 v1, s2, v0",
        "v_lshlrev_b32_e32 v1, 2, v1",
        "s_waitcnt lgkmcnt(0)",
        "global_load_dword v2, v1, s[4:5]",
        "v_mov_b32_e32 v3, 0x40400000",
        "s_waitcnt vmcnt(0)",
        "v_fmaak_f32 v3, v3, v2, 0x3e800000",
        "v_fmaak_f32 v3, v3, v2, 0xc0400000",
        "global_store_dword v1, v3, s[4:5]",
        "s_endpgm",
    ]
    assert list(judges.rocr(hsamd.load("polynomial.co").to_bytes())["kernels"]) == ["polynomial.kd"]


def test_target_and_version():
    assert [hsamd.load(hsamd.emit(CLEAR, gpu)).version for gpu in (None, "gfx1101", "gfx11-generic")] == [5, 5, 6]
    with pytest.raises(hsamd.CheckError, match="code is for gfx1100"):
        hsamd.emit(CLEAR, "gfx90a:xnack-")
    assert str(hsamd.load(hsamd.emit(CLEAR, "gfx90a:xnack-", check=False)).target) == "gfx90a:xnack-"
    with pytest.raises(hsamd.TargetError, match="no target"):
        hsamd.emit(kernel())


def test_scratch_that_the_code_cannot_reach_gets_a_remark():
    with pytest.warns(hsamd.Remark, match="private_segment_buffer or flat_scratch_init"):
        hsamd.emit(kernel(scratch=16), "gfx90a")


def spec_text(resources="vgprs: 4, sgprs: 24", code="{words: BF810000}", more="", target="gfx942"):
    return f"target: {target}\nkernels:\n- name: k\n  resources: {{{resources}}}\n  code: {code}\n  {more}\n"


@pytest.mark.parametrize(
    "code",
    [
        "{words: 00000010 bf810000}",
        "{words: [0x10, 0xBF810000]}",
        "{bytes: 10000000000081bf}",
        "{bytes: '10 00 00 00, 00 00 81 BF'}",
        "{bytes: [[0x10,0x0,0x00,0x00], [0x00,0x00,0x81,0xbf]]}",
        "{bytes: !!binary EAAAAAAAgb8=}",
        "{file: code.bin}",
    ],
)
def test_ways_to_state_code(code):
    saved("folder/code.bin", b"\x10\0\0\0" + END)
    expected = hsamd.emit(kernel(code=array("I", [0x10, 0xBF810000])), "gfx942")
    assert hsamd.emit(saved("folder/spec.yaml", spec_text(code=code))) == expected


PRELOAD = "vgprs: 4, sgprs: 40, settings: {user_sgpr_kernarg_preload_length: %d}"


@pytest.mark.parametrize(
    ("changes", "line", "message"),
    [
        ({"resources": "vgprs: 257, sgprs: 8"}, 4, "vgprs: 257 VGPRs.* at most 256"),
        ({"resources": "vgprs: 4, agprs: 257, sgprs: 8"}, 4, "agprs: 257 AGPRs"),
        ({"resources": "vgprs: 4, agprs: 1, sgprs: 8", "target": "gfx906"}, 4, "agprs: .*gfx906 has none"),
        ({"resources": "vgprs: 4, sgprs: 107", "target": "gfx1100"}, 4, "sgprs: .* at most 106"),
        ({"resources": "vgprs: 4, sgprs: 8, lds: 65537"}, 4, "lds: .* at most 65,536"),
        ({"resources": "vgprs: 4, sgprs: 8, wavefront_size: 32"}, 4, "wavefront_size: gfx942 has waves of 64"),
        ({"resources": "vgprs: 4, sgprs: 8, wavefront_size: 64", "more": "wavefront_size: 32"}, 4, "32 in the sig"),
        ({"resources": "vgprs: 4, sgprs: 2", "more": "parameters: int n"}, 4, "sgprs: 2.*kernarg_segment_ptr, workg"),
        ({"resources": "vgprs: 2, sgprs: 8, workitem_ids: xyz", "target": "gfx906"}, 4, "vgprs: 2.* at least 3"),
        ({"resources": "vgprs: 4, sgprs: 8, kernarg_ptr: no", "more": "parameters: int n"}, 4, "kernarg_ptr: false"),
        ({"resources": "vgprs: 4, sgprs: 8, flat_scratch_init: true"}, 4, "flat_scratch_init: .*no such input"),
        ({"resources": "vgprs: 4, sgprs: 8, dynamic_stack: true", "more": "\ncode_object_version: 4"}, 4, "needs .*V5"),
        ({"resources": "vgprs: 129, sgprs: 8", "more": "reqd_workgroup_size: [32, 32]"}, 6, "at most 768 work-items"),
        ({"resources": "vgprs: 129, sgprs: 8", "more": "max_flat_workgroup_size: 769"}, 6, "at most 768 work-items"),
        ({"more": "max_flat_workgroup_size: 0"}, 6, "from 1 to 1024"),
        ({"resources": PRELOAD % 15, "more": "parameters: int16 n"}, 4, "17 user SGPRs.* at most 16"),
        ({"resources": PRELOAD % 2, "more": "parameters: int n"}, 4, "ends at byte 8"),
        ({"resources": PRELOAD % 1, "more": "parameters: int n"}, 5, "code: 4 bytes.*prologue"),
        ({"resources": PRELOAD % 1, "target": "gfx1100"}, 4, "gfx1100 has no such setting"),
        ({"resources": "vgprs: 4, sgprs: 8, queue_ptr: true, settings: {user_sgpr_count: 1}"}, 4, "inputs take 2"),
        ({"resources": "vgprs: 4, sgprs: 8, scratch: 4, settings: {enable_private_segment: 0}"}, 4, "has scratch"),
        ({"resources": "vgprs: 4, sgprs: 8, settings: {shared_vgpr_count: 1}", "target": "gfx1030"}, 4, "waves of 64"),
        ({"resources": "vgprs: 4, sgprs: 8, settings: {\n    ieee_mode: 2}"}, 5, "ieee_mode: 2.* 0 to 1"),
        ({"resources": "vgprs: 4, sgprs: 8, settings: {\n    iee_mode: 0}"}, 5, "did you mean 'ieee_mode'"),
        ({"resources": "vgprs: 4, sgprs: 8, settings: {next_free_vgpr: 8}"}, 4, "follows from vgprs"),
        ({"resources": "vgprs: 4, sgprs: 8, settings: {ieee_mode: 0, .amdhsa_ieee_mode: 1}"}, 4, "stated twice"),
        ({"resources": "vgpr: 4, sgprs: 8"}, 4, "did you mean 'vgprs'"),
        ({"code": "{words: 7E1A0280 BF810000}"}, 4, "vgprs: 4, but 'v_mov_b32_e32 v13, 0' at byte 0 needs 14"),
        (
            {"resources": "vgprs: 4, sgprs: 8, workitem_ids: y"},
            4,
            "unknown workitem_ids 'y'; expected one of x, xy, xyz",
        ),
        ({"code": "BF810000"}, 5, "code must be a map"),
        ({"code": "{words: []}"}, 5, "code is empty"),
        ({"code": "{words: [BF810000,\n    BF81]}"}, 6, "8 hex digits.*'BF81'"),
        ({"code": "{bytes: 0xBF810000}"}, 5, "2 hex digits"),
        ({"code": "{bytes: 00 81 bf}"}, 5, "code has 3 bytes"),
        ({"code": "{file: absent.bin}"}, 5, "absent.bin: "),
        ({"code": f"{{file: '{EXAMPLES / 'saxpy.co'}'}}"}, 5, "is an ELF file"),
        ({"code": f"{{file: '{EXAMPLES / 'clear.s'}'}}"}, 5, "is text"),
    ],
)
def test_a_refusal_names_the_line_the_kernel_and_the_cause(changes, line, message):
    with pytest.raises(hsamd.Error, match=f"^<text>: line {line}: kernel 'k'.*{message}"):
        hsamd.emit(spec_text(**changes))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [kernel(), kernel()], "two kernels are called 'k'"),
        (lambda: [kernel(), kernel("k.kd")], "both need the symbol 'k.kd'"),
        (lambda: kernel("a\0b"), "must be printable"),
        (lambda: kernel(code=4), "code must be bytes"),
        (lambda: kernel(lds=-1), "lds must be an integer"),
        (lambda: kernel(signature={"reqd_workgroup_size": 128, "max_flat_workgroup_size": 64}), "the limit is 64"),
        (lambda: KernelSignature("k"), "must be a KernelSpec"),
        (list, "no kernel"),
    ],
)
def test_refusals_from_python(make, message):
    with pytest.raises(hsamd.Error, match=message):
        hsamd.emit(make(), "gfx942")


@pytest.mark.parametrize(
    ("parameters", "signature", "rule"),
    [
        ([hsamd.Parameter(4, 4, "global_buffer")], {}, "pointer-layout"),
        (["char", hsamd.Parameter(8, 1, "global_buffer", address_space="constant")], {}, "pointer-layout"),
        ([hsamd.Parameter(8, 8, "dynamic_shared_pointer")], {}, "lds-pointer-size"),
        ([], {"reqd_workgroup_size": [64, 0]}, "required-workgroup-size"),
    ],
)
def test_a_signature_that_no_compiler_makes_meets_the_rules_on_metadata(parameters, signature, rule):
    with pytest.raises(hsamd.CheckError, match=rule):
        hsamd.emit([kernel("regular"), kernel("k", parameters, signature=signature)], "gfx942")


def test_limits_on_the_figures_of_finished_code():
    assert [bool(limits.vgprs(GPUS["gfx942"], count)) for count in (512, 513)] == [False, True]
    assert [bool(limits.sgprs(count)) for count in (112, 113)] == [False, True]
    assert [bool(limits.max_workgroup_size(size)) for size in (0, 1, 1024, 1025)] == [True, False, False, True]


def test_counts_that_are_left_out_come_from_the_code_and_the_inputs():
    code = judges.assemble("v_accvgpr_write_b32 a2, v5\ns_mov_b32 s20, 0\ns_endpgm\nv_mov_b32 v200, 0", "gfx942")
    code = ELFFile(BytesIO(code)).get_section_by_name(".text").data()
    signature = hsamd.KernelSignature("k", ["int n"])
    stated = hsamd.KernelSpec(signature, hsamd.Resources(vgprs=6, agprs=3, sgprs=21), code)
    assert hsamd.emit(hsamd.KernelSpec(signature, code=code), "gfx942") == hsamd.emit(stated, "gfx942")
    inputs_only = hsamd.KernelSpec(signature, hsamd.Resources(vgprs=1, sgprs=3), END)
    assert hsamd.emit(hsamd.KernelSpec(signature, code=END), "gfx942") == hsamd.emit(inputs_only, "gfx942")
    without_resources = "target: gfx942\nkernels:\n  - {name: k, parameters: [int n], code: {words: BF810000}}"
    assert hsamd.emit(saved("spec.yaml", without_resources)) == hsamd.emit(inputs_only, "gfx942")
    with pytest.raises(hsamd.NotSupportedError, match="vgprs: hsamd cannot count them"):
        hsamd.emit(hsamd.KernelSpec(signature, code=END), "gfx700")
