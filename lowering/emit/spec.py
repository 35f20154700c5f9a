"""Kernel specs: a signature, the machine code, and what that code needs from the GPU (docs/emit.md)."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from hsamd.codeobj.descriptor.settings import PREFIX, SETTINGS
from hsamd.lowering.signature import validators
from hsamd.lowering.signature.model import KernelSignature
from hsamd.schemas.errors import MetadataError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import KeyPath, SharedDict

__all__ = ["KernelSpec", "Resources"]

SETTING_OF_FIELD = {
    "lds": "group_segment_fixed_size",
    "scratch": "private_segment_fixed_size",
    "sgprs": "next_free_sgpr",
    "dynamic_stack": "uses_dynamic_stack",
    "private_segment_buffer": "user_sgpr_private_segment_buffer",
    "dispatch_ptr": "user_sgpr_dispatch_ptr",
    "queue_ptr": "user_sgpr_queue_ptr",
    "kernarg_ptr": "user_sgpr_kernarg_segment_ptr",
    "dispatch_id": "user_sgpr_dispatch_id",
    "flat_scratch_init": "user_sgpr_flat_scratch_init",
}
"""The fields of `Resources` that are a descriptor setting as they stand."""
_SOURCE_OF_SETTING = {setting: name for name, setting in SETTING_OF_FIELD.items()} | {
    "kernarg_size": "the signature's parameters",
    "workgroup_processor_mode": "the signature's workgroup_processor_mode",
    "wavefront_size32": "wavefront_size",
    "next_free_vgpr": "vgprs and agprs",
    "accum_offset": "vgprs",
    "reserve_xnack_mask": "the target ID",
    "system_vgpr_workitem_id": "workitem_ids",
    **{f"system_sgpr_workgroup_id_{axis}": "workgroup_ids" for axis in "xyz"},
}
_FREE_SETTINGS = dict.fromkeys(setting.name for setting in SETTINGS if setting.name not in _SOURCE_OF_SETTING)
_INSTRUCTION_ALIGNMENT = 4


def _settings(what: str, stated: Any) -> Mapping[str, int]:
    if not isinstance(stated, Mapping):
        raise validators.mismatch(what, "a map such as {ieee_mode: 0}", stated)
    settings = {}
    for key, value in stated.items():
        name = str(key).removeprefix(PREFIX).removeprefix(PREFIX[1:])
        try:
            if name in _SOURCE_OF_SETTING:
                raise MetadataError(f"the setting {name} follows from {_SOURCE_OF_SETTING[name]}; state that instead")
            if name in settings:
                raise MetadataError(f"the setting {name} is stated twice")
            validators.choice("setting", name, _FREE_SETTINGS)
            settings[name] = validators.integer(name, int(value) if isinstance(value, bool) else value)
        except MetadataError as error:
            error.path = (key,)
            raise
    return SharedDict(settings)


_CHECKS: dict[str, validators.Check] = {
    **dict.fromkeys(("vgprs", "sgprs", "agprs", "lds", "scratch", "wavefront_size"), validators.integer),
    **dict.fromkeys(("dynamic_stack", "private_segment_buffer", "flat_scratch_init"), validators.flag),
    **dict.fromkeys(("dispatch_ptr", "queue_ptr", "dispatch_id", "kernarg_ptr"), validators.flag),
    "workgroup_ids": validators.one_of(("none", "x", "y", "z", "xy", "xz", "yz", "xyz")),
    "workitem_ids": validators.one_of(("x", "xy", "xyz")),
    "settings": _settings,
}


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a kernel's machine code uses, and what it expects in registers when it starts.

    `Resources(vgprs=24, sgprs=16, lds=4096, workgroup_ids="xy", settings={"ieee_mode": 0})`
    """

    vgprs: int | None = None
    """The highest VGPR that the code names or is given, plus one. AGPRs are not included. If None, counted."""
    sgprs: int | None = None
    """The same for SGPRs. VCC and the other reserved registers are not included."""
    agprs: int | None = None
    lds: int = 0
    """Bytes for each workgroup, without what a launch adds."""
    scratch: int = 0
    """Bytes for each work-item."""
    dynamic_stack: bool = False
    """The code may use more scratch than that."""
    wavefront_size: int | None = None
    """If None, the signature's, else 32 from gfx10 on and 64 before."""

    # These fill SGPRs from s0 on, in this order.
    private_segment_buffer: bool = False
    dispatch_ptr: bool = False
    queue_ptr: bool = False
    kernarg_ptr: bool | None = None
    """If None, given when the kernel has arguments."""
    dispatch_id: bool = False
    flat_scratch_init: bool = False
    workgroup_ids: str = "x"
    """Axes in the order `xyz`, or `none`."""

    workitem_ids: str = "x"
    """`x`, `xy` or `xyz`."""
    settings: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Further descriptor settings by llvm-mc's names, with or without `.amdhsa_`."""

    def __post_init__(self) -> None:
        values = vars(self)
        for key, check in _CHECKS.items():
            if values[key] is _DEFAULTS[key]:
                continue
            try:
                values[key] = check(key, values[key])
            except MetadataError as error:
                error.path = ("resources", key, *(error.path or ()))
                raise


_DEFAULTS = {one.name: one.default for one in fields(Resources)}


@dataclass(frozen=True)
class KernelSpec:
    """One kernel for `emit`. Its note and its descriptor both follow from this."""

    signature: KernelSignature
    resources: Resources = field(default_factory=Resources)
    code: bytes = b""
    """The instructions, entry first. Any other buffer, such as an `array`, is copied."""

    def __post_init__(self) -> None:
        if not isinstance(self.signature, KernelSignature):
            raise validators.mismatch("signature", "a KernelSignature", self.signature)
        with located(f"kernel '{self.signature.name}'"):
            if not isinstance(self.resources, Resources):
                raise validators.mismatch("resources", "a Resources", self.resources)
            if not self.signature.name.isprintable():
                raise MetadataError("a symbol's name must be printable", ("name",))
            sizes = self.signature.wavefront_size, self.resources.wavefront_size
            if None not in sizes and sizes[0] != sizes[1]:
                message = f"wavefront_size is {sizes[0]} in the signature and {sizes[1]} in the resources"
                raise MetadataError(message, ("resources", "wavefront_size"))
            vars(self)["code"] = _instructions(self.code)


def _instructions(code: Any) -> bytes:
    try:
        data = memoryview(code).tobytes()
    except (TypeError, ValueError):
        raise validators.mismatch("code", "bytes", code) from None
    if not data:
        raise MetadataError("code is empty; a kernel needs at least s_endpgm", ("code",))
    if len(data) % _INSTRUCTION_ALIGNMENT:
        raise MetadataError(f"code has {len(data)} bytes, but instructions are made of 4-byte words", ("code",))
    return data


class SpecSet(NamedTuple):
    """The kernels of one code object, and what their source says about it as a whole."""

    kernels: tuple[KernelSpec, ...]
    target: Target | None = None
    code_object_version: int | None = None
    printf: tuple[str, ...] | None = None
    at: Callable[[KeyPath], AbstractContextManager[object]] = nullcontext
    """Gives an error that is raised inside it the line of a key, where the source has lines."""
