"""`compile`, against opt 22 and llc 22, ROCr's loader and comgr."""

import re
import warnings
from io import BytesIO
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd.lowering.llvm.note import completed
from tests.support import judges, tiers
from tests.support.fixtures import EXAMPLES, cli, saved
from tests.support.random_signatures import random_module
from tests.test_generate_ir import FROM_CODE_GENERATION, HIP, OPENCL, kernel

GPUS = ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
PROGRAM = """
@table = protected addrspace(1) global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@cursor = protected addrspace(1) global ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i32 2)
@tile = internal addrspace(3) global [64 x i32] poison

define internal i32 @twice(i32 %x) noinline {
  %y = mul i32 %x, %x
  ret i32 %y
}
define amdgpu_kernel void @first(ptr addrspace(1) noalias %out, i8 %tag, i64 %n) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %i
  %from = load ptr addrspace(1), ptr addrspace(1) @cursor
  %wide = load i64, ptr addrspace(1) %from
  %value = trunc i64 %wide to i32
  store volatile i32 %value, ptr addrspace(3) %slot
  %result = call i32 @twice(i32 %value)
  store i32 %result, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @second(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %count = load i32, ptr addrspace(4) %hidden
  store i32 %count, ptr addrspace(1) %out
  ret void
}
"""
BACK_END_ADDITIONS = """
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 1, ptr @start, ptr null}]
@format = private addrspace(4) constant [4 x i8] c"%d\\0A\\00"
@state = addrspace(1) global i32 0
declare i32 @printf(ptr addrspace(4), ...)
declare ptr addrspace(1) @__printf_alloc(i32)
define internal void @start() {
  store volatile i32 1, ptr addrspace(1) @state
  ret void
}
define amdgpu_kernel void @k(i32 %n) {
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %n)
  ret void
}
"""


def flag(version):
    return f'\n!llvm.module.flags = !{{!900}}\n!900 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}\n'


def calling(function, tail="", declare=True):
    body = f"%y = call float @{function}(float %x)\nstore float %y, ptr addrspace(1) %out"
    return kernel("ptr addrspace(1) %out, float %x", tail, body) + f"declare float @{function}(float)\n" * declare


def by_llvm(ir, gpu, *options, level=2):
    options = (f"-O{level}", *options)
    optimised = judges.run("opt-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={gpu}", *options, input=ir)
    return judges.llc(optimised, gpu, *options)


def bitcode(ir, llvm=22):
    return judges.run(f"llvm-as-{llvm}", input=ir)


def section(code_object, name):
    return ELFFile(BytesIO(code_object)).get_section_by_name(name)


def symbols(code_object, table):
    return {symbol.name for symbol in section(code_object, table).iter_symbols()} - {""}


def assert_note_equals_llvm(ours, theirs):
    """A disagreement between our lowering and the back end is a remark, which fails a test."""
    assert judges.note(ours) == judges.note(theirs)
    assert judges.raw_notes(ours) == judges.raw_notes(theirs)
    assert ours[7:9] + ours[48:52] == theirs[7:9] + theirs[48:52]  # The ABI and its version; e_flags.


@pytest.mark.parametrize("gpu", GPUS)
def test_rocm_loads_it(gpu):
    ours = hsamd.compile(PROGRAM, gpu)
    theirs = judges.lld(by_llvm(PROGRAM + flag(5), gpu))
    assert_note_equals_llvm(ours, theirs)
    loaded, expected = judges.rocr(ours), judges.rocr(theirs)
    assert loaded["kernels"].keys() == {"first.kd", "second.kd"}
    for name, found in loaded["kernels"].items():
        assert found | {"address": 0} == expected["kernels"][name] | {"address": 0}
    table, cursor = (loaded["variables"][name]["address"] for name in ("table", "cursor"))
    assert int.from_bytes(loaded["image"][cursor : cursor + 8], "little") == loaded["base"] + table + 8
    seen = judges.comgr(ours)
    assert seen["isa"] == f"amdgcn-amd-amdhsa--{gpu}"
    assert seen["metadata"] == judges.as_comgr_sees(judges.note(theirs))


