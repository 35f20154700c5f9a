import jsonschema
import pydantic
import pytest
from hypothesis import given

import hsamd
from hsamd import Argument, Kernel, Metadata
from hsamd.schemas.metadata.document import same
from tests.support import judges, strategies
from tests.support.fixtures import COMPILERS, compiled


def test_an_argument_is_built_from_v2_keys_v3_keys_or_python_names():
    v2 = Argument(Name="x", Size=8, Offset=8, ValueKind="GlobalBuffer", AddrSpaceQual="Global", IsConst=True)
    v3 = {
        ".name": "x",
        ".size": 8,
        ".offset": 8,
        ".value_kind": "global_buffer",
        ".address_space": "global",
        ".is_const": True,
    }
    python = Argument(name="x", size=8, offset=8, value_kind="global_buffer", address_space="global", is_const=True)
    assert v2 == Argument(**v3) == python == Argument.from_document(v3)
    assert python.value_kind is hsamd.ValueKind.GLOBAL_BUFFER
    assert python.to_document() == v3


def test_every_v2_argument_key_survives():
    stored = {"Name": "p", "TypeName": "int*", "Size": 4, "Offset": 12, "Align": 4, "ValueKind": "DynamicSharedPointer"}
    stored |= {"ValueType": "I32", "PointeeAlign": 4, "AddrSpaceQual": "Local", "AccQual": "Default"}
    stored |= {"ActualAccQual": "ReadWrite", "IsConst": False, "IsRestrict": True, "IsVolatile": True, "IsPipe": False}
    argument = Argument.model_validate(stored)
    assert not argument.model_extra
    assert argument.to_document(v2=True) == stored


@pytest.mark.parametrize("spelling", ["HiddenMultiGridSyncArg", "HiddenMultigridSyncArg"])
def test_both_spellings_of_the_multigrid_argument(spelling):
    assert Argument(Size=8, ValueKind=spelling).value_kind == "hidden_multigrid_sync_arg"


def test_alignments_give_offsets():
    kernel = Kernel(name="k", args=[Argument(size=n, align=n, value_kind="by_value") for n in (1, 8, 2)])
    assert [argument[".offset"] for argument in kernel.to_document()[".args"]] == [0, 8, 16]


@given(strategies.documents(strategies.any_values))
@pytest.mark.slow
def test_nothing_is_lost_or_added(document):
    assert same(Metadata.from_document(document).to_document(), document)


@pytest.mark.parametrize(("llvm", "version"), COMPILERS)
def test_the_models_know_every_key_that_clang_writes(llvm, version):
    code_object = hsamd.load(compiled(llvm, version))
    metadata = code_object.metadata
    models = [metadata, *metadata.kernels, *(argument for kernel in metadata.kernels for argument in kernel.args)]
    assert not any(model.model_extra for model in models)
    assert same(metadata.to_document(v2=version == 2), code_object.document)
    assert [argument.offset for argument in metadata.kernels[0].args[:5]] == [0, 8, 16, 32, 40]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({".size": True}, "argument 0, .size: expected an integer, found true"),
        ({".size": -1}, "expected 0 or more, found -1"),
        ({".is_const": 1}, "expected true or false, found 1"),
        ({".name": None}, ".name: has no value"),
        ({".value_kind": "global_bufer"}, "did you mean 'global_buffer'"),
    ],
)
def test_a_value_that_does_not_fit_is_named(change, message):
    document = {"amdhsa.kernels": [{".name": "k", ".args": [{".size": 4, ".value_kind": "by_value"} | change]}]}
    with pytest.raises(hsamd.MetadataError, match=f"^kernel 'k', .*{message}"):
        Metadata.from_document(document)


def test_changing_one_object_changes_no_other():
    one, other = hsamd.load(compiled()), hsamd.load(compiled())
    one.document["amdhsa.kernels"][0][".args"][0][".size"] = 1
    with pytest.raises(pydantic.ValidationError):
        one.metadata.kernels[0].args[0].size = 1
    one.metadata.kernels[0].args.pop()
    assert other.document == other.metadata.to_document() == judges.note(compiled())


def test_the_schema_accepts_what_clang_writes_and_rejects_mistakes():
    validator = jsonschema.Draft202012Validator(hsamd.schema())
    validator.check_schema(hsamd.schema())
    document = judges.note(compiled())
    validator.validate(document)
    document["amdhsa.kernels"][0][".args"][0] |= {".size": "8", ".value_kind": "pointer", ".name": None}
    assert len(list(validator.iter_errors(document))) == 3


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("GFX90A:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
        ("amdgpu9.42-amd-amdhsa-unknown-gfx942", "gfx942"),
        ("hip-amdgcn-amd-amdhsa-gfx900", "gfx900"),
        ("amdgcn-amd-amdhsa--gfx9-4-generic:xnack-", "gfx9-4-generic:xnack-"),
        ("amdgcn-amd-amdhsa--gfx906+xnack+sram-ecc", "gfx906:sramecc+:xnack+"),
    ],
)
def test_target_ids_in_every_spelling(text, short):
    assert str(hsamd.Target.parse(text)) == short


@pytest.mark.parametrize(
    "text", ["sm_90", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:", "gfx1100:xnack+", "gfx999"]
)
def test_bad_target_ids(text):
    with pytest.raises(hsamd.TargetError):
        _ = hsamd.Target.parse(text).gpu


def test_a_change_is_not_silently_left_out_of_a_saved_file():
    code_object = hsamd.load(compiled())
    kernel = code_object.metadata.kernels[1]
    code_object.save("same.co")
    kernel.max_flat_workgroup_size = 64
    with pytest.raises(hsamd.MetadataError, match="with_metadata"):
        code_object.save("lost.co")
    with pytest.raises(hsamd.InputError, match="found Kernel"):
        code_object.with_metadata(kernel)


def test_a_subclass_has_a_typed_view_too():
    class Named(Kernel):
        pass

    assert type(Named.from_document({".name": "k"})) is Named
    with pytest.raises(hsamd.MetadataError, match="expected a string"):
        Named.from_document({".name": 5})
