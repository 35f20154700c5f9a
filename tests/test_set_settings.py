"""`set` with a descriptor's settings. llvm-mc says what the result should be."""

from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from hsamd.codeobj.descriptor.settings import settings_of
from hsamd.schemas.gpu.table import GPUS
from tests.support import judges
from tests.support.fixtures import EXAMPLES, OPENCL, assembly, built_from, cli, compiled, saved, without_metadata

pytestmark = pytest.mark.filterwarnings("ignore::hsamd.Remark")
SAXPY = EXAMPLES / "saxpy.co"


def bare_kernels(gpu, changes):
    """One kernel for each change, with that change made in its block."""
    text = f'.amdgcn_target "amdgcn-amd-amdhsa--{gpu}"\n'
    for name, change in changes.items():
        values = {"next_free_vgpr": 32, "next_free_sgpr": 18, "user_sgpr_kernarg_segment_ptr": 1}
        values |= {"accum_offset": 16} if GPUS[gpu].has_unified_agprs else {}
        values |= {"wavefront_size32": 1} if GPUS[gpu].major >= 10 else {}
        directives = "".join(f"  .amdhsa_{key} {value}\n" for key, value in (values | change).items())
        text += f".text\n.globl {name}\n.p2align 8\n{name}: s_endpgm\n.rodata\n.p2align 6\n"
        text += f".amdhsa_kernel {name}\n{directives}.end_amdhsa_kernel\n"
    return text


def descriptor_bytes(built):
    return ELFFile(BytesIO(built)).get_section_by_name(".rodata").data()


@pytest.mark.parametrize("gpu", ["gfx700", "gfx803", "gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_each_setting_gives_the_assemblers_bytes(gpu):
    values = {name: 0 if one.default else min(one.highest, 2) for name, one in settings_of(GPUS[gpu]).items()}
    values |= {"next_free_vgpr": 70, "next_free_sgpr": 50, "user_sgpr_count": 9}
    values |= {"accum_offset": 24} if "accum_offset" in values else {}
    # The first two need another wave size. The others depend on counts that a descriptor has rounded.
    for name in ("wavefront_size32", "shared_vgpr_count", "reserve_vcc", "reserve_flat_scratch"):
        values.pop(name, None)
    text = bare_kernels(gpu, {name: {} for name in values})
    built = judges.assemble(text, gpu)
    for name, value in values.items():
        built = hsamd.set_fields(built, {f".amdhsa_{name}": str(value)}, kernel=name, check=False)
        text = hsamd.set_fields(text, {name: value}, kernel=name, check=False)
    expected = judges.assemble(bare_kernels(gpu, {name: {name: value} for name, value in values.items()}), gpu)
    assert built == expected
    assert judges.assemble(text, gpu) == expected


@pytest.mark.parametrize("path", [SAXPY, EXAMPLES / "saxpy.o"])
def test_only_the_setting_changes(path):
    assert not cli("set", path, ".amdhsa_float_denorm_mode_32=0", "-o", "new").err
    assert next(hsamd.descriptors("new")).settings["float_denorm_mode_32"] == 0
    assert hsamd.set_fields("new", {"float_denorm_mode_32": 3}) == path.read_bytes()


def test_what_descriptor_prints_can_be_set_again():
    settings = next(hsamd.descriptors(SAXPY)).settings
    assert hsamd.set_fields(SAXPY, settings) == SAXPY.read_bytes()


@pytest.mark.parametrize(
    ("setting", "key", "value", "check"),
    [
        ("group_segment_fixed_size=512", ".group_segment_fixed_size", 512, True),
        ("private_segment_fixed_size=16", ".private_segment_fixed_size", 16, True),
        ("kernarg_size=32", ".kernarg_segment_size", 32, True),
        ("uses_dynamic_stack=1", ".uses_dynamic_stack", True, True),
        ("next_free_vgpr=40", ".vgpr_count", 2, True),
        ("workgroup_processor_mode=0", ".workgroup_processor_mode", 0, False),
    ],
)
def test_the_metadata_follows_in_objects_and_assembly(setting, key, value, check):
    fields = dict([f".amdhsa_{setting}".split("=")])
    text = hsamd.set_fields(assembly(), fields, check=check)
    built, assembled = hsamd.set_fields(built_from(assembly()), fields, check=check), built_from(text.decode())
    assert f"  .amdhsa_{setting.replace('=', ' ')}\n".encode() in text
    assert judges.note(built) == judges.note(assembled)
    assert judges.note(built)["amdhsa.kernels"][0][key] == value
    assert descriptor_bytes(built)[:16] + descriptor_bytes(built)[24:] == (
        descriptor_bytes(assembled)[:16] + descriptor_bytes(assembled)[24:]
    )
    if key != ".vgpr_count":
        assert hsamd.set_fields(assembly(), {key: value}, check=check) == text


def test_another_wave_size_keeps_the_registers():
    built = hsamd.set_fields(built_from(assembly()), {"wavefront_size32": 0, "next_free_vgpr": 8}, check=False)
    text = hsamd.set_fields(assembly(), {".wavefront_size": 64, ".vgpr_count": 8}, check=False)
    expected = judges.assemble(text, "gfx1100", "-mattr=+wavefrontsize64")
    assert descriptor_bytes(built)[24:] == descriptor_bytes(expected)[24:]
    assert judges.note(built)["amdhsa.kernels"][0][".wavefront_size"] == 64


def test_register_counts_fall_with_the_descriptors():
    built = hsamd.set_fields(built_from(assembly()), {"next_free_vgpr": 64, ".vgpr_count": 60})
    with pytest.warns(hsamd.Remark, match=r"\.vgpr_count changed too, from 60 to 16"):
        hsamd.set_fields(built, {"next_free_vgpr": 16}, check=False)


@pytest.mark.parametrize(
    ("gpu", "setting", "message"),
    [
        ("gfx942", "user_sgpr_dispatch_ptr=1", r"kernarg_segment_ptr in s\[0:1\]"),
        ("gfx942", "user_sgpr_count=4", "workgroup_id_x in s2"),
        ("gfx942", "system_sgpr_workgroup_id_x=0", "workgroup_id_x in s2"),
        ("gfx942", "system_vgpr_workitem_id=1", "may take for zero"),
        ("gfx942", "next_free_vgpr=24", "built for 32"),
        ("gfx942", "next_free_sgpr=2", "leaves 8 SGPRs"),
        ("gfx942", "accum_offset=24", "leaves 8 AGPRs"),
        ("gfx942", "tg_split=1", "built for 0"),
        ("gfx1100", "wavefront_size32=0", "built for 1"),
        ("gfx1100", "workgroup_processor_mode=0", "built for 1"),
    ],
)
def test_a_setting_that_needs_other_code_needs_no_check(gpu, setting, message):
    text, fields = bare_kernels(gpu, {"k": {}}), dict([setting.split("=")])
    for source in (text.encode(), judges.assemble(text, gpu)):
        with pytest.raises(hsamd.CheckError, match=message):
            hsamd.set_fields(source, fields)
        assert hsamd.set_fields(source, fields, check=False) != source


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({".amdhsa_float_denorm_mode_32": 4}, "takes 0 to 3, not 4"),
        ({".amdhsa_next_free_vgpr": 513}, "takes 0 to 512"),
        ({".amdhsa_accum_offset": 6}, "in steps of 4"),
        ({".amdhsa_accum_offset": 64}, "does not go with the other settings"),
        ({".amdhsa_user_sgpr_kernarg_preload_length": 15}, "17 user SGPRs"),
        ({".amdhsa_wavefront_size32": 1}, "gfx942 has no"),
        ({".amdhsa_ieee_mod": 1}, "did you mean '.amdhsa_ieee_mode'"),
        ({".amdhsa_ieee_mode": ""}, "expected an integer"),
        ({".amdhsa_kernarg_size": 64, ".kernarg_segment_size": 32}, "contradicts 32"),
    ],
)
def test_a_value_that_cannot_be_is_always_refused(fields, message):
    with pytest.raises(hsamd.MetadataError, match=message):
        hsamd.set_fields(SAXPY, fields, check=False)


