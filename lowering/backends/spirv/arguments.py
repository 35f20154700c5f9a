"""A shader's parameters as global variables, placed as `interface_of` says."""

from collections.abc import Iterator

from hsamd.lowering.backends.spirv import memory
from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.declarations import Declarations
from hsamd.lowering.backends.spirv.interface import (
    DESCRIPTOR_SET,
    MAX_PUSH_CONSTANT_SIZE,
    BufferBinding,
    PushConstant,
    ShaderInterface,
)
from hsamd.lowering.backends.spirv.memory import Place
from hsamd.lowering.backends.spirv.spec import Decoration, Op, StorageClass
from hsamd.lowering.ir import types as t
from hsamd.schemas.errors import NotSupportedError
from hsamd.schemas.metadata.enums import Access


def bind(declared: Declarations, variable: int, binding: int) -> None:
    dialect = declared.words.dialect
    if dialect.max_bindings and binding >= dialect.max_bindings:
        raise NotSupportedError(f"more than {dialect.max_bindings} buffers are not supported in {dialect.name}")
    declared.words.decorate(variable, Decoration.DescriptorSet, DESCRIPTOR_SET)
    declared.words.decorate(variable, Decoration.Binding, binding)


def declare_buffer(declared: Declarations, buffer: BufferBinding, *, has_barrier: bool) -> Place:
    words, of, storage = declared.words, buffer.type, StorageClass.StorageBuffer
    in_words = words.dialect.bools_in_words and t.BOOL in t.contained_types(of)
    if in_words and of.element != t.BOOL:
        raise NotSupportedError(
            f"a buffer of {of.element}, which holds bools, is not supported in {words.dialect.name}"
        )
    elements = t.Buffer(t.U32 if in_words else of.element)
    block = declared.block(f"{buffer.name}_buffer", storage, [("elements", elements)], [0])
    if of.access == Access.READ_ONLY:
        words.decorate_member(block, 0, Decoration.NonWritable)
    elif of.access == Access.WRITE_ONLY and not in_words:
        words.decorate_member(block, 0, Decoration.NonReadable)
    # A barrier shows other work-items' stores only in memory that is marked as coherent.
    if has_barrier and not (of.restrict and of.access == Access.READ_ONLY):
        words.decorate_member(block, 0, Decoration.Coherent)
    variable = declared.variable(storage, block, buffer.name)
    words.decorate(variable, Decoration.Restrict if of.restrict else Decoration.Aliased)
    bind(declared, variable, buffer.binding)
    return Place(variable, storage, of, (declared.u32(0),))


def _parts(whole: PushConstant) -> list[PushConstant]:
    """The fields of a struct or the elements of an array; else nothing."""
    name, of, start = whole.name, whole.type, whole.offset
    if isinstance(of, t.Struct):
        fields = zip(of.fields, of.offsets, strict=True)
        return [PushConstant(f"{name}_{field}", inner, start + offset) for (field, inner), offset in fields]
    if isinstance(of, t.Array):
        return [PushConstant(f"{name}_{n}", of.element, start + n * of.element.size) for n in range(of.count)]
    return []


def _leaves(whole: PushConstant) -> Iterator[PushConstant]:
    parts = _parts(whole)
    if not parts:
        yield whole
    for part in parts:
        yield from _leaves(part)


class DataBlock:
    """The data parameters. Arrays and structs are taken apart, because a uniform buffer would space them otherwise."""

    def __init__(self, declared: Declarations, shader_name: str, interface: ShaderInterface) -> None:
        if interface.push_constant_size > MAX_PUSH_CONSTANT_SIZE:
            raise NotSupportedError(
                f"{interface.push_constant_size} bytes of data parameters are not supported; "
                f"Vulkan promises {MAX_PUSH_CONSTANT_SIZE}, so pass the rest in a buffer"
            )
        self.dialect = declared.words.dialect
        self.storage = StorageClass.Uniform if self.dialect.data_in_uniform_buffer else StorageClass.PushConstant
        holders = [self._holder(leaf) for constant in interface.push_constants for leaf in _leaves(constant)]
        fields = {holder.offset: (holder.name, holder.type) for holder in holders}
        self.index_at = {offset: index for index, offset in enumerate(fields)}
        block = declared.block(f"{shader_name}_arguments", self.storage, list(fields.values()), list(fields))
        self.variable = declared.variable(self.storage, block, "arguments")
        if self.storage is StorageClass.Uniform:
            bind(declared, self.variable, len(interface.buffers))

    def _holder(self, leaf: PushConstant) -> PushConstant:
        """The block's member in which a scalar or vector lies."""
        if leaf.type == t.BOOL and self.dialect.bools_in_words:
            start = leaf.offset - leaf.offset % t.U32.size
            return PushConstant(f"bools_at_{start}", t.U32, start)
        return leaf

    def load(self, code: Code, constant: PushConstant) -> int:
        if parts := _parts(constant):
            return code.compute(Op.CompositeConstruct, constant.type, *(self.load(code, part) for part in parts))
        holder, u32 = self._holder(constant), code.declared.u32
        place = Place(self.variable, self.storage, holder.type, (u32(self.index_at[holder.offset]),))
        if holder is constant:
            return memory.load(code, place)
        return memory.load_bool_in_word(code, place, u32((constant.offset - holder.offset) * t.BOOL.bits))
