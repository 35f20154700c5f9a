"""The enumerations of kernel metadata. Values are V3's spellings; V2's follow from them."""

from enum import StrEnum, auto
from functools import cache
from typing import Any, Self


class V2Enum(StrEnum):
    """An enumeration that V2 spells in CamelCase."""

    @property
    def v2_name(self) -> str:
        return self.title().replace("_", "").replace("Multigrid", "MultiGrid")

    @classmethod
    def from_v2(cls, name: object) -> Self | None:
        # Case is ignored because LLVM says HiddenMultiGridSyncArg and the runtime HiddenMultigridSyncArg.
        return _by_folded_name(cls).get(str(name).lower())


@cache
def _by_folded_name(enumeration: type[V2Enum]) -> dict[str, Any]:
    return {member.replace("_", ""): member for member in enumeration}


class ValueKind(V2Enum):
    """What an argument is, and so who fills it in: the caller, or for `hidden_*` the runtime."""

    BY_VALUE = auto()
    GLOBAL_BUFFER = auto()
    DYNAMIC_SHARED_POINTER = auto()
    SAMPLER = auto()
    IMAGE = auto()
    PIPE = auto()
    QUEUE = auto()
    HIDDEN_GLOBAL_OFFSET_X = auto()
    HIDDEN_GLOBAL_OFFSET_Y = auto()
    HIDDEN_GLOBAL_OFFSET_Z = auto()
    HIDDEN_NONE = auto()
    HIDDEN_PRINTF_BUFFER = auto()
    HIDDEN_HOSTCALL_BUFFER = auto()
    HIDDEN_DEFAULT_QUEUE = auto()
    HIDDEN_COMPLETION_ACTION = auto()
    HIDDEN_MULTIGRID_SYNC_ARG = auto()
    HIDDEN_BLOCK_COUNT_X = auto()
    HIDDEN_BLOCK_COUNT_Y = auto()
    HIDDEN_BLOCK_COUNT_Z = auto()
    HIDDEN_GROUP_SIZE_X = auto()
    HIDDEN_GROUP_SIZE_Y = auto()
    HIDDEN_GROUP_SIZE_Z = auto()
    HIDDEN_REMAINDER_X = auto()
    HIDDEN_REMAINDER_Y = auto()
    HIDDEN_REMAINDER_Z = auto()
    HIDDEN_GRID_DIMS = auto()
    HIDDEN_HEAP_V1 = auto()
    HIDDEN_DYNAMIC_LDS_SIZE = auto()
    HIDDEN_PRIVATE_BASE = auto()
    HIDDEN_SHARED_BASE = auto()
    HIDDEN_QUEUE_PTR = auto()

    @property
    def is_hidden(self) -> bool:
        return self.startswith("hidden_")


class ValueType(V2Enum):
    """The deprecated type of an argument's value or pointee."""

    STRUCT = auto()
    I8 = auto()
    U8 = auto()
    I16 = auto()
    U16 = auto()
    F16 = auto()
    I32 = auto()
    U32 = auto()
    F32 = auto()
    I64 = auto()
    U64 = auto()
    F64 = auto()


class AddressSpace(V2Enum):
    """The memory that a pointer argument points into."""

    PRIVATE = auto()
    GLOBAL = auto()
    CONSTANT = auto()
    LOCAL = auto()
    GENERIC = auto()
    REGION = auto()


class Access(V2Enum):
    """How a kernel may use, or does use, the memory behind an argument. Only V2 has `default`."""

    DEFAULT = auto()
    READ_ONLY = auto()
    WRITE_ONLY = auto()
    READ_WRITE = auto()


class KernelKind(StrEnum):
    """Whether the runtime starts the kernel by itself, after loading or before unloading."""

    NORMAL = auto()
    INIT = auto()
    FINI = auto()


class Language(StrEnum):
    """The source languages that LLVM accepts."""

    OPENCL_C = "OpenCL C"
    OPENCL_CPP = "OpenCL C++"
    HCC = "HCC"
    HIP = "HIP"
    OPENMP = "OpenMP"
    ASSEMBLER = "Assembler"
