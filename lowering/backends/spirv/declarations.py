"""Types, constants and global variables, each declared once, with the capabilities that they need.

An IR type has two forms. Values, and private and workgroup variables, have the plain one. What the host sees has the
laid-out one, with offsets and strides, and with a byte for a bool. The IR's layout always meets Vulkan's std430 rules.
"""

import struct
from collections.abc import Sequence

from hsamd.lowering.backends.spirv import spec
from hsamd.lowering.backends.spirv.spec import Capability, Decoration, Op, StorageClass
from hsamd.lowering.backends.spirv.words import ModuleWords, words_of
from hsamd.lowering.ir import types as t
from hsamd.schemas.errors import NotSupportedError

_MAX_SIZE = 2**32 - 1
_FLOAT_CAPABILITIES = {16: Capability.Float16, 64: Capability.Float64}
_INTEGER_CAPABILITIES = {8: Capability.Int8, 16: Capability.Int16, 64: Capability.Int64}
_STORAGE_CAPABILITIES = {
    (StorageClass.StorageBuffer, 8): Capability.StorageBuffer8BitAccess,
    (StorageClass.StorageBuffer, 16): Capability.StorageBuffer16BitAccess,
    (StorageClass.PushConstant, 8): Capability.StoragePushConstant8,
    (StorageClass.PushConstant, 16): Capability.StoragePushConstant16,
    (StorageClass.Uniform, 8): Capability.UniformAndStorageBuffer8BitAccess,
    (StorageClass.Uniform, 16): Capability.UniformAndStorageBuffer16BitAccess,
}


class Declarations:
    def __init__(self, words: ModuleWords) -> None:
        self.words = words
        self._types: dict[tuple[t.Type, bool], int] = {}
        self._ids: dict[tuple[int, ...], int] = {}

    def _new(self, op: Op, *operands: int, type_id: int = 0) -> int:
        """A type, or with `type_id` a value of that type."""
        result = self.words.new_id()
        self.words.declarations.add(op, *((type_id, result) if type_id else (result,)), *operands)
        return result

    def _shared(self, op: Op, *operands: int, type_id: int = 0) -> int:
        key = (op, type_id, *operands)
        if key not in self._ids:
            self._ids[key] = self._new(op, *operands, type_id=type_id)
        return self._ids[key]

    def type(self, of: t.Type | None, *, laid_out: bool = False) -> int:
        """None is void, and a buffer the array of its elements."""
        if of is None:
            return self._shared(Op.TypeVoid)
        known = self._types.get((of, laid_out))
        if known is None:
            known = self._types[of, laid_out] = self._declare(of, laid_out)
        return known

    def _declare(self, of: t.Type, laid_out: bool) -> int:
        if isinstance(of, t.Array | t.Struct) and of.size > _MAX_SIZE:
            raise NotSupportedError(f"{of} takes 4 GiB or more, which is not supported in {self.words.dialect.name}")
        match of:
            case t.Scalar() | t.Vector() if laid_out:
                return self.type(self.stored_as(of))
            case t.Scalar():
                return self._scalar(of)
            case t.Vector():
                return self._shared(Op.TypeVector, self.type(of.element), of.count)
            case t.Struct():
                return self.struct(of.name, of.fields, of.offsets if laid_out else None)
            case t.Array():
                array = self._new(Op.TypeArray, self.type(of.element, laid_out=laid_out), self.u32(of.count))
            case _:
                array = self._new(Op.TypeRuntimeArray, self.type(of.element, laid_out=laid_out))
        if laid_out:
            self.words.decorate(array, Decoration.ArrayStride, of.element.size)
        return array

    def stored_as(self, of: t.Type) -> t.Type:
        """The laid-out form of a scalar or vector."""
        if isinstance(of, t.Vector):
            element = self.stored_as(of.element)
            assert isinstance(element, t.Scalar)
            # GLSL would put a struct's next field in the room that a vector of three leaves.
            return t.Vector(element, of.size // element.size)
        if of == t.I32 and self.words.dialect.unsigned_memory:
            return t.U32
        return t.U8 if of == t.BOOL else of

    def _scalar(self, of: t.Scalar) -> int:
        if of in self.words.dialect.lacks:
            raise NotSupportedError(f"{of} is not supported in {self.words.dialect.name}")
        if of == t.BOOL:
            return self._shared(Op.TypeBool)
        if capability := (_INTEGER_CAPABILITIES if of.is_integer else _FLOAT_CAPABILITIES).get(of.bits):
            self.words.capabilities.add(capability)
        if of.is_integer:
            return self._shared(Op.TypeInt, of.bits, int(of.kind == "int"))
        return self._shared(Op.TypeFloat, of.bits)

    def struct(self, name: str, fields: Sequence[tuple[str, t.Type]], offsets: Sequence[int] | None) -> int:
        """A new type, which is laid out if it has offsets."""
        if len(fields) > spec.MAX_STRUCT_MEMBERS:
            raise NotSupportedError(f"{name}: more than {spec.MAX_STRUCT_MEMBERS} fields are not supported in SPIR-V")
        result = self._new(Op.TypeStruct, *(self.type(of, laid_out=offsets is not None) for _, of in fields))
        self.words.name(result, name)
        for index, (field, _) in enumerate(fields):
            self.words.name_member(result, index, field)
        for index, offset in enumerate(offsets or ()):
            self.words.decorate_member(result, index, Decoration.Offset, offset)
        return result

    def block(
        self, name: str, storage: StorageClass, fields: Sequence[tuple[str, t.Type]], offsets: Sequence[int]
    ) -> int:
        """The type of memory that the host provides."""
        result = self.struct(name, fields, offsets)
        self.words.decorate(result, Decoration.Block)
        for inner in (inner for _, of in fields for inner in t.contained_types(of)):
            if isinstance(inner, t.Scalar) and (capability := _STORAGE_CAPABILITIES.get((storage, inner.bits))):
                self.words.capabilities.add(capability)
        return result

    def pointer(self, storage: StorageClass, type_id: int) -> int:
        return self._shared(Op.TypePointer, storage, type_id)

    def function_type(self, result: t.Type | None, parameters: Sequence[t.Type]) -> int:
        if len(parameters) > spec.MAX_PARAMETERS:
            raise NotSupportedError(f"more than {spec.MAX_PARAMETERS} parameters are not supported in SPIR-V")
        return self._shared(Op.TypeFunction, self.type(result), *map(self.type, parameters))

    def constant(self, number: float, of: t.Type) -> int:
        """For a vector, the number in every element."""
        type_id = self.type(of)
        if isinstance(of, t.Vector):
            return self._shared(Op.ConstantComposite, *[self.constant(number, of.element)] * of.count, type_id=type_id)
        assert isinstance(of, t.Scalar)
        if of.kind == "bool":
            return self._shared(Op.ConstantTrue if number else Op.ConstantFalse, type_id=type_id)
        if of.is_integer:  # A narrow one fills its word, with its sign if it has one.
            data = int(number).to_bytes(max(of.size, 4), "little", signed=of.kind == "int")
        else:
            data = struct.pack(t.FLOAT_FORMATS[of.bits], number)
        return self._shared(Op.Constant, *words_of(data), type_id=type_id)

    def u32(self, number: int) -> int:
        return self.constant(number, t.U32)

    def variable(self, storage: StorageClass, type_id: int, name: str | None = None) -> int:
        result = self._new(Op.Variable, storage, type_id=self.pointer(storage, type_id))
        self.words.name(result, name)
        return result
