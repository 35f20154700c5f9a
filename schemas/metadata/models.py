"""The typed view of a document. Each field declares its V3 key and its V2 key, here and nowhere else."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictStr, model_validator

from hsamd.schemas.errors import MetadataError, did_you_mean
from hsamd.schemas.metadata import v2
from hsamd.schemas.metadata.document import Document
from hsamd.schemas.metadata.enums import Access, AddressSpace, KernelKind, Language, ValueKind, ValueType
from hsamd.schemas.metadata.keys import declaring_class, key_field
from hsamd.schemas.metadata.validation import from_model, to_model

Count = Annotated[int, Field(strict=True, ge=0, lt=1 << 64)]
Pair = Annotated[list[Count], Field(min_length=2, max_length=2)]
Triple = Annotated[list[Count], Field(min_length=3, max_length=3)]
# Tensile and others write values that LLVM does not list, and the runtime accepts them.
AnyValueType = Annotated[ValueType | StrictStr, Field(union_mode="left_to_right")]
AnyLanguage = Annotated[Language | StrictStr, Field(union_mode="left_to_right")]


class Model(BaseModel):
    """Built from Python names, V3 keys or V2 keys. An absent key is None; unknown keys are in `model_extra`."""

    model_config = ConfigDict(extra="allow", validate_by_name=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _accept_v2_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        cls._refuse_misspelt_fields(data)
        return v2.upgrade_map(declaring_class(cls), data, keep_v2_only=True)

    @classmethod
    def _refuse_misspelt_fields(cls, values: Mapping[Any, Any]) -> None:
        """They would pass for unknown keys, and go into the note. Real keys have a dot or a capital."""
        for name in values.keys() - cls.model_fields.keys():
            if str(name).isidentifier() and name.islower() and (hint := did_you_mean(name, list(cls.model_fields))):
                raise MetadataError(f"{cls.__name__} has no field '{name}'{hint}")

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        for name in update or ():
            self._require_field(name)
        return super().model_copy(update=update, deep=deep)

    if not TYPE_CHECKING:  # Or type checkers would take any name too.

        def __setattr__(self, name, value):
            self._require_field(name)
            super().__setattr__(name, value)

    def _require_field(self, name: str) -> None:
        if name.isidentifier() and name[0] != "_" and not hasattr(self, name):
            hint = did_you_mean(name, list(type(self).model_fields)) or "; put a key of your own into model_extra"
            raise MetadataError(f"{type(self).__name__} has no field '{name}'{hint}")

    def __repr_args__(self) -> Any:
        return [(name, value) for name, value in super().__repr_args__() if value is not None]

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The typed view of a document with V3 or V2 keys. Raises `MetadataError` if it has no such view."""
        built = to_model(declaring_class(cls), document)
        return built if isinstance(built, cls) else cls.model_validate(document)

    def to_document(self, *, v2: bool = False) -> Document:
        """Plain dicts and lists, with V3 keys or V2's."""
        return from_model(self, v2=v2)


class Argument(Model):
    """One kernel argument. Immutable, because kernels share equal arguments: use `model_copy(update=...)`."""

    model_config = ConfigDict(frozen=True)

    name: StrictStr | None = key_field(".name", "Name", "The name in the source.")
    type_name: StrictStr | None = key_field(".type_name", "TypeName", "The type in the source.")
    size: Count = key_field(".size", "Size", "Size in bytes.", required=True, default=...)
    offset: Count | None = key_field(".offset", "Offset", "Bytes from the start of the kernarg segment.", required=True)
    align: Count | None = key_field(None, "Align", "Alignment in bytes, from which V2 derives the offset.")
    value_kind: ValueKind = key_field(".value_kind", "ValueKind", "What the argument is.", required=True, default=...)
    value_type: AnyValueType | None = key_field(".value_type", "ValueType", "Deprecated; kept when present.")
    pointee_align: Count | None = key_field(
        ".pointee_align", "PointeeAlign", "Alignment in bytes of the LDS pointed to."
    )
    address_space: AddressSpace | None = key_field(".address_space", "AddrSpaceQual", "The memory pointed into.")
    access: Access | None = key_field(".access", "AccQual", "The access that the source declares.")
    actual_access: Access | None = key_field(".actual_access", "ActualAccQual", "The access that the code makes.")
    is_const: StrictBool | None = key_field(".is_const", "IsConst", "The pointee is `const`.")
    is_restrict: StrictBool | None = key_field(".is_restrict", "IsRestrict", "The pointer is `restrict`.")
    is_volatile: StrictBool | None = key_field(".is_volatile", "IsVolatile", "The pointee is `volatile`.")
    is_pipe: StrictBool | None = key_field(".is_pipe", "IsPipe", "The argument is an OpenCL pipe.")


