"""Kernel signatures: all that decides a kernel's metadata before there is machine code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from math import prod

from hsamd.lowering.signature import validators
from hsamd.lowering.signature.c_declarations import (
    ACCESSES,
    ADDRESS_SPACES,
    extent_of,
    parse_declaration,
    split_declarations,
)
from hsamd.lowering.signature.c_types import HANDLE_KINDS, OPENCL_TYPES, built_in_types, pointer_extent
from hsamd.lowering.signature.extents import Extent
from hsamd.lowering.signature.hidden_arguments import HiddenArguments
from hsamd.schemas.errors import Error, MetadataError, located
from hsamd.schemas.gpu import limits
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.enums import KernelKind, Language, ValueKind
from hsamd.schemas.metadata.hidden import block_size

__all__ = ["HiddenArguments", "KernelSignature", "Parameter", "SignatureSet"]

_dimensions = partial(validators.integers, count=3, missing=1)
_PARAMETER_CHECKS: dict[str, validators.Check] = {
    "size": validators.integer,
    "align": validators.alignment,
    "value_kind": validators.one_of(kind for kind in ValueKind if not kind.is_hidden),
    **dict.fromkeys(("is_const", "is_restrict", "is_volatile", "is_pipe"), validators.flag),
}
_OPTIONAL_PARAMETER_CHECKS: dict[str, validators.Check] = {
    "name": validators.text,
    "type_name": validators.text,
    "address_space": validators.one_of(ADDRESS_SPACES),
    "pointee_align": validators.alignment,
    "access": validators.one_of(ACCESSES),
    "actual_access": validators.one_of(ACCESSES),
}
_KERNEL_CHECKS: dict[str, validators.Check] = {
    "language": validators.one_of(Language),
    "language_version": partial(validators.integers, count=2, missing=0),
    "reqd_workgroup_size": _dimensions,
    "workgroup_size_hint": _dimensions,
    "max_flat_workgroup_size": partial(validators.integer, lowest=1, highest=limits.MAX_WORKGROUP_SIZE),
    "max_num_workgroups": partial(validators.integers, count=3, missing=0),
    "cluster_dims": _dimensions,
    "uniform_work_group_size": validators.flag,
    "wavefront_size": validators.integer,
    "workgroup_processor_mode": validators.flag,
    "vec_type_hint": validators.text,
    "device_enqueue_symbol": validators.text,
    "kind": validators.one_of(KernelKind),
}


@dataclass(frozen=True)
class Parameter:
    """One explicit kernel argument, before it has an offset. The fields mean what `Argument`'s do."""

    size: int
    align: int
    value_kind: str = "by_value"
    _: KW_ONLY
    name: str | None = None
    type_name: str | None = None
    address_space: str | None = None
    pointee_align: int | None = None
    access: str | None = None
    actual_access: str | None = None
    is_const: bool = False
    is_restrict: bool = False
    is_volatile: bool = False
    is_pipe: bool = False

    def __post_init__(self) -> None:
        values = vars(self)
        for key, check in _PARAMETER_CHECKS.items():
            values[key] = check(key, values[key])
        for key, check in _OPTIONAL_PARAMETER_CHECKS.items():
            if values[key] is not None:
                values[key] = check(key, values[key])

    @property
    def is_regular(self) -> bool:
        """False for a pointer that was given another size or alignment than a compiler's."""
        if self.value_kind == "global_buffer":
            return (self.size, self.align) == pointer_extent(self.address_space or "global")
        return self.value_kind != "dynamic_shared_pointer" or (self.size, self.align) == pointer_extent("local")

    @staticmethod
    def parse(declaration: str, types: Mapping[str, Extent] = OPENCL_TYPES) -> "Parameter":
        """What clang makes of a declaration such as `global const float* restrict x`."""
        name, c_type, length = parse_declaration(declaration, types)
        if length is not None:
            c_type = c_type.pointer()  # As in C, an array parameter is a pointer.
        pointee, qualifiers = c_type.pointee, c_type.qualifiers
        named = partial(Parameter, name=name, type_name=c_type.name)
        kind = "pipe" if "pipe" in qualifiers else HANDLE_KINDS.get(c_type.name, "by_value")
        access = next((word for word in ACCESSES if word in (pointee or c_type).qualifiers), None)
        if kind in ("image", "pipe"):
            return named(*pointer_extent("global"), kind, access=access or "read_only", is_pipe=kind == "pipe")
        if access:
            raise MetadataError(f"only an image or a pipe can be {access}; for a buffer, state actual_access")
        if kind != "by_value":
            return named(*pointer_extent("global"), kind)
        if pointee is None:
            if misplaced := qualifiers.intersection((*ADDRESS_SPACES, "restrict")) - {"private"}:
                raise MetadataError(f"'{declaration.strip()}' is {min(misplaced)} but not a pointer; is a * missing?")
            return named(*extent_of(c_type, types))
        space = pointee.address_space
        pointee_align = None
        if space == "local":
            pointee_align = 1 if pointee.name == "void" else extent_of(pointee, types).align
        return named(
            *pointer_extent(space),
            "dynamic_shared_pointer" if space == "local" else "global_buffer",
            address_space=space,
            pointee_align=pointee_align,
            is_const="const" in pointee.qualifiers or space == "constant",
            is_restrict="restrict" in qualifiers,
            is_volatile="volatile" in pointee.qualifiers,
        )


