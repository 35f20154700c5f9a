"""Each rule is tripped by changing one thing in a correct kernel."""

import json
import re
import struct
import subprocess
from io import BytesIO

import msgpack
import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd.checks import rules_on_code
from hsamd.schemas.findings import RULES, Rule
from tests.support import judges
from tests.support.fixtures import (
    COMPILERS,
    EXAMPLES,
    ROOT,
    assembly,
    built_from,
    cli,
    compiled,
    on_a_terminal,
    real_file,
    saved,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*only its metadata was checked")
ARGUMENT = "{.name: value, .size: 4, .offset: 8, .value_kind: by_value}"
SETTING = ".amdhsa_kernarg_size 16"
PT_NOTE, PT_LOAD = 4, 1


def edited(*pairs):
    source = assembly()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in source
        source = source.replace(old, new, 1)
    return source


def built(*pairs):
    return built_from(edited(*pairs))


def with_fields(code_object=None, **fields):
    return hsamd.set_fields(code_object or built(), fields, check=False)


def replaced(old, new):
    assert old in built() and len(old) == len(new)
    return built().replace(old, new)


def patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


def elf(data):
    return ELFFile(BytesIO(data))


def section_offset(data, name):
    return elf(data).get_section_by_name(name)["sh_offset"]


def segment_header(data, kind):
    return next(
        64 + 56 * i for i in range(elf(data)["e_phnum"]) if struct.unpack_from("<I", data, 64 + 56 * i) == (kind,)
    )


def in_descriptor(offset, layout, value, data=None):
    data = data or built()
    return patched(data, section_offset(data, ".rodata") + offset, layout, value)


def with_pointer(target):
    return built(".rodata", f".data\n.quad {target}\n.rodata")


def two_notes(*changes):
    second = edited(*changes).replace("clear", "other")
    return judges.lld(*(judges.assemble(source, "gfx1100") for source in (edited(*changes[2:]), second)))


def stale():
    """What an editor leaves that moves only the section."""
    good, moved = built(), with_fields(**{".args[0].name": "a much longer name"})
    end_of_note = section_offset(good, ".dynsym")
    return moved[:64] + good[64:end_of_note] + moved[end_of_note:]


def preloading(dwords, llvm=19):
    """llvm-mc 22 counts the preloaded SGPRs itself, and 19 does not."""
    settings = f".amdhsa_accum_offset 4\n.amdhsa_user_sgpr_kernarg_preload_length {dwords}\n"
    settings += ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 2\n"
    kernel = {".name": "k", ".symbol": "k.kd", ".wavefront_size": 64, ".max_flat_workgroup_size": 64}
    kernel |= {".vgpr_count": 1, ".sgpr_count": 8, ".group_segment_fixed_size": 0, ".private_segment_fixed_size": 0}
    kernel |= {".kernarg_segment_size": 56, ".kernarg_segment_align": 8}
    kernel[".args"] = [{".offset": 0, ".size": 56, ".value_kind": "by_value"}]
    document = {"amdhsa.version": [1, 2], "amdhsa.target": "amdgcn-amd-amdhsa--gfx942", "amdhsa.kernels": [kernel]}
    source = f".globl k\n.p2align 8\nk: s_endpgm\n.rodata\n.amdhsa_kernel k\n{settings}.end_amdhsa_kernel\n"
    return judges.assemble(
        f"{source}.amdgpu_metadata\n{json.dumps(document)}\n.end_amdgpu_metadata\n", "gfx942", llvm=llvm
    )


POINTER_AT_4 = (".offset: 0", ".offset: 4", ".offset: 8", ".offset: 0")
PRINTF = ("amdhsa.kernels:", "amdhsa.printf: ['1:0:x']\namdhsa.kernels:")
CASES = [
    ("missing-key", lambda: edited("    .vgpr_count: 2\n", "")),
    ("missing-key", lambda: edited(".size: 4, ", "")),
    ("wrong-type", lambda: edited(".vgpr_count: 2", ".vgpr_count: two")),
    ("wrong-type", lambda: edited(ARGUMENT, "value")),
    ("out-of-range", lambda: built(".offset: 8", ".offset: -8")),
    ("unknown-value", lambda: replaced(b"by_value", b"by_valve")),
    ("unknown-value", lambda: edited("by_value", "by_value, .access: default")),
    ("argument-overlap", lambda: built(".offset: 8", ".offset: 4")),
    ("argument-past-end", lambda: built(".offset: 8", ".offset: 16")),
    ("pointer-layout", lambda: built(".size: 8", ".size: 4")),
    ("pointer-layout", lambda: built(".offset: 0", ".offset: 6", ".offset: 8", ".offset: 0")),
    ("pointer-alignment", lambda: built(*POINTER_AT_4)),
    ("unlisted-bytes", lambda: built(".offset: 8", ".offset: 12")),
    ("unlisted-bytes", lambda: with_fields(kernarg_segment_size=24)),
    ("unlisted-bytes", lambda: edited(".args:", "vendor:")),
    ("untagged-string", lambda: edited(".name: value", ".name: N")),
    ("entry-sgprs", lambda: preloading(14)),
    ("pointer-layout", lambda: built(".size: 8", ".size: 4", ", .address_space: global", "")),
    ("absent-agprs", lambda: with_fields(**{".agpr_count": 4})),
    ("misspelt-key unlisted-bytes", lambda: edited(".args:", ".arguments:")),
    ("lds-pointer-size", lambda: built("global_buffer", "dynamic_shared_pointer")),
    ("kernel-symbol", lambda: built(".globl clear", "")),
    ("kernel-symbol", lambda: built(".globl clear", ".globl clear\n.hidden clear")),
    ("kernel-symbol unlisted-descriptor", lambda: built(".symbol: clear.kd", ".symbol: clear")),
    (
        "duplicate-kernel",
        lambda: built(
            "  - .name: clear", "  - .name: clear", "...", assembly().split("kernels:\n")[1].split("...")[0] + "..."
        ),
    ),
    ("entry-point", lambda: built(".p2align 8", ".p2align 8\ns_nop 0")),
    ("entry-point", lambda: in_descriptor(16, "<q", -section_offset(built(), ".rodata"))),
    ("descriptor-alignment", lambda: built(".p2align 6", ".p2align 6\n.long 0")),
    ("descriptor-lds", lambda: built(".group_segment_fixed_size: 0", ".group_segment_fixed_size: 64")),
    ("descriptor-scratch", lambda: built(SETTING, ".amdhsa_private_segment_fixed_size 16")),
    ("descriptor-kernarg-size", lambda: built(SETTING, ".amdhsa_kernarg_size 24")),
    ("descriptor-wave-size", lambda: built(".wavefront_size: 32", ".wavefront_size: 64")),
    ("descriptor-vgprs", lambda: built(".vgpr_count: 2", ".vgpr_count: 9")),
    ("unreachable-arguments", lambda: built("segment_ptr 1", "segment_ptr 0")),
    ("vgpr-limit", lambda: edited(".vgpr_count: 2", ".vgpr_count: 257")),
    ("vgpr-limit", lambda: in_descriptor(48, "<B", 32)),
    ("sgpr-limit", lambda: built(".sgpr_count: 8", ".sgpr_count: 113")),
    ("lds-limit", lambda: with_fields(group_segment_fixed_size=65537)),
    ("wave-size", lambda: assembly().replace("gfx1100", "gfx942")),
    ("workgroup-size", lambda: with_fields(max_flat_workgroup_size=0)),
    ("workgroup-size", lambda: with_fields(max_flat_workgroup_size=1025)),
    ("required-workgroup-size", lambda: with_fields(reqd_workgroup_size=[16, 16, 2])),
    ("target-mismatch", lambda: built("target: amdgcn-amd-amdhsa--gfx1100", "target: amdgcn-amd-amdhsa--gfx1101")),
    ("target-mismatch", lambda: with_fields(compiled(), target="amdgcn-amd-amdhsa--gfx906:xnack-")),
    ("no-symtab", lambda: judges.run("llvm-objcopy-22", "--strip-all", "-", "-", input=built())),
    ("no-symtab", lambda: judges.run("llvm-objcopy-22", "--strip-sections", "-", "-", input=built())),
    ("segments", lambda: patched(built(), segment_header(built(), PT_LOAD) + 16, "<Q", 1 << 20)),
    ("relocation", lambda: patched(with_pointer("."), section_offset(with_pointer("."), ".rela.dyn") + 8, "<I", 5)),
    ("dropped-note", lambda: two_notes("[1, 2]", "[1, 1]")),
    ("dropped-note", lambda: two_notes("clear", "clear", *PRINTF)),
    ("stale-note", stale),
    ("unreadable-note", lambda: patched(built(), section_offset(built(), ".note"), "<I", 8)),
    ("unreadable-note", lambda: patched(built(), segment_header(built(), PT_NOTE) + 48, "<Q", 8)),
    (
        "unreadable-note",
        lambda: built(".vgpr_count: 2", ".vgpr_count: 2\n    .vgpr_xxxxx: 2").replace(b"xxxxx", b"count"),
    ),
    ("unreadable-note", lambda: built("---", "---\nvendor: abc").replace(b"\xa3abc", msgpack.packb(b"ab"))),
    ("unreadable-note", lambda: replaced(b"\xaeamdhsa.kernels", b"\xc1amdhsa.kernels")),
    (
        "workgroup-vgprs",
        lambda: built("free_vgpr 2", "free_vgpr 256", "count: 2", "count: 256", "size: 256", "size: 1024"),
    ),
    ("required-workgroup-size", lambda: with_fields(reqd_workgroup_size=[0, 1, 1])),
    ("misspelt-key", lambda: built(".address_space", ".adress_space")),
    ("kernarg-alignment", lambda: with_fields(kernarg_segment_align=12)),
    ("unknown-language", lambda: with_fields(language="CUDA")),
    ("no-target", lambda: built("amdhsa.target: amdgcn-amd-amdhsa--gfx1100\n", "")),
    ("metadata-version", lambda: built("[1, 2]", "[1, 0]")),
    ("unlisted-descriptor", lambda: built_from(assembly().partition(".amdgpu_metadata")[0])),
    ("hidden-argument", lambda: built("by_value", "hidden_grid_dims")),
    (
        "hidden-argument",
        lambda: built(".offset: 8, .value_kind: by_value", ".offset: 12, .value_kind: hidden_block_count_x"),
    ),
    (
        "hidden-argument",
        lambda: built(".offset: 8, .value_kind: by_value", ".offset: 16, .value_kind: hidden_block_count_z"),
    ),
    (
        "hidden-argument",
        lambda: built("by_value", "hidden_block_count_x", "version 5", "version 4", "[1, 2]", "[1, 1]"),
    ),
    ("descriptor-sgprs", lambda: with_fields(compiled(), sgpr_count=100)),
    ("scratch-disabled", lambda: with_fields(private_segment_fixed_size=16)),
    ("dynamic-stack", lambda: built(SETTING, ".amdhsa_uses_dynamic_stack 1")),
    ("undefined-symbol", lambda: with_pointer("elsewhere")),
]


@pytest.mark.parametrize(("rules", "make"), CASES, ids=[f"{index}-{case[0]}" for index, case in enumerate(CASES)])
@pytest.mark.filterwarnings("ignore:.*changed too")
def test_one_change_trips_one_rule(rules, make):
    findings = hsamd.check(make())
    assert {finding.rule for finding in findings} == set(rules.split())
    assert not hsamd.check(make(), ignore=rules.split())


def test_every_rule_is_tripped_and_documented():
    on_code = {rule.name for rule in vars(rules_on_code).values() if isinstance(rule, Rule)}
    elsewhere = {"no-code-for-gpu", "triton-lds-limit", "no-triton-json", "unknown-lds"}
    assert {name for rules, _ in CASES for name in rules.split()} | elsewhere | on_code == RULES.keys()
    errors, warnings = (ROOT / "docs" / "check.md").read_text().split("### Errors")[1].split("### Warnings")
    for severity, table in (("error", errors), ("warning", warnings)):
        documented = set(re.findall(r"(?m)^\| `([a-z-]+)` \|", table))
        assert documented == {rule.name for rule in RULES.values() if rule.severity == severity}


@pytest.mark.parametrize(
    ("rules", "make"), [case for case in CASES if case[0] in ("unreadable-note", "stale-note")][:4]
)
def test_comgr_does_miss_what_the_note_rules_say_it_misses(rules, make):
    assert judges.comgr(make())["metadata"] != judges.as_comgr_sees(hsamd.load(make()).document)


@pytest.mark.parametrize("make", [case[1] for case in CASES if case[0] == "dropped-note"])
def test_comgr_does_drop_those_notes(make):
    assert len(judges.comgr(make())["metadata"]["amdhsa.kernels"]) == 1


def test_preloaded_sgprs_must_be_allocated_as_llvm_mc_22_does():
    assert hsamd.check([preloading(6), preloading(14, llvm=22)]) == []
    assert "17 SGPRs are filled at entry" in hsamd.check(preloading(14))[0].message


def test_unused_inputs_need_not_be_allocated():
    built = judges.llc("define amdgpu_kernel void @k() { ret void }", "gfx906")
    assert (
        "s16" in next(hsamd.descriptors(built)).registers and judges.note(built)["amdhsa.kernels"][0][".sgpr_count"] < 8
    )
    assert hsamd.check(built) == []


@pytest.mark.parametrize(
    "name", ["N", "'y'", '"Off"', "true", "True", "12", "inf", "!str N", "!str '12'", "nO", "null"]
)
def test_a_string_is_warned_of_if_llvm_mc_19_refuses_it(name):
    source = edited(".name: value", f".name: {name}")
    command = [judges.program("llvm-mc-19"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=obj"]
    refused = subprocess.run(command, input=source.encode(), capture_output=True).returncode != 0
    assert [finding.rule for finding in hsamd.check(source)] == ["untagged-string"] * refused
    for encoding in ("yaml", "json"):
        assert hsamd.check(hsamd.convert(source, encoding)) == []


@pytest.mark.parametrize("llvm", [16, 22])
def test_padding_for_any_alignment_is_not_unlisted(llvm):
    parameters = "i8 %a, <16 x i32> %b, i8 %c, ptr addrspace(4) byref(i32) align 256 %d, i8 %e, <3 x i64> %f, i8 %g"
    assert (
        hsamd.check(judges.llc(f"define amdgpu_kernel void @k({parameters}) {{ ret void }}", "gfx906", llvm=llvm)) == []
    )


def test_a_pointer_at_4_is_linked():
    result = cli("link", saved("k.o", judges.assemble(edited(*POINTER_AT_4), "gfx1100")), "-o", "k.co")
    assert "[pointer-alignment]" in result.err


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize(("llvm", "version"), COMPILERS)
def test_compiler_output_is_clean(llvm, version, linked):
    assert hsamd.check(compiled(llvm, version, linked=linked)) == []


def test_what_we_write_is_clean():
    written = [
        hsamd.link([EXAMPLES / "saxpy.o"]),
        hsamd.emit(EXAMPLES / "clear.spec.yaml"),
        hsamd.compile(EXAMPLES / "saxpy.ll", "gfx942"),
        hsamd.set_fields(built(), {".args[0].name": "a name that makes the note move"}),
    ]
    assert hsamd.check([*written, assembly(), built()]) == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*code object V1", "ignore:the machine code for gfx70")
@pytest.mark.parametrize(
    "name", ["rocsparse", "rocrand", "hsa-runtime", "aiter", "bitsandbytes", "bitsandbytes-windows", "onnxruntime"]
)
def test_shipped_code_has_no_error(name):
    findings = hsamd.check(hsamd.scan(real_file(name), processes=2))
    assert [finding for finding in findings if finding.severity == "error"] == []
    rules = [finding.rule for finding in findings]
    assert name == "aiter" or not {"unlisted-bytes", "unlisted-load"} & set(rules)
    assert rules.count("understated-count") == (29 if name == "aiter" else 0)


def test_v2_is_judged_by_its_own_symbol_and_descriptor():
    broken = compiled(14, 2).replace(b"GroupSegmentFixedSize: 256", b"GroupSegmentFixedSize: 128")
    broken = broken.replace(b"Name:            empty", b"Name:            other").replace(b"NumVGPRs", b"NumVGRPs", 1)
    assert [(finding.rule, finding.kernel, finding.message.partition(":")[0]) for finding in hsamd.check(broken)][
        :3
    ] == [
        ("misspelt-key", "first", "CodeProps, NumVGRPs"),
        ("descriptor-lds", "second", "CodeProps, GroupSegmentFixedSize"),
        ("kernel-symbol", "other", "Name"),
    ]


def test_all_findings_are_reported_with_their_lines():
    source = edited(".vgpr_count: 2", ".vgpr_count: many", ".offset: 8", ".offset: 4", ".sgpr_count", ".sgrp_count")
    rows = json.loads(cli("check", saved("k.s", source), "--format", "json", status=1).out)
    lines = {row["rule"]: source.splitlines()[int(row["source"].removeprefix("k.s:")) - 1] for row in rows}
    assert lines.keys() == {"wrong-type", "argument-overlap", "missing-key", "misspelt-key"}
    assert "many" in lines["wrong-type"] and "by_value" in lines["argument-overlap"] and "sgrp" in lines["misspelt-key"]
    assert {row["kernel"] for row in rows} == {"clear"}
    assert any("did you mean '.sgpr_count'" in row["message"] for row in rows)


def test_warnings_fail_only_when_strict():
    path = saved("k.co", built("[1, 2]", "[1, 0]"))
    assert "metadata-version" in cli("check", path).out
    cli("check", path, "--strict", status=1)
    cli("check", path, "--strict", "--ignore", "metadata-version")
    assert "did you mean 'metadata-version'" in cli("check", path, "--ignore", "metadata-versoin", status=2).err


@pytest.mark.parametrize("options", [["--kernel", "other"], ["--gpu", ""]])
def test_checking_nothing_is_no_pass(options):
    assert cli("check", saved("k.co", built()), *options, status=2).err


def test_a_kernel_without_instructions_may_end_the_code():
    kernels = "define amdgpu_kernel void @a() { ret void }\ndefine amdgpu_kernel void @b() { unreachable }"
    linked = judges.lld(judges.llc(kernels, "gfx906"))
    text, (last,) = (
        elf(linked).get_section_by_name(".text"),
        elf(linked).get_section_by_name(".symtab").get_symbol_by_name("b"),
    )
    assert last["st_value"] == text["sh_addr"] + text["sh_size"]
    assert hsamd.check(linked) == []


def test_a_target_passes_over_the_files_for_other_gpus():
    paths = saved("a.co", compiled()), saved("b.co", built("[1, 2]", "[1, 0]"))
    assert hsamd.check(paths, target="gfx906") == []
    assert [finding.source for finding in hsamd.check(paths, target="gfx1100")] == ["b.co"]


def test_a_terminal_groups_repeats():
    screen = on_a_terminal("check", *[saved("k.co", built("[1, 2]", "[1, 0]"))] * 50)
    assert screen.count("\n  k.co") == 3
    assert "and 47 more" in screen and "0 errors, 50 warnings" in screen


def test_nothing_with_an_error_is_written_unless_asked():
    path = saved("k.o", judges.assemble(edited(".offset: 8", ".offset: 4"), "gfx1100"))
    assert "argument-overlap" in cli("link", path, "-o", "k.co", status=2).err
    cli("link", path, "--no-check", "-o", "k.co")
    cli("set", "k.co", ".args[1].offset=2", ".args[1].name=renamed", "-o", "k.co")
    assert "workgroup-size" in cli("set", "k.co", ".max_flat_workgroup_size=0", "-o", "new.co", status=2).err
    with pytest.raises(hsamd.CheckError, match="workgroup-size"):
        hsamd.set_fields(assembly(), {".max_flat_workgroup_size": 0})
    too_large = "!reqd_work_group_size !0 { ret void }\n!0 = !{i32 64, i32 64, i32 1}"
    with pytest.raises(hsamd.Error, match="4096"):
        hsamd.compile(f"define amdgpu_kernel void @k() {too_large}", "gfx942")


def test_a_new_warning_is_said():
    with pytest.warns(hsamd.Remark, match="did you mean '.group_segment_fixed_size'"):
        hsamd.embed(built(), assembly().replace(".group_segment_fixed_size", ".group_segment_size"))
