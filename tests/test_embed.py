import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import hsamd
from tests.support import judges, strategies
from tests.support.fixtures import (
    COMPILERS,
    EXAMPLES,
    OPENCL,
    assembly,
    built_from,
    cli,
    compiled,
    saved,
    without_metadata,
)


def assert_all_agree(built, document):
    assert judges.note(built) == document
    assert len(judges.readelf_documents(built)) == 1
    assert judges.comgr(built)["metadata"] == judges.as_comgr_sees(document)
    loaded = judges.rocr(built)["kernels"]
    for kernel in document["amdhsa.kernels"]:
        figures = [
            kernel[f".{key}_size"] for key in ("group_segment_fixed", "private_segment_fixed", "kernarg_segment")
        ]
        assert [loaded[kernel[".symbol"]][key] for key in ("lds", "scratch", "kernarg_size")] == figures


@pytest.mark.parametrize(("llvm", "version"), COMPILERS)
def test_embedding_the_dump_changes_nothing(llvm, version):
    built = compiled(llvm, version)
    code_object = hsamd.load(built)
    for metadata in (hsamd.dump(built) + "# edited\n", hsamd.dump(built, format="json"), code_object.metadata):
        assert hsamd.embed(built, metadata).to_bytes() == built


def test_the_note_grows_and_shrinks_any_number_of_times():
    built, sizes = compiled(), {}
    document = judges.note(built)
    document["amdhsa.kernels"][0][".args"][0][".type_name"] = "T"
    for length in (0, 5000, 1, 9001, 2, 5000):
        if length:
            document["vendor.note"] = "x" * length
        built = hsamd.embed(built, document).to_bytes()
        assert_all_agree(built, document)
        assert sizes.setdefault(length, len(built)) == len(built)
    assert sizes[0] == len(compiled())
    assert_all_agree(judges.run("llvm-objcopy-22", "--strip-debug", "-", "-", input=built), document)


@settings(max_examples=25)
@given(st.lists(strategies.portable_values, min_size=1, max_size=3), st.booleans())
def test_what_goes_in_comes_out(values, linked):
    code_object = hsamd.load(compiled(linked=linked))
    for value in values:
        document = code_object.document | {"vendor.data": value}
        code_object = hsamd.load(code_object.with_metadata(document).to_bytes())
        assert judges.note(code_object.to_bytes()) == document == code_object.metadata.to_document()


@pytest.mark.parametrize("link_first", [True, False])
@pytest.mark.filterwarnings("ignore:.*unlisted-bytes")
def test_an_object_without_a_note_gets_one_with_the_figures_of_code_and_descriptor(link_first):
    bare = judges.assemble(without_metadata(assembly()), "gfx1100")
    given = {"amdhsa.kernels": [{".name": "clear", ".max_flat_workgroup_size": 64}]}
    built = hsamd.embed(judges.lld(bare) if link_first else bare, given).to_bytes()
    built = built if link_first else judges.lld(built)
    document = judges.note(built)
    assert_all_agree(built, document)
    (kernel,) = document["amdhsa.kernels"]
    assert (kernel[".vgpr_count"], kernel[".wavefront_size"], kernel[".kernarg_segment_size"]) == (2, 32, 16)
    assert document["amdhsa.target"].endswith("gfx1100")


def test_a_figure_that_nothing_tells_is_not_invented():
    with pytest.raises(hsamd.MetadataError, match=r"kernel 'clear', \.max_flat_workgroup_size: is missing"):
        hsamd.embed(built_from(without_metadata(assembly())), {"amdhsa.kernels": [{".name": "clear"}]})


@pytest.mark.parametrize("options", [[], ["--build-id"]])
def test_several_notes_become_one(options):
    parts = compiled(linked=False), compiled(source="kernel void more(int a) {}", linked=False)
    code_object = hsamd.load(judges.lld(*parts, options=options))
    code_object.metadata.kernels[-1].max_flat_workgroup_size = 64
    built = code_object.with_metadata(code_object.metadata).to_bytes()
    assert_all_agree(built, code_object.metadata.to_document())
    assert (b"Build ID" in judges.run("llvm-readelf-22", "--notes", "-", input=built)) == bool(options)


