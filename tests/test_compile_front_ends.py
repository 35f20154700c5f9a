"""`compile` of IR in the styles that Triton and tinygrad write, and its option `--features`."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import hsamd
from tests.support import judges
from tests.support.fixtures import cli, saved
from tests.test_compile import assert_note_equals_llvm, by_llvm, calling, flag, section
from tests.test_generate_ir import kernel

NEWER = 'target triple = "amdgpu9.42-amd-amdhsa"\n'


def listing(code_object):
    return judges.run("llvm-objdump-22", "-d", "-", input=code_object).decode()


def stored(type_name, literals):
    """The bytes of an array of these literals."""
    items = ", ".join(f"{type_name} {literal}" for literal in literals)
    ir = f"@table = addrspace(1) global [{len(literals)} x {type_name}] [{items}]\n"
    return section(hsamd.compile(ir, "gfx942"), ".data").data()


# The bits are those that the LLVM in Triton 3.9 stores.
LITERALS = {
    "half": {"+inf": "7c00", "-qnan": "fe00", "+snan(0x5)": "7c05", "9.997550e-02": "2e66", "1.192090e-07": "0002"},
    "bfloat": {"-inf": "ff80", "+nan(0x3F)": "7fff", "f0x3DCD": "3dcd", "1.000980e-01": "3dcd"},
    "float": {
        "+qnan": "7fc00000",
        "-nan(0x3F0000)": "ffff0000",
        "+snan(0x1)": "7f800001",
        "f0x7F800001": "7f800001",
        "f0x3FB8AA3B": "3fb8aa3b",
        "f0x00000001": "00000001",
        "1.000000e-01": "3dcccccd",
        "7.038531e-26": "15ae43fd",
        "-0.000000e+00": "80000000",
    },
    "double": {"-inf": "fff0000000000000", "f0x3FB999999999999A": "3fb999999999999a", "0.1": "3fb999999999999a"},
}


@pytest.mark.parametrize("type_name", LITERALS)
def test_the_float_literals_of_newer_llvms(type_name):
    expected = b"".join(bytes.fromhex(bits)[::-1] for bits in LITERALS[type_name].values())
    assert stored(type_name, list(LITERALS[type_name])) == expected


@pytest.mark.parametrize(("type_name", "code", "digits"), [("half", "e", 6), ("float", "f", 8)])
def test_a_printed_decimal_gives_its_float_back(type_name, code, digits):
    values = np.frombuffer(random.Random(1).randbytes(8000), f"<{code}")
    values = values[np.isfinite(values)]
    assert stored(type_name, [f"{value:.{digits}e}" for value in values.tolist()]) == values.tobytes()


def test_a_literal_takes_the_type_of_its_instruction_and_names_stay():
    def module(tenth, third):
        return f"""@half.1.5 = addrspace(1) constant [8 x i8] c"-inf 0.1" ; float "
        define amdgpu_kernel void @f0x1(ptr addrspace(1) %float, half %double, float %x.0.1) {{
          br label %0.5x
        "0.5x":
          %-inf = fmul half %double, {tenth}
          %f0x3 = fadd float %x.0.1, {third}
          store volatile half %-inf, ptr addrspace(1) %float
          store volatile float %f0x3, ptr addrspace(1) %float
          ret void
        }}""".replace("%0.5x", '%"0.5x"')

    older = hsamd.compile(module("0xH2E66", "0x3FD3333340000000"), "gfx942")
    assert hsamd.compile(module("1.0e-1", "0.3"), "gfx942") == older
    assert hsamd.compile(module("f0x2E66", "f0x3E99999A").replace("\n", "\r\n"), "gfx942") == older


@pytest.mark.parametrize("literal", ["1.0e+60", "f0x13FB8AA3B", "+nan(0xFFFFFFFF)", "1.0e999999999"])
def test_a_literal_that_does_not_fit_is_never_cut(literal):
    ir = kernel("ptr %p", body=f"store float -inf, ptr %p\nstore volatile float {literal}, ptr %p")
    if literal == "1.0e999999999":  # LLVM itself reads this as infinity.
        assert hsamd.compile(ir, "gfx942") == hsamd.compile(ir.replace(literal, "+inf"), "gfx942")
    else:
        with pytest.raises(hsamd.CompileError, match="line 3"):
            hsamd.compile(ir, "gfx942")


@pytest.mark.parametrize(
    ("attribute", "modes"),
    [
        ("float: preservesign", (0, 3)),
        ("preservesign, float: ieee", (3, 0)),
        ("ieee, float: preservesign|ieee", (1, 3)),
    ],
)
def test_the_denormal_attribute_of_newer_llvms(attribute, modes):
    (found,) = hsamd.descriptors(hsamd.compile(kernel(tail=f"denormal_fpenv({attribute})"), "gfx942"))
    assert (found.settings["float_denorm_mode_32"], found.settings["float_denorm_mode_16_64"]) == modes


ALLOCAS = """define amdgpu_kernel void @sum(float* noalias %out, float* noalias %in, i32 %n) {
  %acc = alloca [64 x float]SPACE ; a comment, addrspace(5)
  %1 = alloca { ptr addrspace(1), float }, i32 2, align 16SPACE, !note !0
  %own = alloca float, addrspace(5)
  call void @llvm.lifetime.start.p0(ptr %acc)
  %slot = getelementptr inbounds float, [64 x float]* %acc, i32 %n
  %x = load float, float* %in
  store volatile float %x, float* %slot
  store volatile float %x, ptr %1
  store volatile float %x, ptr addrspace(5) %own
  %y = load volatile float, float* %slot
  store float %y, float* %out
  ret void
}
!0 = !{}
"""


@pytest.mark.parametrize("space", ["", ", addrspace(0)"])
@pytest.mark.parametrize("level", [0, 2])
def test_allocas_without_an_address_space(space, level):
    built = hsamd.compile(ALLOCAS.replace("SPACE", space), "gfx1100", optimization=level)
    assert hsamd.load(built).metadata.kernels[0].private_segment_fixed_size >= 256 + 4 + 4
    assert not list(hsamd.check(built))


def test_such_allocas_in_bitcode_get_the_frame_that_llvm_19_gives():
    ir = re.sub(".*lifetime.*", "", ALLOCAS.replace("SPACE", ""))
    theirs = judges.llc(judges.run("opt-19", "-O2", input=ir), "gfx1100", llvm=19)
    ours = hsamd.compile(judges.run("llvm-as-19", input=ir), "gfx1100")
    sizes = [judges.note(built)["amdhsa.kernels"][0][".private_segment_fixed_size"] for built in (ours, theirs)]
    assert 256 < sizes[0] <= sizes[1]


def test_a_library_in_text_is_respelt_too():
    library = "define float @scale(float %x) {{\n%y = fmul float %x, {}\nret float %y\n}}"
    newer, older = (library.format(literal) for literal in ("f0x40400000", "3.0"))
    assert hsamd.compile(calling("scale"), "gfx942", libraries=newer) == hsamd.compile(
        calling("scale"), "gfx942", libraries=older
    )


def test_an_error_after_respelling_keeps_its_line():
    with pytest.raises(hsamd.CompileError, match=r"line 7, .*flaot"):
        hsamd.compile(ALLOCAS.replace("SPACE", "").replace("load float", "load flaot"), "gfx1100")


PACKED_HALVES = """define amdgpu_kernel void @pack(ptr addrspace(1) %from, ptr addrspace(3) %to, i1 %inside) {
entry:
  br i1 %inside, label %read, label %join
read:
  %one = load <1 x half>, ptr addrspace(1) %from
  %wide = shufflevector <1 x half> %one, <1 x half> poison, <4 x i32> <i32 0, i32 poison, i32 poison, i32 poison>
  br label %join
join:
  %lane = phi <4 x half> [ %wide, %read ], [ <half 0.0, half undef, half undef, half undef>, %entry ]
  %row = shufflevector <4 x half> zeroinitializer, <4 x half> %lane, <4 x i32> <i32 0, i32 4, i32 1, i32 2>
  store <4 x half> %row, ptr addrspace(3) %to
  ret void
}
"""


def test_what_fails_an_assertion_about_half_registers_is_compiled_without_them():
    with pytest.raises(hsamd.CompileError, match="Assertion"):
        hsamd.compile(PACKED_HALVES, "gfx1100", features="+real-true16")
    assert hsamd.compile(PACKED_HALVES, "gfx1100") == hsamd.compile(PACKED_HALVES, "gfx1100", features="-real-true16")


ASYNC_COPY = """declare void @llvm.amdgcn.asyncmark()
declare void @llvm.amdgcn.wait.asyncmark(i16 immarg)
declare void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1), ptr addrspace(3), i32, i32, i32)
define amdgpu_kernel void @copy(ptr addrspace(1) %from, ptr addrspace(3) %to) {
  call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 16, i32 0, i32 0)
  tail call void @llvm.amdgcn.asyncmark()
  tail call void @llvm.amdgcn.wait.asyncmark(i16 0)
  call void @llvm.amdgcn.s.barrier()
  ret void
}
"""


def test_asynchronous_copies_to_lds_are_waited_for():
    with pytest.warns(hsamd.Remark, match="waits for every copy"):
        built = hsamd.compile(ASYNC_COPY, "gfx950")
    assert re.search(r"(?s)global_load_lds_dwordx4.*s_waitcnt vmcnt\(0\).*s_barrier", listing(built))


READS_BESIDE_A_COPY = """define amdgpu_kernel void @k(
    ptr addrspace(1) %from, ptr addrspace(3) %to, ptr addrspace(3) %tile, ptr addrspace(1) %out) {
  %a = load volatile i32, ptr addrspace(3) %tile
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 4, i32 0, i32 0)
  store i32 %a, ptr addrspace(1) %out
  ret void
}
"""


def test_a_copy_to_lds_does_not_shorten_the_wait_for_an_lds_read():
    def rules(code_object):
        return [finding.rule for finding in hsamd.check(code_object, waits=True)]

    assert rules(judges.lld(by_llvm(READS_BESIDE_A_COPY, "gfx950"))) == ["missing-wait"]
    assert rules(hsamd.compile(READS_BESIDE_A_COPY, "gfx950")) == []


@pytest.mark.parametrize(
    "body", ["call void @llvm.amdgcn.asyncmark()", "%x = frobnicate i32 1"], ids=["intrinsic", "instruction"]
)
def test_what_needs_a_newer_llvm_says_so(body):
    ir = kernel(body=body) + "declare void @llvm.amdgcn.asyncmark()\n"
    with pytest.raises(hsamd.CompileError, match="from an LLVM newer than 22"):
        hsamd.compile(NEWER + ir, "gfx1250")


def test_a_stray_line_is_not_blamed_on_a_newer_llvm():
    with pytest.raises(hsamd.CompileError, match=r"line 1, .*in 'Compiling'$"):
        hsamd.compile(f"Compiling\n{NEWER}{kernel()}", "gfx942")


def test_an_instruction_that_the_gpu_lacks_is_named():
    body = """%a = load <4 x i32>, ptr %p\n %c = load <8 x i32>, ptr %p
        %d = call <8 x i32> @llvm.amdgcn.wmma.i32.16x16x16.iu8(
            i1 1, <4 x i32> %a, i1 1, <4 x i32> %a, <8 x i32> %c, i1 0)
        store <8 x i32> %d, ptr %p"""
    with pytest.raises(hsamd.CompileError, match=r"no gfx90a code for llvm\.amdgcn\.wmma\.i32\.16x16x16\.iu8$"):
        hsamd.compile(kernel("ptr %p", body=body), "gfx90a")


@pytest.mark.parametrize(("tail", "has_z"), [("", 0), ('"amdgpu-no-workitem-id-z"', 1)])
def test_a_grid_dimension_that_the_front_end_left_open_stays_open_on_gfx12(tail, has_z):
    body = "%y = call i32 @llvm.amdgcn.workgroup.id.y()\nstore i32 %y, ptr addrspace(1) %p"
    built = hsamd.compile(kernel("ptr addrspace(1) %p", tail, body), "gfx1201")
    assert next(hsamd.descriptors(built)).settings["system_sgpr_workgroup_id_z"] == has_z
    assert ("0xffff" in listing(built)) == has_z


@pytest.mark.parametrize("tail", ["", '"target-features"="+dpp,-cumode"'])
@pytest.mark.parametrize(
    "features", ["+cumode", "+cumode,+wavefrontsize64", "+cumode,-wavefrontsize32,+wavefrontsize64"]
)
def test_features_equal_those_of_llc(features, tail):
    body = 'fence syncscope("workgroup") acquire\n%n = call i32 @llvm.amdgcn.wavefrontsize()\nstore i32 %n, ptr %p'
    ours = hsamd.compile(kernel("ptr %p", tail, body), "gfx1100", features=features)
    theirs = judges.lld(by_llvm(kernel("ptr %p", "", body) + flag(5), "gfx1100", f"-mattr={features}"))
    assert_note_equals_llvm(ours, theirs)
    assert section(ours, ".text").data() == section(theirs, ".text").data()


def test_features_on_the_command_line():
    source = saved("k.ll", kernel())
    cli("compile", source, "--target", "gfx1010", "--features", "-xnack,-cumode", "--features", "+cumode", "-o", "k.co")
    assert Path("k.co").read_bytes() == hsamd.compile(source, "gfx1010:xnack-", features=["+cumode"])
    assert hsamd.load("k.co").metadata.kernels[0].workgroup_processor_mode == 0


@pytest.mark.parametrize(
    ("target", "features", "tail", "message"),
    [
        ("gfx1100", "cumode", "", "with its sign"),
        ("gfx1100", "+cumod", "", "no AMDGPU feature called 'cumod'"),
        ("gfx1100", "+xnack", "", "no xnack setting"),
        ("gfx942:xnack-", "+xnack", "", "contradicts gfx942:xnack-"),
        ("gfx942", "+wavefrontsize32", "", "no waves of 32"),
        ("gfx1100", "+wavefrontsize32,+wavefrontsize64", "", "both"),
        ("gfx1100", "+wavefrontsize64", '"target-features"="+wavefrontsize32"', "written for waves of 32"),
        ("gfx1100", "-wavefrontsize64", '"target-features"="+wavefrontsize64"', "written for waves of 64"),
    ],
)
def test_features_that_cannot_be_had(target, features, tail, message):
    with pytest.raises(hsamd.Error, match=message):
        hsamd.compile(kernel(tail=tail), target, features=features)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("k.hip", "#include <hip/hip_runtime.h>\nKERNEL k() {}", "in HIP.*--offload-arch=gfx942 .*-emit-llvm"),
        ("k.txt", "__global__ void k() {}", "in HIP"),
        ("k.cl", "__kernel void k() {}", "in OpenCL C.*-mcpu=gfx942"),
        ("k.py", "@triton.autotune(configs=[])\ndef k(): pass", r"in Python.*\.llir"),
        ("k.s", '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n', "assembly.*'hsamd link'"),
        ("k.yaml", "amdhsa.kernels: []\n", "metadata as text"),
    ],
)
def test_other_languages_are_named(name, text, message):
    with pytest.raises(hsamd.InputError, match=message):
        hsamd.compile(saved(name, text), "MI300X")