def test_a_v2_object_takes_settings():
    built = hsamd.set_fields(compiled(14, 2), {"ieee_mode": 0, ".amdhsa_group_segment_fixed_size": 512}, kernel="first")
    assert judges.rocr(built)["kernels"]["first"]["lds"] == 512
    assert judges.comgr(built)["metadata"]["Kernels"][0]["CodeProps"]["GroupSegmentFixedSize"] == "512"
    assert [one.settings["ieee_mode"] for one in hsamd.descriptors(built, kernel="first")] == [0]


def test_less_lds_is_refused_without_metadata_too():
    built = hsamd.set_fields(built_from(without_metadata(assembly())), {"group_segment_fixed_size": 256})
    assert not judges.raw_notes(built)
    assert "--no-check" in cli("set", saved("k.co", built), "group_segment_fixed_size=0", "-o", "new", status=2).err


def test_assembly_keeps_comments_and_doubts_expressions():
    text = assembly().replace("next_free_vgpr 2", "next_free_vgpr 1 + 1  ; v0, v1\n  // .amdhsa_ieee_mode 1")
    with pytest.raises(hsamd.CheckError, match="is an expression"):
        hsamd.set_fields(text, {"next_free_vgpr": 9})
    changed = hsamd.set_fields(text, {"next_free_vgpr": 9, "ieee_mode": 0}, check=False).decode()
    assert changed == text.replace("1 + 1", "9").replace(".end_amdhsa_k", "  .amdhsa_ieee_mode 0\n.end_amdhsa_k")


def test_a_compilers_assembly_takes_settings():
    text = judges.opencl("kernel void k(global int* p) { *p = 1; }", "gfx942", "-S")
    fields = {".group_segment_fixed_size": 64, "ieee_mode": 0}
    built = hsamd.set_fields(judges.assemble(text, "gfx942"), fields)
    expected = judges.assemble(hsamd.set_fields(text, fields), "gfx942")
    assert (descriptor_bytes(built), judges.note(built)) == (descriptor_bytes(expected), judges.note(expected))


def test_yaml_has_no_settings():
    with pytest.raises(hsamd.MetadataError, match=r"has no \.amdhsa_kernel block"):
        hsamd.set_fields(hsamd.dump(SAXPY), {".amdhsa_ieee_mode": 0}, check=False)


@pytest.mark.parametrize("lds", [4, 4096])
@pytest.mark.parametrize("is_v2", [True, False])
def test_metadata_does_not_part_from_a_descriptor_that_cannot_follow(is_v2, lds):
    if is_v2:
        text = judges.opencl(OPENCL, "gfx906", "-S", "-mcode-object-version=2", llvm=14)
    else:
        text = '.include "code.s"\n' + assembly()[assembly().index(".amdgpu_metadata") :]
    with pytest.raises(hsamd.CheckError):
        hsamd.set_fields(text, {".group_segment_fixed_size": lds})
    assert hsamd.set_fields(text, {".group_segment_fixed_size": lds}, check=False)
    assert b"Assembler" in hsamd.set_fields(text, {".language": "Assembler"})
