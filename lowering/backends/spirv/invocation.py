"""The IDs that tell a work-item where it is."""

from hsamd.lowering.backends.spirv.arguments import bind
from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.declarations import Declarations
from hsamd.lowering.backends.spirv.memory import Place, load
from hsamd.lowering.backends.spirv.spec import BuiltIn, Decoration, Op, StorageClass
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.opcodes import Id

_ALL_DIMENSIONS = t.Vector(t.U32, 3)
_BUILT_INS = {
    Id.GLOBAL_ID: BuiltIn.GlobalInvocationId,
    Id.LOCAL_ID: BuiltIn.LocalInvocationId,
    Id.WORKGROUP_ID: BuiltIn.WorkgroupId,
    Id.WORKGROUP_COUNT: BuiltIn.NumWorkgroups,
}


class InvocationIds:
    def __init__(self, declared: Declarations, count_binding: int) -> None:
        """`count_binding` is where the workgroup count is, in a dialect that has no built-in for it."""
        self.declared, self.count_binding = declared, count_binding
        self.variables: dict[Id, int] = {}

    def load(self, code: Code, kind: Id, dimension: int) -> int:
        is_built_in = kind != Id.WORKGROUP_COUNT or code.words.dialect.has_workgroup_count
        if kind not in self.variables:
            self.variables[kind] = self._built_in(kind) if is_built_in else self._count_from_host()
        variable, u32 = self.variables[kind], self.declared.u32
        if is_built_in:
            return code.compute(Op.CompositeExtract, t.U32, code.compute(Op.Load, _ALL_DIMENSIONS, variable), dimension)
        return load(code, Place(variable, StorageClass.Uniform, t.U32, (u32(0), u32(dimension))))

    def _built_in(self, kind: Id) -> int:
        variable = self.declared.variable(StorageClass.Input, self.declared.type(_ALL_DIMENSIONS))
        self.declared.words.decorate(variable, Decoration.BuiltIn, _BUILT_INS[kind])
        return variable

    def _count_from_host(self) -> int:
        block = self.declared.block("workgroup_count", StorageClass.Uniform, [("count", _ALL_DIMENSIONS)], [0])
        variable = self.declared.variable(StorageClass.Uniform, block, "workgroups")
        bind(self.declared, variable, self.count_binding)
        return variable
