"""What a caller may choose about a SPIR-V module, and what its consumer dictates."""

from dataclasses import dataclass
from os import PathLike

from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.types import Scalar


@dataclass(frozen=True)
class SerializationOptions:
    emit_symbol_name: bool = True
    """Name functions, parameters, variables, structs and fields with `OpName` and `OpMemberName`."""
    emit_debug_info: bool = False
    """Give each operation's location with `OpLine`."""
    save_module_for_validation: bool = False
    """Also store the module in a new file: the prefix, six unique characters and `.spv`."""
    validation_file_prefix: str = ""
    """It may start with a directory, which must exist."""

    def __post_init__(self) -> None:
        for flag in ("emit_symbol_name", "emit_debug_info", "save_module_for_validation"):
            require(getattr(self, flag), int, flag, "True or False")
        require(self.validation_file_prefix, str | PathLike, "validation_file_prefix", "a string")


def or_defaults(options: SerializationOptions | None) -> SerializationOptions:
    require(options, SerializationOptions | None, "the options", "SerializationOptions")
    return options or SerializationOptions()


@dataclass(frozen=True)
class Dialect:
    """How a module must differ from Vulkan's for `spirv-cross` to make correct source of it."""

    name: str = "SPIR-V"
    lacks: tuple[Scalar, ...] = ()
    has_64_bit_atomics: bool = True
    max_bindings: int | None = None
    data_in_uniform_buffer: bool = False
    """Data parameters get the binding after the last buffer, because push constants would get no fixed slot."""
    bools_in_words: bool = False
    """A bool in memory is still a byte, but is reached through the 32-bit word that it lies in."""
    unsigned_memory: bool = False
    """An i32 in memory is declared as a u32, because glslang miscompiles signed atomics on HLSL's buffers."""
    has_workgroup_count: bool = True
    """If not, the host gives it in a uniform buffer, two bindings after the last buffer."""
    name_suffix: str = ""
    """Keeps names apart from a language's own words, not all of which `spirv-cross` knows."""


VULKAN = Dialect()