@pytest.mark.parametrize("version", [4, 5, 6])
def test_generated_metadata_gives_back_the_compilers_object(version):
    ir = judges.opencl(OPENCL, "gfx942", f"-mcode-object-version={version}", "-S", "-emit-llvm")
    built = judges.lld(judges.llc(ir, "gfx942"))
    generated = cli("generate", saved("k.ll", ir), "--target", "gfx942").out
    cli("embed", saved("k.co", built), "-", "-o", "new.co", input=generated)
    assert Path("new.co").read_bytes() == built


@pytest.mark.filterwarnings("ignore:.*scratch-disabled", "ignore:.*changed too")
@pytest.mark.parametrize(("llvm", "version"), [(14, 2), (14, 3), (22, 5)])
@pytest.mark.filterwarnings("ignore:.*unlisted-bytes")
def test_the_descriptor_follows(llvm, version):
    fields = {".group_segment_fixed_size": "1024", ".kernarg_segment_size": 512, ".uses_dynamic_stack": "true"}
    built = hsamd.set_fields(compiled(llvm, version), fields | {".private_segment_fixed_size": 48}, kernel="sec*")
    loaded = judges.rocr(built)["kernels"]
    second = loaded["second" if version == 2 else "second.kd"]
    assert [second[key] for key in ("lds", "scratch", "kernarg_size", "dynamic_stack")] == [1024, 48, 512, 1]
    assert loaded["first" if version == 2 else "first.kd"]["lds"] == 0
    seen = judges.comgr(built)["metadata"]
    lds = (
        seen["Kernels"][1]["CodeProps"]["GroupSegmentFixedSize"]
        if version == 2
        else seen["amdhsa.kernels"][1][".group_segment_fixed_size"]
    )
    assert lds == "1024"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({".wavefront_size": 32}, "kernel 'first', .wavefront_size: gfx906 has waves of 64, not 32"),
        ({"amdhsa.target": "amdgcn-amd-amdhsa--gfx90a"}, "is for gfx90a, but the code is for gfx906"),
        ({"amdhsa.target": "amdgcn-amd-amdhsa--gfx906:xnack+"}, "is for gfx906:xnack."),
        ({".symbol": "frist.kd"}, "no kernel descriptor 'frist.kd' .did you mean 'first.kd'"),
        ({".group_segment_fixed_size": 2**32}, "lds-limit"),
        ({".vgpr_count": "many"}, "expected an integer, found 'many'"),
        ({".args": "[]", ".args[0].name": "x"}, "cannot both be set"),
        ({".vgpr_cuont": 1}, "did you mean '.vgpr_count'"),
        ({".args[9].name": "x"}, "no arguments at or called '9'"),
    ],
)
def test_a_change_that_cannot_work_is_refused(fields, message):
    with pytest.raises(hsamd.MetadataError, match=message):
        hsamd.set_fields(compiled(), fields, kernel="first")


@pytest.mark.parametrize(("code", "metadata"), [(4, 5), (5, 4)])
def test_another_versions_hidden_arguments_are_refused(code, metadata):
    source = "kernel void k(global long* p) { *p = *(constant long*)__builtin_amdgcn_implicitarg_ptr(); }"
    with pytest.raises(hsamd.MetadataError, match=f"hidden arguments of V{metadata} .* reads those of V{code}"):
        hsamd.embed(compiled(22, code, source=source), compiled(22, metadata, source=source))


def test_v2_takes_v3_keys_but_nothing_that_llvm_would_reject():
    with pytest.warns(hsamd.Remark, match="IsXNACKEnabled"):
        document = json.loads(hsamd.convert(compiled(14, 2), "json"))
    document["amdhsa.kernels"][1][".args"][0][".name"] = "renamed"
    built = hsamd.embed(compiled(14, 2), document).to_bytes()
    assert judges.comgr(built)["metadata"]["Kernels"][1]["Args"][0]["Name"] == "renamed"
    assert b"IsXNACKEnabled" in judges.raw_notes(built)[0]
    document["amdhsa.kernels"][1][".args"][0][".offset"] = 24
    with pytest.raises(hsamd.MetadataError, match="cannot hold Offset"):
        hsamd.embed(compiled(14, 2), document)


