"""Where a Vulkan host puts a shader's arguments."""

from dataclasses import dataclass

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.functions import Shader
from hsamd.schemas.metadata.document import round_up

DESCRIPTOR_SET = 0
MAX_PUSH_CONSTANT_SIZE = 128
"""In bytes: what every Vulkan device has."""


@dataclass(frozen=True)
class BufferBinding:
    name: str
    type: t.Buffer
    binding: int


@dataclass(frozen=True)
class PushConstant:
    name: str
    type: t.DataType
    offset: int
    """In bytes."""


@dataclass(frozen=True)
class ShaderInterface:
    buffers: tuple[BufferBinding, ...]
    push_constants: tuple[PushConstant, ...]
    push_constant_size: int
    """In bytes, and a multiple of 4 as Vulkan asks; 0 if there are none."""
    descriptor_set: int = DESCRIPTOR_SET


def interface_of(shader: Shader) -> ShaderInterface:
    """The n-th buffer parameter is binding n. The others are push constants, laid out as a struct's fields."""
    require(shader, Shader, "the shader", "one of a module's shaders")
    buffers: list[BufferBinding] = []
    constants: list[PushConstant] = []
    end = 0
    for parameter in shader.parameters:
        name, of = str(parameter.name), parameter.type
        if isinstance(of, t.Buffer):
            buffers.append(BufferBinding(name, of, len(buffers)))
        elif isinstance(of, t.DataType):
            constants.append(PushConstant(name, of, round_up(end, of.alignment)))
            end = constants[-1].offset + of.size
    return ShaderInterface(tuple(buffers), tuple(constants), round_up(end, 4))