@pytest.mark.parametrize("level", range(4))
def test_machine_code_equals_llvm_at_each_level(level):
    source = """kernel void k(global half* restrict y, global const half* x, int n) {
        for (int i = 0; i < n; i++) { y[2 * i] += x[2 * i]; y[2 * i + 1] += x[2 * i + 1]; } }"""
    options = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-fvisibility=hidden")
    ir = judges.opencl("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + source, "gfx90a", *options)
    ours, theirs = hsamd.compile(ir, "gfx90a", optimization=level), judges.lld(by_llvm(ir, "gfx90a", level=level))
    assert_note_equals_llvm(ours, theirs)
    assert section(ours, ".text").data() == section(theirs, ".text").data()


BEYOND_LLVMLITE = {
    r"call void asm .*": "",
    # It is built with assertions, which these fail. Debian's llc has none.
    r"addrspace\(9\)": "addrspace(8)",
    r"\{  \}": "{ i8 }",
    r"(?<!global )\[0 x": "[1 x",
    r",-cumode": "",
    r"!associated !\d+": "",
}


@pytest.mark.filterwarnings("ignore:LLVM. .*local memory global used by non-kernel function")
@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize(
    ("gpu", "version"),
    [("gfx803", 4), ("gfx90a", 4), ("gfx942", 5), ("gfx1030", 5), ("gfx1201", 6), ("gfx1250", 6), ("gfx11-generic", 6)],
)
@pytest.mark.slow
def test_random_kernels_equal_llvm(gpu, version, level):
    ir = random_module(f"compile {gpu}", gpu, version, kernels=60)
    for pattern, replacement in BEYOND_LLVMLITE.items():
        ir = re.sub(pattern, replacement, ir)
    ours = hsamd.compile(ir, gpu, optimization=level, allow_undefined=True, check=False)
    settings = ",".join(set(re.findall(r"[+-](?:xnack|sramecc)", ir)))
    kept = re.sub(r"define linkonce(?=[^@]*amdgpu_kernel )", "define weak", ir)  # opt deletes them; we do not.
    assert_note_equals_llvm(ours, by_llvm(kept, gpu, f"-mattr={settings}", level=level))
    assert len(judges.note(ours)["amdhsa.kernels"]) > 30


@pytest.mark.parametrize("llvm", [14, 16, 19, 22])
@pytest.mark.parametrize("language", ["opencl", "hip"])
def test_bitcode_from_clang(language, llvm):
    if language == "opencl":
        built = judges.opencl(OPENCL, "gfx90a", "-emit-llvm", "-g", llvm=llvm)
    else:
        options = ["--offload-arch=gfx90a", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-c", "-emit-llvm", "-O1"]
        built = judges.run(f"clang-{llvm}", "-x", "hip", *options, "-", "-o", "-", input=HIP)
    text = judges.run("llvm-dis-22", input=built).decode()
    version = 4 if llvm == 14 else None
    ours = hsamd.compile(built, "gfx90a", code_object_version=version)
    assert_note_equals_llvm(ours, by_llvm(text + flag(4) if version else text, "gfx90a"))
    assert len(judges.rocr(ours)["kernels"]) >= 3
    assert hsamd.generate(built, "gfx90a") == hsamd.generate(text, "gfx90a")


def test_what_the_back_end_adds_is_kept():
    ours = hsamd.compile(BACK_END_ADDITIONS, "gfx942", allow_undefined=True)
    assert_note_equals_llvm(ours, by_llvm(BACK_END_ADDITIONS + flag(5), "gfx942"))
    document = judges.note(ours)
    assert [found.get(".kind") for found in document["amdhsa.kernels"]] == [None, "init", "fini"]
    assert document["amdhsa.printf"]


def test_our_lowering_supplies_all_but_the_figures(monkeypatch):
    seen = []
    monkeypatch.setattr("hsamd.lowering.llvm.compiler.completed", lambda *both: seen.extend(both) or completed(*both))
    hsamd.compile(BACK_END_ADDITIONS, "gfx942", allow_undefined=True)
    generated, back_end = seen
    for found in back_end["amdhsa.kernels"]:
        for key in FROM_CODE_GENERATION:
            del found[key]
    assert generated == back_end


def test_the_back_end_wins_a_disagreement():
    ours = {"amdhsa.kernels": [{".name": "k", ".kernarg_segment_size": 8, ".kind": "init"}, {".name": "dropped"}]}
    theirs = {"amdhsa.kernels": [{".name": "added"}, {".name": "k", ".kernarg_segment_size": 16, ".new": 1}]}
    with pytest.warns(hsamd.Remark, match=r"kernel 'k'.* \.kernarg_segment_size, \.kind"):
        assert completed(ours, theirs) == theirs


def test_a_module_without_kernels():
    loaded = judges.rocr(hsamd.compile("@counter = addrspace(1) global i32 7\n", "gfx942"))
    assert (list(loaded["variables"]), loaded["kernels"]) == (["counter"], {})


@pytest.mark.parametrize(
    ("gpu", "stated", "option", "expected"),
    [
        ("gfx942", None, None, 5),
        ("gfx942", 4, None, 4),
        ("gfx942", 4, 6, 6),
        ("gfx942", None, 4, 4),
        ("gfx11-generic", None, None, 6),
    ],
)
def test_the_version(gpu, stated, option, expected):
    ours = hsamd.compile(kernel() + (flag(stated) if stated else ""), gpu, code_object_version=option)
    assert_note_equals_llvm(ours, by_llvm(kernel() + flag(expected), gpu))


@pytest.mark.parametrize("tail", ["", '"target-features"="+dpp"'])
def test_target_features_reach_header_and_note(tail):
    ours = hsamd.compile(kernel(tail=tail), "gfx90a:sramecc+:xnack-")
    assert_note_equals_llvm(ours, by_llvm(kernel(tail=tail) + flag(5), "gfx90a", "-mattr=+sramecc,-xnack"))
    assert (
        judges.comgr(ours)["isa"] == judges.note(ours)["amdhsa.target"] == "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
    )


def test_ir_for_another_gpu_is_compiled_for_the_target():
    with pytest.warns(hsamd.Remark, match="written for gfx942"):
        ours = hsamd.compile(EXAMPLES / "saxpy.ll", "gfx1100")
    plain = re.sub(r'"target-cpu"="\w+" "target-features"=".*?"', "", (EXAMPLES / "saxpy.ll").read_text())
    theirs = judges.lld(by_llvm(plain, "gfx1100", "-mattr=+wavefrontsize64"))
    assert_note_equals_llvm(ours, theirs)
    assert section(ours, ".text").data() == section(theirs, ".text").data()


def test_spellings_of_newer_llvms_and_odd_bytes():
    ir = b'target triple = "amdgpu9.42-amd-amdhsa" ; \xe9\n' + kernel(tail='"uniform-work-group-size"').encode()
    assert judges.note(hsamd.compile(ir, "gfx942"))["amdhsa.kernels"][0][".uniform_work_group_size"] == 1


@pytest.mark.parametrize(
    ("ir", "options", "words"),
    [
        (kernel(tail='"target-features"="+nonsense"'), {}, r"LLVM: '\+nonsense' is not a recognized feature"),
        (kernel(body="store i8 0, ptr poison"), {"check": False}, "kernel 'k' has no machine code"),
    ],
    ids=["from LLVM", "undefined behaviour"],
)
def test_remarks(ir, options, words, capfd):
    with pytest.warns(hsamd.Remark, match=words):
        hsamd.compile(ir, "gfx942", **options)
    assert capfd.readouterr() == ("", "")


def test_hidden_arguments_are_never_moved_under_the_code():
    with pytest.raises(hsamd.NotSupportedError, match="V4 has its hidden arguments elsewhere"):
        hsamd.compile(PROGRAM + flag(5), "gfx942", code_object_version=4)
    source = "kernel void k(global long* x) { *x = *(constant long*)__builtin_amdgcn_implicitarg_ptr(); }"
    from_clang_14 = judges.opencl(source, "gfx906", "-S", "-emit-llvm", llvm=14)
    ours = hsamd.load(hsamd.compile(from_clang_14, "gfx906"))
    assert ours.version == 4 and ours.metadata.kernels[0].args[1].value_kind == "hidden_global_offset_x"
    assert hsamd.generate(from_clang_14, "gfx906").version == [1, 1]


def device_libraries(*names):
    tiers.full_only()
    folder = next(Path("/usr/lib").glob("**/amdgcn/bitcode"), None) or judges.missing("rocm-device-libs")
    return [folder / f"{name}.bc" for name in names]


CONTROLS = ["oclc_daz_opt_off", "oclc_finite_only_off", "oclc_unsafe_math_off", "oclc_correctly_rounded_sqrt_on"]


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("gpu", ["gfx906", "gfx1030"])
def test_ocml_in_any_order(gpu, level):
    libraries = device_libraries("ocml", *CONTROLS, f"oclc_isa_version_{gpu[3:]}")
    for order in (libraries, libraries[::-1]):
        ours = hsamd.compile(calling("__ocml_sin_f32"), gpu, libraries=order, optimization=level)
        assert symbols(ours, ".dynsym") == {"k", "k.kd"}
        assert not any("tanh" in name for name in symbols(ours, ".symtab"))
        assert list(judges.rocr(ours)["kernels"]) == ["k.kd"]


def test_library_code_gets_the_kernels_wave_size():
    library = """define float @lanes(float %x) noinline "target-features"="+16-bit-insts" {
        %n = call i32 @llvm.amdgcn.wavefrontsize()\n %y = uitofp i32 %n to float\n ret float %y }"""
    wide = calling("lanes", '"target-features"="+wavefrontsize64"')
    listing = judges.run("llvm-objdump-22", "-d", "-", input=hsamd.compile(wide, "gfx1030", libraries=[library]))
    assert b"0x42800000" in listing  # 64.0
    with pytest.raises(hsamd.NotSupportedError, match="waves of 32 and of 64"):
        hsamd.compile(wide + kernel().replace("@k", "@narrow"), "gfx1030", libraries=[library])


def test_the_first_definition_counts_and_none_is_exported():
    def library(value):
        return bitcode(f"""
            @named = alias float (float), ptr @pick
            @spare = alias float (float), ptr @unused
            define float @pick(float %x) noinline {{ ret float {value} }}
            define float @unused(float %x) {{ ret float %x }}
            define amdgpu_kernel void @theirs() {{ ret void }}""")

    second = bitcode("define float @pick(float %x) { ret float 5.0 }")
    ours = hsamd.compile(calling("named"), "gfx942", libraries=[library(3.0), second], optimization=0)
    assert symbols(ours, ".dynsym") == {"k", "k.kd"}
    assert not symbols(ours, ".symtab") & {"unused", "spare", "theirs"}
    listing = judges.run("llvm-objdump-22", "-d", "-", input=ours)
    assert b"0x40400000" in listing and b"0x40a00000" not in listing


def test_undefined_symbols():
    with pytest.raises(hsamd.LinkError, match=r"__ocml_sin_f32.*ocml\.bc"):
        hsamd.compile(calling("__ocml_sin_f32"), "gfx906")
    with pytest.raises(hsamd.LinkError, match=r"__oclc_.*oclc_\*\.bc"):
        hsamd.compile(calling("__ocml_sin_f32"), "gfx906", libraries=device_libraries("ocml"))
    assert "elsewhere" in symbols(hsamd.compile(calling("elsewhere"), "gfx906", allow_undefined=True), ".dynsym")


TOO_MUCH_LDS = "@lds = addrspace(3) global [70000 x i8] poison\n" + kernel(
    body="store volatile i8 0, ptr addrspace(3) @lds"
)
NEWER = kernel(body="%x = frobnicate float 0.0")
ERRORS = {
    "syntax": (kernel(body="%x = fadd flaot 1.0"), {}, "line 2, column 11: expected type, in '%x = fadd flaot 1.0'$"),
    "verifier": (kernel(body="%a = add i32 %b, 1\n%b = add i32 1, 1"), {}, "does not dominate all uses"),
    "LDS": (TOO_MUCH_LDS, {}, r"local memory \(70000\) exceeds limit"),
    "inline assembly": (kernel(body='call void asm sideeffect "s_nope 0", ""()'), {}, "invalid instruction"),
    "no instruction": (calling("llvm.tanh.f32"), {}, "tanh"),
    "no lowering": (calling("llvm.erf.f32"), {"allow_undefined": True}, r"no gfx942 code for llvm\.erf\.f32"),
    "GPU unknown to LLVM": (kernel(), {"target": "gfx940"}, "'gfx940' is not a recognized processor"),
    "feature": (kernel(tail='"target-features"="+wavefrontsize32"'), {}, "gfx942 cannot run 'k'.*wavefrontsize32"),
    "damaged bitcode": (b"BC\xc0\xde" + bytes(range(60)), {}, "<bytes>: .+"),
    "newer triple": ('target triple = "amdgpu9.42-amd-amdhsa"\n' + NEWER, {}, "line 3.*newer than 22"),
    "newer clang": (NEWER + '!0 = !{!"clang version 24.0.0"}', {}, "newer than 22"),
    "damaged library": (kernel(), {"libraries": [b"BC\xc0\xde\0\0\0\0"]}, "<text>: <bytes>: .+"),
    "host library": (kernel(), {"libraries": ['target triple = "x86_64-linux"\n']}, "library is for x86_64"),
    "library of another version": (kernel(), {"libraries": [flag(4)]}, "amdhsa_code_object_version.*conflicting"),
}


@pytest.mark.parametrize(("ir", "options", "message"), ERRORS.values(), ids=ERRORS)
def test_an_error_in_llvm_and_recovery_after_it(ir, options, message, capfd):
    before = hsamd.compile(PROGRAM, "gfx942")
    with pytest.raises(hsamd.CompileError, match=message) as raised:
        hsamd.compile(ir, **{"target": "gfx942"} | options)
    assert "\n" not in str(raised.value)
    assert hsamd.compile(PROGRAM, "gfx942") == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("ir", "options", "message"),
    [
        (kernel(), {"optimization": 4}, "expected 0, 1, 2 or 3"),
        (kernel(), {"code_object_version": 3}, "cannot write code object V3"),
        (kernel(), {"target": "gfx9999"}, "^unknown GPU"),
        (kernel() + flag(5), {"target": "gfx11-generic"}, "needs code object V6"),
        (kernel(tail='"target-features"="+xnack"'), {"target": "gfx942:xnack-"}, "compiled with xnack on"),
        ('target triple = "nvptx64-nvidia-cuda"\n', {}, "is for nvptx64"),
        (EXAMPLES / "saxpy.co", {}, "is an AMDGPU code object, not LLVM IR"),
        (kernel(), {"libraries": "absent.bc"}, "^absent.bc: "),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_other_errors(ir, options, message):
    with pytest.raises(hsamd.Error, match=message):
        hsamd.compile(ir, **{"target": "gfx942"} | options)


def test_damaged_bitcode_raises_only_our_errors():
    whole, refused = bitcode(PROGRAM), 0
    for position in range(8, len(whole), len(whole) // 25):
        try:
            with warnings.catch_warnings(action="ignore", category=hsamd.Remark):
                hsamd.compile(whole[:position] + b"\x55" + whole[position + 1 :], "gfx942")
        except hsamd.Error:
            refused += 1
    assert refused > 5


def test_the_commands_need_no_program_and_repeat_their_bytes():
    fast_math = '"no-nans-fp-math"="true" "no-infs-fp-math"="true" "no-signed-zeros-fp-math"="true"'
    for earlier in (calling("llvm.sqrt.f32", fast_math), BACK_END_ADDITIONS):
        hsamd.compile(earlier, "gfx1100", optimization=1, allow_undefined=True)
    source = saved("k.bc", bitcode(PROGRAM + calling("llvm.exp.f32") + "declare i32 @extra()"))
    library = saved("extra.bc", bitcode("define i32 @extra() { ret i32 1 }"))
    bare = {"env": {"PATH": ""}}
    result = cli("compile", source, "--target", "gfx1100", "-O1", "--library", library, "-o", "k.co", **bare)
    assert (result.out, result.err) == ("", "")
    assert Path("k.co").read_bytes() == hsamd.compile(source, "gfx1100", optimization=1, libraries=[library])
    assert ".symbol:         second.kd" in cli("generate", source, "--target", "gfx1100", **bare).out


def test_a_failed_command_writes_nothing():
    result = cli("compile", saved("big.ll", TOO_MUCH_LDS), "--target", "gfx942", "-o", "big.co", status=2)
    assert re.fullmatch(r"hsamd: big\.ll: .*local memory.*\n", result.err)
    assert [path.name for path in Path().iterdir()] == ["big.ll"]


def test_a_discardable_kernel_is_kept():
    built = hsamd.compile("define linkonce_odr amdgpu_kernel void @k() {\n ret void }", "gfx942")
    assert list(judges.rocr(built)["kernels"]) == ["k.kd"]


def test_a_verbatim_name_gives_the_plain_kernel():
    plain = "$k = comdat any\n@handle = addrspace(1) global ptr @k\n" + kernel(tail="comdat")
    built = hsamd.compile(re.sub(r"(?<=[@$])k\b", r'"\\01k"', plain), "gfx942")
    assert built == hsamd.compile(plain, "gfx942")
    assert list(judges.rocr(built)["kernels"]) == ["k.kd"]


def test_empty_inline_assembly_needs_no_assembler():
    ir = kernel(body='call void asm sideeffect "", "~{v40}"()')
    assert_note_equals_llvm(hsamd.compile(ir, "gfx942"), by_llvm(ir + flag(5), "gfx942"))


def test_source_code_is_named_as_such():
    with pytest.raises(hsamd.InputError, match="is source code"):
        hsamd.compile(EXAMPLES / "saxpy.cl", "gfx942")