@dataclass(frozen=True, init=False)
class KernelSignature:
    """A kernel's name, parameters and launch limits. Fields are named after metadata's keys; None leaves a key out.

    `KernelSignature("saxpy", ["float a", "global const float* x", "global float* y"], reqd_workgroup_size=256)`
    """

    name: str
    parameters: tuple[Parameter, ...]
    hidden: HiddenArguments
    language: str | None
    language_version: tuple[int, int] | None
    reqd_workgroup_size: tuple[int, int, int] | None
    workgroup_size_hint: tuple[int, int, int] | None
    max_flat_workgroup_size: int | None
    max_num_workgroups: tuple[int, int, int] | None
    """0 sets no limit in that dimension."""
    cluster_dims: tuple[int, int, int] | None
    uniform_work_group_size: bool
    wavefront_size: int | None
    workgroup_processor_mode: bool | None
    vec_type_hint: str | None
    device_enqueue_symbol: str | None
    kind: str | None

    def __init__(
        self,
        name: str,
        parameters: str | Iterable[Parameter | str] = (),
        *,
        hidden: HiddenArguments | str | Iterable[str] = (),
        language: str | None = None,
        language_version: Sequence[int] | None = None,
        reqd_workgroup_size: int | Sequence[int] | None = None,
        workgroup_size_hint: int | Sequence[int] | None = None,
        max_flat_workgroup_size: int | None = None,
        max_num_workgroups: int | Sequence[int] | None = None,
        cluster_dims: int | Sequence[int] | None = None,
        uniform_work_group_size: bool = False,
        wavefront_size: int | None = None,
        workgroup_processor_mode: bool | None = None,
        vec_type_hint: str | None = None,
        device_enqueue_symbol: str | None = None,
        kind: str | None = None,
    ) -> None:
        stated, values = locals(), vars(self)
        values["name"] = validators.text("a kernel's name", name)
        with located(f"kernel '{name}'"):
            for key, check in _KERNEL_CHECKS.items():
                values[key] = None if stated[key] is None else check(key, stated[key])
        values["parameters"] = _parameters(name, parameters, self.language)
        with located(f"kernel '{name}'"):
            if not isinstance(hidden, HiddenArguments):
                has_dynamic_lds = any(parameter.address_space == "local" for parameter in self.parameters)
                hidden = HiddenArguments.named(hidden, has_dynamic_lds=has_dynamic_lds)
            values["hidden"] = hidden
            if max_flat_workgroup_size is None:
                self.require_launchable()

    @property
    def required_work_items(self) -> int | None:
        """The work-items in a workgroup of the required size."""
        return (prod(self.reqd_workgroup_size) or None) if self.reqd_workgroup_size else None

    @property
    def is_regular(self) -> bool:
        """Whether a compiler could have made it: its pointers are regular, and no required dimension is 0."""
        return all(self.reqd_workgroup_size or ()) and all(parameter.is_regular for parameter in self.parameters)

    def require_launchable(self) -> None:
        """Raise if the required size exceeds the limit. LLVM lets that through, so IR is not held to it."""
        limit = self.max_flat_workgroup_size or limits.MAX_WORKGROUP_SIZE
        if problem := limits.required_workgroup_size(self.required_work_items or 0, limit):
            raise MetadataError(problem)


@dataclass(frozen=True)
class SignatureSet:
    """The kernels of one code object, and what their source says about it as a whole."""

    kernels: tuple[KernelSignature, ...]
    printf: tuple[str, ...] | None = None
    """OpenCL's encoded format strings."""
    code_object_version: int | None = None
    remarks: tuple[str, ...] = ()
    """What a reader of the result should know, such as what a compiler would still add."""
    _: KW_ONLY
    xnack: bool | None = None
    sramecc: bool | None = None
    """With `xnack`, a setting that the code needs. It completes a target ID that leaves it open."""
    reads_v4_block: bool = False
    """The code reads hidden arguments, and its front end knew no layout of them but V4's."""

    def __post_init__(self) -> None:
        names = set()
        for kernel in self.kernels:
            if not isinstance(kernel, KernelSignature):
                raise validators.mismatch("a kernel", "a KernelSignature", kernel)
            if kernel.name in names:
                raise MetadataError(f"two kernels are called '{kernel.name}'")
            names.add(kernel.name)

    @property
    def implied_version(self) -> int | None:
        """Old front ends state no version. Some give the size of V4's block of hidden arguments."""
        is_sized_for_v4 = any(0 < (kernel.hidden.size or 0) <= block_size(4) for kernel in self.kernels)
        return 4 if self.reads_v4_block or is_sized_for_v4 else None

    def version_for(self, target: Target) -> int | None:
        is_implied = self.code_object_version is None and not target.gpu.is_generic
        return self.implied_version if is_implied else self.code_object_version


def _parameters(kernel: str, stated: str | Iterable[Parameter | str], language: str | None) -> tuple[Parameter, ...]:
    if not isinstance(stated, Iterable):
        raise validators.mismatch("parameters", "a list", stated).within(f"kernel '{kernel}'")
    parameters = []
    for index, item in enumerate(split_declarations(stated) if isinstance(stated, str) else stated):
        try:
            if isinstance(item, str):
                item = _declared(item, language)
            elif not isinstance(item, Parameter):
                raise validators.mismatch("it", "a Parameter or a declaration such as 'float a'", item)
            parameters.append(item)
        except Error as error:
            raise error.within(f"kernel '{kernel}', parameter {index}") from None
    return tuple(parameters)


@lru_cache(maxsize=4096)
def _declared(declaration: str, language: str | None) -> Parameter:
    return Parameter.parse(declaration, built_in_types(language))
