"""Assembly as input: to `link`, to the commands that read, and inline in LLVM IR."""

import json
import zipfile
from pathlib import Path

import pytest

import hsamd
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.lowering.assembler import process
from tests.support import judges
from tests.support.fixtures import EXAMPLES, assembly, built_from, cli, saved, without_metadata

pytest.importorskip("ziglang")

TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"'
SIGNATURE = "kernels:\n  - {name: clear, parameters: [global uint* out, uint value], max_flat_workgroup_size: 256}\n"
IN_A_MACRO = (
    assembly().replace(".amdgpu_metadata", ".macro NOTE count\n.amdgpu_metadata").replace("count: 2", r"count: \count")
    + ".endm\nNOTE 2\n"
)


def with_code(code, gpu="gfx1100", wave=32):
    text = assembly().replace("  s_endpgm", f"  {code}\n  s_endpgm").replace("gfx1100", gpu)
    return text if wave == 32 else text.replace("size32 1", "size32 0").replace("size: 32", "size: 64")


def code_of(code_object):
    elf = AmdgpuElf(memoryview(code_object))
    return next(bytes(elf.contents(one)) for one in elf.sections if elf.section_names[one.name] == ".text")


def inline(template):
    return f"""define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {{
  %y = call i32 asm sideeffect "{template}", "=v,0"(i32 %x)
  store i32 %y, ptr addrspace(1) %p
  ret void
}}
"""


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(process, "find_spec", lambda name: None)


def test_link_gives_the_committed_code():
    assert code_of(hsamd.link(EXAMPLES / "clear.s")) == code_of(built_from(assembly()))


CODE = [
    ("v_cndmask_b32 v0, v0, v1, vcc", "gfx1100", 64, "+wavefrontsize64"),
    ("v_add_f16 v0.l, v0.h, v1.l", "gfx1201", 32, "+real-true16"),
    ("v_add_f16 v0, v0, v1", "gfx1201", 32, "-real-true16"),
    ("v_add_f16 v0.l, v0.h, v1.l", "gfx1100", 32, "+real-true16"),
    ("v_add_f16 v0, v0, v1", "gfx1100", 32, "-real-true16"),
]


@pytest.mark.parametrize(("code", "gpu", "wave", "feature"), CODE)
def test_link_gives_the_code_of_llvm_mc_and_lld(code, gpu, wave, feature):
    text = with_code(code, gpu, wave)
    linked = hsamd.link(saved("k.s", text))
    assert hsamd.link(saved("outer.s", '.include "k.s"')) == linked
    theirs = judges.lld(judges.assemble(text, gpu, f"-mattr={feature}"))
    assert code_of(linked) == code_of(theirs)
    assert judges.note(linked) == judges.note(theirs)


def test_wave64_code_in_a_wave32_kernel_is_refused():
    saved("k.s", with_code("v_cndmask_b32 v0, v0, v1, vcc"))
    for name in ("k.s", saved("outer.s", '.include "k.s"')):
        with pytest.raises(hsamd.AssemblyError, match="line 15"):
            hsamd.link(name)


def test_includes_symbols_and_a_target():
    saved("@my macros/wait.inc", ".macro WAIT\ns_nop N\n.endm\n")
    saved("src/near.inc", '.include "wait.inc"\n.print "not part of the object"\n')
    saved("src/k.s", with_code("WAIT").replace(TARGET, '.include "near.inc"'))
    cli("link", "src/k.s", "-I", "@my macros", "--defsym", "N=0x3", "--target", "gfx1100", "-o", "k.co")
    assert code_of(hsamd.load("k.co").to_bytes()) == code_of(hsamd.link(with_code("s_nop 3")))


