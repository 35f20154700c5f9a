"""An edit keeps what the machine code relies on, and says what else followed."""

import json
import warnings
from pathlib import Path

import pytest

import hsamd
from tests.support import judges
from tests.support.fixtures import assembly, built_from, cli, compiled, saved

pytestmark = pytest.mark.filterwarnings("ignore::hsamd.Remark")

STAGED = """
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void staged(global float* p) {
  local float tile[N];
  volatile float spill[N];
  uint i = __builtin_amdgcn_workitem_id_x();
  tile[i % N] = spill[(int)p[2]] = p[0];
  __builtin_amdgcn_s_barrier();
  p[1] = tile[N - 1 - i % N] + spill[(int)p[3]];
}
"""
READS_HIDDEN = """
kernel void k(global long* p, int n) { *p = ((constant long*)__builtin_amdgcn_implicitarg_ptr())[n]; }
"""


def staged(size=64):
    return judges.lld(judges.opencl(STAGED, "gfx942", f"-DN={size}", "-cl-uniform-work-group-size"))


def first_kernel(built):
    return judges.note(built)["amdhsa.kernels"][0]


def remarks_of(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **options)
    return [str(one.message) for one in caught]


def without(document, *keys):
    return {key: value for key, value in document.items() if key not in keys}


def test_a_bare_signature_keeps_what_the_code_was_compiled_for():
    signature = saved("k.yaml", "kernels:\n- {name: staged, parameters: [global float* renamed]}\n")
    generated = cli("generate", signature, "--target", "gfx942").out
    result = cli("embed", saved("k.co", staged()), "-", "-o", "new.co", input=generated)
    before, after = first_kernel(staged()), first_kernel(Path("new.co").read_bytes())
    assert {".reqd_workgroup_size", ".uniform_work_group_size", ".language"} <= before.keys()
    assert without(after, ".args") == without(before, ".args")
    assert after[".args"][0][".name"] == "renamed"
    assert "kept .language" in result.err


def test_every_key_that_is_left_out_is_kept():
    fields = {".kind": "init", ".max_num_workgroups_x": 4, ".device_enqueue_symbol": "h", ".own": 1, "own.root": 2}
    built = hsamd.set_fields(compiled(), fields, check=False)
    names = [{".name": kernel[".name"]} for kernel in judges.note(built)["amdhsa.kernels"]]
    for check in (True, False):
        assert hsamd.embed(built, {"amdhsa.kernels": names}, check=check).to_bytes() == built


@pytest.mark.parametrize(("llvm", "version"), [(14, 2), (22, 4), (22, 5)])
def test_hidden_arguments_that_are_left_out_are_kept(llvm, version):
    built = compiled(llvm, version, source=READS_HIDDEN)
    metadata = hsamd.load(built).metadata
    (kernel,) = metadata.kernels
    kernel.args, kernel.kernarg_segment_size = [kernel.args[0].model_copy(update={"name": "q"}), kernel.args[1]], 12
    assert any("kept hidden_" in one for one in remarks_of(hsamd.embed, built, metadata))
    expected = hsamd.set_fields(built, {".args[0].name": "q"})
    assert judges.comgr(hsamd.embed(built, metadata).to_bytes()) == judges.comgr(expected)


@pytest.mark.parametrize(
    ("parameters", "message"), [("int n, long more", "may read it at 16"), ("short n", "bytes 8 to 11")]
)
def test_arguments_that_the_code_does_not_read_so_are_refused(parameters, message):
    other = compiled(source=READS_HIDDEN.replace("int n", parameters))
    with pytest.raises(hsamd.CheckError, match=message):
        hsamd.embed(compiled(source=READS_HIDDEN), other)


def test_less_lds_or_scratch_needs_no_check():
    arguments = "embed", saved("k.co", staged()), saved("m.yaml", hsamd.dump(staged(16))), "-o", "new.co"
    refusal = cli(*arguments, status=2).err
    assert ".group_segment_fixed_size: is 64, but the machine code was built for 256" in refusal
    assert "--no-check" in refusal
    assert ".amdhsa_private_segment_fixed_size changed too" in cli(*arguments, "--no-check").err
    assert judges.rocr(Path("new.co").read_bytes())["kernels"]["staged.kd"]["lds"] == 64


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        (".group_segment_fixed_size", 64, 60),
        (".private_segment_fixed_size", 64, 0),
        (".kernarg_segment_size", 272, 16),
        (".uses_dynamic_stack", True, False),
        (".uniform_work_group_size", 1, 0),
        (".uniform_work_group_size", 1, None),
        (".max_flat_workgroup_size", 64, 1024),
        (".max_num_workgroups_y", 4, 5),
        (".max_num_workgroups_y", 4, None),
        (".reqd_workgroup_size", [64, 1, 1], [8, 8, 1]),
        (".reqd_workgroup_size", [64, 1, 1], None),
        (".cluster_dims", [2, 1, 1], None),
        (".kind", "init", "normal"),
        (".device_enqueue_symbol", "handle", None),
        ("amdhsa.printf", ["1:0:a", "2:0:b"], ["1:0:c"]),
    ],
)
@pytest.mark.parametrize("is_text", [False, True])
def test_loosening_what_the_code_relies_on_needs_no_check(key, before, after, is_text):
    source = hsamd.set_fields(assembly() if is_text else built_from(assembly()), {key: before})
    with pytest.raises(hsamd.CheckError, match="machine code"):
        hsamd.set_fields(source, {key: after})
    changed = hsamd.set_fields(source, {key: after}, check=False)
    document = judges.note(judges.assemble(changed, "gfx1100") if is_text else changed)
    assert (document | document["amdhsa.kernels"][0]).get(key) == after


