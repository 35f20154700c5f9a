"""SPIR-V 1.5 for Vulkan 1.2 compute."""

import re

from hsamd.lowering.backends.spirv.entry_points import write_module
from hsamd.lowering.backends.spirv.interface import ShaderInterface, interface_of
from hsamd.lowering.backends.spirv.options import VULKAN, SerializationOptions
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.verifier import verify
from hsamd.schemas.errors import NotSupportedError

__all__ = ["SerializationOptions", "ShaderInterface", "SpirvBackend", "interface_of", "serialize", "serialize_spirv"]

_MAX_STEM_LENGTH = 200


def serialize(module: IrModule, options: SerializationOptions | None = None) -> bytes:
    """One binary, in which each shader is an entry point of its name."""
    verify(module)
    if not module.shaders:
        raise NotSupportedError(f"module '{module.name}' has no shader, and Vulkan needs an entry point")
    return write_module(module.shaders, options or SerializationOptions(), VULKAN).binary


serialize_spirv = serialize
"""Its name in `hsamd.lowering`."""


class SpirvBackend:
    def __init__(self, options: SerializationOptions | None = None) -> None:
        self.options = options

    def translate(self, module: IrModule) -> dict[str, bytes]:
        stem = re.sub(r"^[.-]|[^\w.-]", "_", module.name, flags=re.ASCII)[:_MAX_STEM_LENGTH] or "module"
        return {f"{stem}.spv": serialize(module, self.options)}