def test_assembly_takes_its_gpu_and_version_from_the_objects():
    function = saved("f.s", ".globl f\n.type f,@function\nf: s_setpc_b64 s[30:31]")
    assert hsamd.load(hsamd.link([function, EXAMPLES / "saxpy.o"])).target == "gfx942"
    with pytest.raises(hsamd.NotSupportedError, match=r"f\.s: names no GPU"):
        hsamd.link(function)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (with_code("v_nope v0"), {}, "k.s: line 15: invalid instruction.*, in 'v_nope v0'"),
        (".macro M\nv_nope\n.endm\n" + with_code("M"), {}, "k.s: line 18: invalid instruction"),
        (with_code('.include "bad.inc"'), {}, "k.s: bad.inc: line 2: invalid instruction"),
        ('.include "absent.inc"', {}, "k.s: line 1: Could not find include file 'absent.inc'"),
        ("#define N 1\n" + assembly(), {}, "line 1: '#define' would be taken for a comment"),
        (assembly().replace("version 5", "version 3"), {}, "line 3: .* V2 or V3"),
        (assembly().replace("gfx1100", "gfx9999"), {}, "unknown GPU 'gfx9999'"),
        (assembly().replace(".wavefront_size: 32", ""), {}, "line 47: invalid HSA metadata .* 'hsamd check'"),
        (assembly(), {"target": "gfx942"}, "is written for gfx1100, not gfx942"),
        (assembly(), {"defsym": {"@options": 1}}, "cannot define '@options'"),
        (assembly(), {"defsym": {"N": "1"}}, "expected a signed integer"),
        (assembly(), {"include_dirs": [""]}, "is not a directory"),
    ],
    ids=range(12),
)
def test_errors_have_file_place_and_cause(text, options, message):
    saved("bad.inc", "\nv_nope\n")
    with pytest.raises(hsamd.Error, match=message):
        hsamd.link(saved("k.s", text), **options)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_as_editors_save_it(encoding, newline):
    assert hsamd.link(saved("k.s", assembly().replace("\n", newline).encode(encoding))) == hsamd.link(assembly())


@pytest.mark.parametrize("wave", [32, 64])
def test_a_signature_gives_the_metadata(wave):
    code = without_metadata(with_code("", wave=wave)).replace("kernarg_size 16", "kernarg_size 12")
    linked = hsamd.link([saved("k.s", code), saved("k.yaml", SIGNATURE)])
    (kernel,) = hsamd.load(linked).metadata.kernels
    assert ([argument.name for argument in kernel.args], kernel.wavefront_size) == (["out", "value"], wave)
    assert (kernel.vgpr_count, kernel.sgpr_count) == (2, 8)
    assert not [finding for finding in hsamd.check(linked) if finding.severity == "error"]


@pytest.mark.parametrize("vgprs", [2, 250])
def test_a_signature_without_a_limit_gets_the_workgroup_that_emit_gives(vgprs):
    code = without_metadata(assembly()).replace("kernarg_size 16", "kernarg_size 12")
    code = code.replace("next_free_vgpr 2", f"next_free_vgpr {vgprs}")
    linked = hsamd.link([saved("k.s", code), saved("k.yaml", SIGNATURE.replace(", max_flat_workgroup_size: 256", ""))])
    spec = hsamd.KernelSpec(hsamd.KernelSignature("k"), hsamd.Resources(vgprs=vgprs), bytes.fromhex("0000b0bf"))
    ours, emitted = (hsamd.load(one).metadata.kernels[0] for one in (linked, hsamd.emit(spec, "gfx1100")))
    assert ours.max_flat_workgroup_size == emitted.max_flat_workgroup_size == (1024 if vgprs == 2 else 640)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_included_file_with_a_byte_order_mark(encoding):
    saved("macros.inc", ".set N, 1\n".encode(encoding))
    with pytest.raises(hsamd.Error, match=r"macros\.inc: line 1: .* without a byte order mark"):
        hsamd.link(saved("k.s", '.include "macros.inc"\n' + assembly()))


def test_kernels_without_metadata_are_remarked_on():
    with pytest.warns(hsamd.Remark, match="name a signature YAML"):
        hsamd.link(without_metadata(assembly()))


def test_a_fault_in_a_signature_names_its_file():
    files = saved("k.s", without_metadata(assembly())), saved("k.yaml", "kernels: [{name: clear, parameters: []}]")
    with pytest.raises(hsamd.CheckError, match=r"^k\.yaml: kernel 'clear', \.kernarg_segment_size: is 0"):
        hsamd.link(files)


def test_a_signature_that_describes_nothing_is_refused():
    with pytest.raises(hsamd.LinkError, match=r"k\.yaml: no assembly file without a metadata block"):
        hsamd.link([EXAMPLES / "clear.s", saved("k.yaml", SIGNATURE)])


