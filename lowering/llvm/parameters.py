"""A kernel's IR parameters, with OpenCL's `!kernel_arg_*` lists, as the parameters of a signature."""

from hsamd.lowering.llvm.headers import Header, IrParameter
from hsamd.lowering.llvm.module import Function, Module
from hsamd.lowering.llvm.nodes import operands_of, string
from hsamd.lowering.llvm.types import BUFFER_FAT_POINTER_SPACE, LOCAL_SPACE, Pointer
from hsamd.lowering.signature.c_declarations import ACCESSES
from hsamd.lowering.signature.c_types import HANDLE_KINDS
from hsamd.lowering.signature.model import Parameter
from hsamd.schemas.errors import InputError

_SPACE_NAMES = {0: "generic", 1: "global", 2: "region", 3: "local", 4: "constant", 5: "private"}
_KINDS_BY_SPACE = {None: "by_value", LOCAL_SPACE: "dynamic_shared_pointer"}
_OPENCL_LISTS = ("name", "type", "base_type", "access_qual", "type_qual")


def explicit_parameters(module: Module, kernel: Function, header: Header) -> list[Parameter]:
    with module.at(kernel.after_name, f"kernel '{kernel.name}'"):
        lists = {
            key: [string(operand) for operand in operands_of(module, node)]
            for key in _OPENCL_LISTS
            if (node := header.attachments.get(f"kernel_arg_{key}"))
        }
    parameters = []
    for index, parameter in enumerate(header.parameters):
        # The back end appends marked copies of the hidden arguments that it preloads into registers.
        if "amdgpu-hidden-argument" not in parameter.attributes:
            opencl = {key: entries[index] for key, entries in lists.items() if index < len(entries)}
            with module.at(parameter.position, f"kernel '{kernel.name}', parameter {index}"):
                parameters.append(_parameter(module, parameter, opencl))
    return parameters


def _parameter(module: Module, parameter: IrParameter, opencl: dict[str, str]) -> Parameter:
    if "byval" in parameter.attributes:
        raise InputError("a kernel cannot take a parameter byval; AMDGPU passes it byref")
    space = own_space = _value_space(module, parameter)
    size, align = module.value_layout.extent(parameter.type)
    if parameter.byref:
        size, align = module.memory_layout.extent(parameter.byref)
        align = parameter.align or align
        passed = module.memory_layout.resolved(parameter.byref)
        space = passed.space if isinstance(passed, Pointer) else None

    qualifiers, access = opencl.get("type_qual", ""), opencl.get("access_qual")
    kind = "pipe" if "pipe" in qualifiers else HANDLE_KINDS.get(opencl.get("base_type", ""))
    words = qualifiers.split(" ")
    return Parameter(
        size,
        align,
        kind or _KINDS_BY_SPACE.get(space, "global_buffer"),
        name=opencl.get("name", parameter.name) or None,
        type_name=opencl.get("type") or None,
        address_space=None if kind or space is None else _SPACE_NAMES.get(space),
        pointee_align=(parameter.align or 1) if space == LOCAL_SPACE else None,
        access=access if access in ACCESSES else None,
        actual_access=None if own_space is None else _actual_access(parameter),
        is_const="const" in words,
        is_restrict="restrict" in words,
        is_volatile="volatile" in words,
        is_pipe="pipe" in words,
    )


def has_lds_parameter(module: Module, header: Header) -> bool:
    return any(_value_space(module, parameter) == LOCAL_SPACE for parameter in header.parameters)


def _value_space(module: Module, parameter: IrParameter) -> int | None:
    """The address space of the parameter itself, if it is still a pointer when llc writes metadata."""
    own = module.value_layout.resolved(parameter.type)
    return own.space if isinstance(own, Pointer) and own.space != BUFFER_FAT_POINTER_SPACE else None


def _actual_access(parameter: IrParameter) -> str | None:
    """An attribute speaks of this pointer only, so it holds for the memory only if there is no other way to it."""
    if "noalias" not in parameter.attributes:
        return None
    if "readonly" in parameter.attributes or "readnone" in parameter.attributes:
        return "read_only"
    return "write_only" if "writeonly" in parameter.attributes else None