@pytest.mark.filterwarnings("ignore:.*kept .uniform")
def test_another_versions_number_is_not_written():
    generated = hsamd.generate(EXAMPLES / "saxpy.ll", "gfx942", code_object_version=4)
    assert judges.note(hsamd.embed(EXAMPLES / "saxpy.o", generated).to_bytes())["amdhsa.version"] == [1, 2]


def test_dropping_a_kernel_is_said():
    document = judges.note(compiled())
    del document["amdhsa.kernels"][0]
    with pytest.warns(hsamd.Remark, match="the descriptor 'first.kd' has no metadata"):
        assert_all_agree(hsamd.embed(compiled(), document).to_bytes(), document)


def test_the_output_may_be_the_input_and_keeps_its_mode():
    path = saved("k.co", (EXAMPLES / "saxpy.co").read_bytes())
    os.chmod(path, 0o750)
    os.symlink(path, "link.co")
    cli("set", "link.co", ".args[a].name=alpha", "--kernel", "saxpy", "max_flat_workgroup_size=64", "-o", "link.co")
    (kernel,) = judges.note(Path(path).read_bytes())["amdhsa.kernels"]
    assert (kernel[".args"][0][".name"], kernel[".max_flat_workgroup_size"]) == ("alpha", 64)
    assert os.stat(path).st_mode & 0o777 == 0o750
    assert sorted(os.listdir()) == ["k.co", "link.co"]


def test_a_refusal_names_the_line_and_writes_nothing():
    text = assembly().replace(".wavefront_size: 32", ".wavefront_size: 64")
    result = cli("embed", saved("k.co", built_from(assembly())), saved("k.s", text), "-o", "out.co", status=2)
    assert f"k.s: line {text.splitlines().index('    .wavefront_size: 64') + 1}: kernel 'clear'" in result.err
    assert not os.path.exists("out.co")


BEFORE = """\
# Two kernels, café style.
amdhsa.version: [1,   2]
amdhsa.kernels:
-   .name: a   # the first
    .vgpr_count:    4  # é counted
    .reqd_workgroup_size:
      - 1
      - 1
      - 1

    # more to come
-   {.name: b,  .vgpr_count: 4}
"""
AFTER = """\
# Two kernels, café style.
amdhsa.version: [1,   2]
amdhsa.kernels:
-   .name: a   # the first
    .vgpr_count:    16  # é counted
    .reqd_workgroup_size: [64, 1, 1]
    .vec_type_hint: !str n

    # more to come
-   {.name: b,  .vgpr_count: 16, .reqd_workgroup_size: [64, 1, 1], .vec_type_hint: !str n}
"""


@pytest.mark.parametrize("saved_as", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_set_keeps_comments_and_layout(saved_as):
    fields = {".vgpr_count": "16", ".reqd_workgroup_size": "64,1,1", ".vec_type_hint": "n"}
    assert hsamd.set_fields(saved_as(BEFORE).encode(), fields).decode() == saved_as(AFTER)


def test_set_in_assembly_json_and_v2():
    changed = hsamd.set_fields(assembly(), {".max_flat_workgroup_size": 64}).decode()
    assert changed == assembly().replace("size: 256", "size: 64")
    as_json = hsamd.set_fields(hsamd.dump(compiled(), format="json"), {".kind": "normal"})
    assert json.loads(as_json)["amdhsa.kernels"][2][".kind"] == "normal"
    as_v2 = hsamd.set_fields(hsamd.dump(compiled(14, 2)), {".vgpr_count": 9, ".workgroup_size_hint": "2,2,2"})
    assert {(k.vgpr_count, *k.workgroup_size_hint) for k in hsamd.read_metadata(as_v2).kernels} == {(9, 2, 2, 2)}


def test_set_never_changes_another_kernel_through_an_anchor():
    text = "amdhsa.kernels:\n- &a\n  .name: a\n  .vgpr_count: 4\n- <<: *a\n  .name: b\n"
    changed = hsamd.read_metadata(hsamd.set_fields(text, {".vgpr_count": 8}, kernel="b"))
    assert [kernel.vgpr_count for kernel in changed.kernels] == [4, 8]
    with pytest.raises(hsamd.MetadataError, match=r"line 4: .* anchor"):
        hsamd.set_fields(text, {".vgpr_count": 8}, kernel="a")