def test_the_commands_that_read_take_a_file_whole():
    saved("src/note.s", IN_A_MACRO)
    path = saved("src/k.s", '.include "note.s"\n')
    assert hsamd.check(path) == []
    assert [(row.source, row.vgprs) for row in hsamd.kernels(path)] == [(path, 2)]
    assert len(list(hsamd.descriptors(path))) == 1
    assert [slot.name for slot in hsamd.argument_layout(path)][:2] == ["out", "value"]
    assert json.loads(hsamd.convert(path, "json"))["amdhsa.kernels"][0][".vgpr_count"] == 2
    assert hsamd.diff(path, EXAMPLES / "clear.s") == hsamd.diff(path, path)


def test_check_reads_the_code_and_keeps_lines_and_text_rules():
    text = with_code("v_mov_b32 v99, 0").replace(".name: out", ".name: N").replace(".offset: 8", ".offset: 4")
    findings = hsamd.check(saved("k.s", text))
    sources = {finding.rule: finding.source for finding in findings}
    assert (sources["untagged-string"], sources["argument-overlap"]) == ("k.s:37", "k.s:38")
    assert any("v99" in finding.message and finding.severity == "error" for finding in findings)


def test_check_does_not_pass_what_does_not_assemble():
    with pytest.raises(hsamd.AssemblyError, match=r"k\.s: line 15"):
        hsamd.check(saved("k.s", with_code("v_nope")))
    with pytest.warns(hsamd.Remark, match="only its metadata was checked"):
        assert hsamd.check("k.s", code=False) == []


def test_what_was_only_found_is_never_assembled(monkeypatch):
    monkeypatch.setattr(process, "run", lambda *arguments: pytest.fail("it was assembled"))
    saved("folder/k.s", assembly())
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("k.s", assembly())
    for source in ("folder", "a.zip", "a.zip!k.s"):
        with pytest.raises(hsamd.InputError):
            list(hsamd.kernels(source))
    with pytest.raises(hsamd.InputError):
        hsamd.link("a.zip!k.s")


def test_without_the_extra(no_extra):
    path, advice = EXAMPLES / "clear.s", r"pip install 'hsamd\[asm\]'"
    for action in (hsamd.check, hsamd.argument_layout, lambda path: hsamd.convert(path, "json")):
        with pytest.warns(hsamd.Remark, match=f"only its metadata .*{advice}"):
            action(path)
    for action in (hsamd.link, hsamd.kernels, hsamd.descriptors):
        with pytest.raises(hsamd.NotSupportedError, match=advice):
            list(action(path))
    with pytest.raises(hsamd.MetadataError, match=advice):
        hsamd.check(saved("k.s", IN_A_MACRO))
    with pytest.raises(hsamd.CompileError, match=advice):
        hsamd.compile(inline("s_nop 0"), "gfx942")
    assert hsamd.compile(inline(r"; keep $0\0A\09// it"), "gfx942") == hsamd.compile(inline(""), "gfx942")


@pytest.mark.parametrize("gpu", ["gfx90a:xnack-", "gfx1100", "gfx1201"])
def test_inline_assembly_is_compiled(gpu):
    built = hsamd.compile(inline(r"; first\0As_nop 5"), gpu)
    assert bytes.fromhex("050080bf") in code_of(built)
    assert hsamd.load(built).metadata == hsamd.load(hsamd.compile(inline(""), gpu)).metadata


def test_an_included_file_is_not_replaced_by_the_output():
    saved("parts/inner.inc", assembly())
    saved("parts/outer.inc", '.include "inner.inc"\n')
    saved("main.s", '.include "outer.inc"\n')
    cli("link", "main.s", "-I", "parts", "--target", "gfx1100", "-o", "main.co")
    assert "input" in cli("link", "main.s", "-I", "parts", "--target", "gfx1100", "-o", "parts/inner.inc", status=2).err
    assert Path("parts/inner.inc").read_text() == assembly()