def test_a_hidden_argument_is_removed_on_purpose():
    built, fields = compiled(source=READS_HIDDEN), {".args[hidden_grid_dims]": "", ".args[hidden_remainder_x]": ""}
    with pytest.raises(hsamd.CheckError, match="lacks hidden_remainder_x"):
        hsamd.set_fields(built, fields)
    left = [a for a in first_kernel(built)[".args"] if f".args[{a['.value_kind']}]" not in fields]
    assert first_kernel(hsamd.set_fields(built, fields, check=False))[".args"] == left


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- .name: a  # stays\n  .kind: normal # goes\n  .language: HIP", "- .name: a  # stays\n"),
        ("- .kind: normal\n  .language: HIP\n  .name: a\n", "- .name: a\n"),
        ("- {.kind: normal, .name: a, .language: HIP}\n", "- {.name: a}\n"),
        ("- {.name: a, .kind: normal, .language: HIP}\n- {.name: b}\n", "- {.name: a}\n- {.name: b}\n"),
    ],
)
def test_a_key_is_removed_from_text(before, after):
    changed = hsamd.set_fields(f"amdhsa.kernels:\n{before}", {".kind": "", ".language": None})
    assert changed.decode() == f"amdhsa.kernels:\n{after}"


@pytest.mark.parametrize("version", [2, 4])
def test_a_key_is_removed_from_an_object_and_from_json(version):
    for source in (compiled(14, version), hsamd.dump(compiled(14, version), format="json")):
        changed = hsamd.set_fields(source, {".language": "", ".args[0].type_name": ""}, kernel="first")
        first, second, *_ = hsamd.read_metadata(changed).kernels
        assert (first.language, first.args[0].type_name, second.language) == (None, None, "OpenCL C")


def test_a_larger_segment_and_a_hostcall_buffer_are_said():
    ir = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i64 %n) {\n  ret void\n}\n"
    built = compiled(gpu="gfx942", source="kernel void k(global long* p, long n) { *p = n; }")
    said = "\n".join(remarks_of(hsamd.embed, built, hsamd.generate(ir, "gfx942")))
    assert "kernarg segment goes from 16 to 272 bytes" in said
    assert "hidden_hostcall_buffer" in said


def test_many_kernels_share_one_remark_and_a_refusal_has_none():
    built = compiled(source="".join(f"kernel void k{n}() {{}}" for n in range(50)))
    (said,) = remarks_of(hsamd.set_fields, built, {".group_segment_fixed_size": 64})
    assert "(and 49 more)" in said
    result = cli("set", saved("k.co", built), ".group_segment_fixed_size=64", ".vgpr_count=99", "-o", "x", status=2)
    assert "note" not in result.err


def test_a_new_unknown_key_needs_no_check():
    with pytest.raises(hsamd.CheckError, match=r"unknown key '\.tuned'"):
        hsamd.set_fields(compiled(), {".tuned": 1})
    built = hsamd.set_fields(compiled(), {".tuned": 1}, check=False)
    assert first_kernel(hsamd.set_fields(built, {".tuned": 2}))[".tuned"] == 2
    assert judges.note(hsamd.set_fields(built, {".tuned": None})) == judges.note(compiled())


@pytest.mark.parametrize("value", ["True", "FALSE", "true", '"false"', "!bool True", "yes", "Null", "+1", "''", ""])
def test_an_unknown_key_in_assembly_has_llvm_mcs_type(value):
    text = assembly().replace("amdhsa.version:", f"own.settings:\n  fast: {value}\n  last: 1\namdhsa.version:")
    expected = judges.note(judges.assemble(text, "gfx1100"))["own.settings"]
    assert repr(json.loads(hsamd.convert(text, "json"))["own.settings"]) == repr(expected)
