"""The instructions of one function while it is being written."""

from hsamd.lowering.backends.spirv.declarations import Declarations
from hsamd.lowering.backends.spirv.spec import Extended, Op
from hsamd.lowering.backends.spirv.words import Section
from hsamd.lowering.ir import types as t


class Code:
    def __init__(self, declared: Declarations) -> None:
        self.declared, self.words = declared, declared.words
        self.instructions = Section()
        self.add = self.instructions.add

    def result(self, op: Op, type_id: int, *operands: int) -> int:
        result = self.words.new_id()
        self.add(op, type_id, result, *operands)
        return result

    def compute(self, op: Op | Extended, of: t.Type | None, *operands: int) -> int:
        if isinstance(op, Extended):
            return self.result(Op.ExtInst, self.declared.type(of), self.words.extended_set, op, *operands)
        return self.result(op, self.declared.type(of), *operands)