PAST = "v_mov_b32 v99, 0"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (with_code(PAST), "k.s:15"),
        (with_code("/* one\n two */ here: " + PAST).replace("\n", "\r\n"), "k.s:16"),
        (with_code("s_nop 0\n.long 0xffffffff"), "k.s:16"),
        (with_code(f".if 0\n{PAST}\n.else\n.rept 3\ns_nop 0\n.endr\n{PAST}\n.endif"), "k.s:21"),
        (f".macro M\n.rept 2\ns_nop 0\n.endr\n{PAST}\n.endm\n" + with_code("M"), "k.s:21"),
        (with_code('.include "parts/past.inc"'), "parts/past.inc:2"),
        (with_code(f'.include "parts/nop.inc"\n.include "parts/nop.inc"\n{PAST}'), "k.s:17"),
        (without_metadata(with_code(PAST)), "k.s:15"),
    ],
    ids=range(8),
)
def test_a_finding_on_code_has_the_line_of_the_instruction(text, place):
    saved("parts/past.inc", f"s_nop 0\n{PAST}\n")
    saved("parts/nop.inc", "s_nop 0\n")
    assert [one.source for one in hsamd.check(saved("k.s", text)) if one.severity == "error"] == [place]
    signature = (
        [] if ".amdgpu_metadata" in text else [saved("k.yaml", SIGNATURE.replace("value]", "value, uint more]"))]
    )
    with pytest.raises(hsamd.CheckError, match="^" + place.replace(":", ": line ") + ": "):
        hsamd.link([saved("first.s", TARGET + "\n.type f,@function\nf: s_endpgm"), "k.s", *signature])


@pytest.mark.parametrize("triple", ["amdgpu11.00-amd-amdhsa-unknown-", "amdgcn-amd-amdhsa-unknown-"])
def test_the_triple_of_a_newer_llvm(triple):
    assert hsamd.link(assembly().replace('"amdgcn-amd-amdhsa--', f'"{triple}')) == hsamd.link(assembly())


@pytest.mark.parametrize(
    ("gpu", "nops", "lines"), [("gfx1100", 24, 1), ("gfx1100", 25, 2), ("gfx1100", 9000, 63), ("gfx1201", 9000, 255)]
)
def test_the_prefetch_size_of_a_newer_llvm(gpu, nops, lines):
    code = ".fill 1, 4, 0xbf800000\n" * nops + "s_endpgm\n.Lend:"

    def linked(size):
        return hsamd.link(
            with_code(code, gpu).replace(".end_amdhsa_k", f".amdhsa_inst_pref_size {size}\n.end_amdhsa_k")
        )

    assert linked("instprefsize(.Lend-clear)") == linked(lines)


def test_the_unwinding_rules_of_a_newer_llvm():
    rules = ".cfi_startproc\n.cfi_llvm_register_pair 16, 62, 32, 63, 32\n.cfi_endproc"
    with pytest.warns(hsamd.Remark, match="unwinding tables were left out"):
        assert hsamd.link(with_code(rules)) == hsamd.link(assembly())


def test_a_listing_is_not_assembly():
    with pytest.raises(hsamd.NotSupportedError, match=r"k\.s: line 4: .* --format asm"):
        hsamd.link(saved("k.s", hsamd.disasm(EXAMPLES / "saxpy.co")))


CALLER = """.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
.globl k
.type k,@function
.p2align 8
k:
  s_getpc_b64 s[10:11]
  s_add_u32 s10, s10, square@rel32@lo+4
  s_addc_u32 s11, s11, square@rel32@hi+12
  s_swappc_b64 s[30:31], s[10:11]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 32
.end_amdhsa_kernel
"""
CALLEE = """.globl square
.hidden square
.type square,@function
square:
  v_mul_f32 v20, v0, v0
  s_setpc_b64 s[30:31]
"""


def test_a_function_in_a_second_file_takes_the_gpu_of_the_first_and_is_counted_exactly():
    signature = saved("k.yaml", "kernels: [{name: k, parameters: [int n]}]\n")
    assert cli("link", saved("f.s", CALLEE), saved("k.s", CALLER), signature, "-o", "k.co").err == ""
    assert [(row.vgprs, row.sgprs) for row in hsamd.kernels("k.co")] == [(21, 34)]  # With VCC


def test_an_address_marks_its_instruction_in_the_assembly():
    (kernel,) = hsamd.load(path := EXAMPLES / "saxpy.co").kernels
    wanted = list(kernel.instructions)[5]
    text = hsamd.disasm(path, format="asm", at=wanted.address)
    (line,) = (line for line in text.splitlines() if line.endswith(f"// <- {wanted.address:#x}"))
    assert line.split()[0] == wanted.mnemonic and hsamd.diff(path, hsamd.link(saved("k.s", text))).changes == []
