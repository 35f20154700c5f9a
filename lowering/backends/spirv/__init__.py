"""SPIR-V 1.5 for Vulkan 1.2 compute."""

from hsamd.lowering.backends.file_names import file_stem
from hsamd.lowering.backends.spirv.entry_points import write_module
from hsamd.lowering.backends.spirv.interface import ShaderInterface, interface_of
from hsamd.lowering.backends.spirv.options import VULKAN, SerializationOptions, or_defaults
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.verifier import verify
from hsamd.schemas.errors import NotSupportedError

__all__ = ["SerializationOptions", "ShaderInterface", "SpirvBackend", "interface_of", "serialize_spirv"]


def serialize_spirv(module: IrModule, options: SerializationOptions | None = None) -> bytes:
    """One binary, in which each shader is an entry point of its name."""
    verify(module)
    if not module.shaders:
        raise NotSupportedError(f"module '{module.name}' has no shader, and Vulkan needs an entry point")
    return write_module(module.shaders, or_defaults(options), VULKAN).binary


class SpirvBackend:
    def __init__(self, options: SerializationOptions | None = None) -> None:
        self.options = or_defaults(options)

    def translate(self, module: IrModule) -> dict[str, bytes]:
        binary = serialize_spirv(module, self.options)
        return {f"{file_stem(module.name)}.spv": binary}