class Kernel(Model):
    """One kernel: its arguments, its launch limits and the resources that it uses."""

    model_config = ConfigDict(validate_assignment=True)

    name: StrictStr = key_field(".name", "Name", "The name that a program looks up.", required=True, default=...)
    symbol: StrictStr | None = key_field(".symbol", "SymbolName", "The descriptor's ELF symbol.", required=True)
    language: AnyLanguage | None = key_field(".language", "Language", "The source language.")
    language_version: Pair | None = key_field(".language_version", "LanguageVersion", "Its major and minor version.")
    reqd_workgroup_size: Triple | None = key_field(
        ".reqd_workgroup_size", "Attrs/ReqdWorkGroupSize", "The only workgroup size allowed, unless all zero."
    )
    workgroup_size_hint: Triple | None = key_field(
        ".workgroup_size_hint", "Attrs/WorkGroupSizeHint", "The likely workgroup size."
    )
    vec_type_hint: StrictStr | None = key_field(".vec_type_hint", "Attrs/VecTypeHint", "OpenCL's `vec_type_hint`.")
    device_enqueue_symbol: StrictStr | None = key_field(
        ".device_enqueue_symbol", "Attrs/RuntimeHandle", "The handle through which device code enqueues the kernel."
    )
    args: list[Argument] = key_field(".args", "Args", "Explicit arguments, then hidden ones.", default_factory=list)
    kernarg_segment_size: Count | None = key_field(
        ".kernarg_segment_size", "CodeProps/KernargSegmentSize", "Bytes for all arguments.", required=True
    )
    group_segment_fixed_size: Count | None = key_field(
        ".group_segment_fixed_size", "CodeProps/GroupSegmentFixedSize", "Bytes of LDS per workgroup.", required=True
    )
    private_segment_fixed_size: Count | None = key_field(
        ".private_segment_fixed_size",
        "CodeProps/PrivateSegmentFixedSize",
        "Bytes of scratch per work-item.",
        required=True,
    )
    kernarg_segment_align: Count | None = key_field(
        ".kernarg_segment_align", "CodeProps/KernargSegmentAlign", "The arguments' alignment in bytes.", required=True
    )
    wavefront_size: Count | None = key_field(
        ".wavefront_size", "CodeProps/WavefrontSize", "Work-items per wave.", required=True
    )
    sgpr_count: Count | None = key_field(
        ".sgpr_count", "CodeProps/NumSGPRs", "Scalar registers per wave, reserved ones included.", required=True
    )
    vgpr_count: Count | None = key_field(
        ".vgpr_count", "CodeProps/NumVGPRs", "Vector registers per work-item, AGPRs included.", required=True
    )
    agpr_count: Count | None = key_field(".agpr_count", None, "Accumulation registers per work-item.")
    max_flat_workgroup_size: Count | None = key_field(
        ".max_flat_workgroup_size", "CodeProps/MaxFlatWorkGroupSize", "Most work-items per workgroup.", required=True
    )
    uses_dynamic_stack: StrictBool | None = key_field(
        ".uses_dynamic_stack", "CodeProps/IsDynamicCallStack", "The stack may outgrow the fixed scratch."
    )
    is_xnack_enabled: StrictBool | None = key_field(None, "CodeProps/IsXNACKEnabled", "The code survives page faults.")
    sgpr_spill_count: Count | None = key_field(".sgpr_spill_count", "CodeProps/NumSpilledSGPRs", "Spills of SGPRs.")
    vgpr_spill_count: Count | None = key_field(".vgpr_spill_count", "CodeProps/NumSpilledVGPRs", "Spills of VGPRs.")
    kind: KernelKind | None = key_field(".kind", None, "Whether the kernel is a constructor or a destructor.")
    workgroup_processor_mode: Count | StrictBool | None = key_field(
        ".workgroup_processor_mode", None, "1 if a workgroup may span both compute units of a WGP."
    )
    uniform_work_group_size: Count | StrictBool | None = key_field(
        ".uniform_work_group_size", None, "1 if the grid must be a multiple of the workgroup size."
    )
    max_num_workgroups_x: Count | None = key_field(".max_num_workgroups_x", None, "Most workgroups in X.")
    max_num_workgroups_y: Count | None = key_field(".max_num_workgroups_y", None, "Most workgroups in Y.")
    max_num_workgroups_z: Count | None = key_field(".max_num_workgroups_z", None, "Most workgroups in Z.")
    cluster_dims: Triple | None = key_field(".cluster_dims", None, "Workgroups per cluster.")
    gfx1250_revision: StrictStr | None = key_field(".gfx1250_revision", None, "The stepping, from AMD's LLVM fork.")
    debugger_abi_version: Pair | None = key_field(None, "DebugProps/DebuggerABIVersion", "The debugger's ABI version.")
    reserved_num_vgprs: Count | None = key_field(None, "DebugProps/ReservedNumVGPRs", "VGPRs kept for the debugger.")
    reserved_first_vgpr: Count | None = key_field(None, "DebugProps/ReservedFirstVGPR", "The first of them.")
    private_segment_buffer_sgpr: Count | None = key_field(
        None, "DebugProps/PrivateSegmentBufferSGPR", "The first SGPR of the scratch buffer."
    )
    wavefront_private_segment_offset_sgpr: Count | None = key_field(
        None, "DebugProps/WavefrontPrivateSegmentOffsetSGPR", "The SGPR with the wave's scratch offset."
    )


class Metadata(Model):
    """The HSA metadata of one code object."""

    model_config = ConfigDict(validate_assignment=True)

    version: Pair | None = key_field(
        "amdhsa.version", "Version", "Major and minor version of the metadata.", required=True
    )
    target: StrictStr | None = key_field("amdhsa.target", None, "The full target ID, from code object V4 on.")
    printf: list[StrictStr] | None = key_field(
        "amdhsa.printf", "Printf", "Encoded format strings of OpenCL's `printf`."
    )
    kernels: list[Kernel] = key_field("amdhsa.kernels", "Kernels", "The kernels.", required=True, default_factory=list)
