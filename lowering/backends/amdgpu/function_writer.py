"""The body of one function or shader as LLVM instructions: control flow, memory, calls and IDs."""

from collections.abc import Mapping, Sequence

from hsamd.lowering.backends.amdgpu.arithmetic import convert, elementwise
from hsamd.lowering.backends.amdgpu.instructions import Instructions
from hsamd.lowering.backends.amdgpu.spelling import CONSTANT_POINTER, Typed, constant, memory_type, value_type
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.functions import Function, Operation, Region, Value
from hsamd.lowering.ir.opcodes import ELEMENTWISE, Atomic, Id, Opcode
from hsamd.schemas.metadata import hidden

_UNSIGNED_ATOMICS = {Atomic.MIN: "umin", Atomic.MAX: "umax"}
_SCHEDULED_TOGETHER = 128
"""Accesses to buffers and workgroup memory. LLVM's schedulers compare each with every other, so long runs are cut."""


def result_type_of(function: Function) -> str:
    return value_type(function.result_type) if function.result_type else "void"


def hidden_arguments(code: Instructions) -> Typed:
    return code.intrinsic(CONSTANT_POINTER, "amdgcn.implicitarg.ptr")


class FunctionWriter:
    def __init__(
        self,
        code: Instructions,
        values: dict[Value, Typed],
        symbols: Mapping[Function, str],
        workgroup_size: Sequence[int],
    ) -> None:
        """`values` starts with the parameters and workgroup variables. `symbols` names what may be called."""
        self._code, self._values, self._symbols, self._workgroup_size = code, values, symbols, workgroup_size
        self._accesses = 0
        """Since the last label."""
        self._loops: list[dict[Opcode, str]] = []
        """For each loop around the current operation, the labels that `break` and `continue` lead to."""

    def write(self, function: Function) -> None:
        self._region(function.body, "unreachable" if function.result_type else "ret void")

    def _region(self, region: Region, ending: str) -> None:
        for operation in region.operations:
            operands = [self._values[operand] for operand in operation.operands]
            if operation.result:
                self._values[operation.result] = self._value(operation, operation.result.type, operands)
            else:
                self._statement(operation, operands)
        if not region.is_terminated:
            self._code.add(ending)

    def _value(self, operation: Operation, of: t.Type, operands: list[Typed]) -> Typed:
        code, opcode = self._code, operation.opcode
        if opcode in ELEMENTWISE:
            return elementwise(code, opcode, operation.operands[0].type, operands)
        match opcode:
            case Opcode.CONSTANT:
                return constant(operation.attribute, of)
            case Opcode.SELECT:
                return code.select(*operands)
            case Opcode.CONVERT:
                return convert(code, operands[0], operation.operands[0].type, of)
            case Opcode.BITCAST:
                return code.cast("bitcast", operands[0], value_type(of))
            case Opcode.CONSTRUCT:
                return self._construct(of, operands)
            case Opcode.EXTRACT if isinstance(operation.operands[0].type, t.Vector):
                return code.compute(value_type(of), f"extractelement {operands[0]}, i32 {operation.attribute}")
            case Opcode.EXTRACT:
                member = code.compute(memory_type(of), f"extractvalue {operands[0]}, {operation.attribute}")
                return code.from_memory(member, of)
            case Opcode.VARIABLE if isinstance(of, t.Variable):
                return code.allocate(of)
            case Opcode.LOAD:
                return code.load(*self._place(operation))
            case Opcode.ATOMIC:
                return self._atomic(operation, operands)
            case Opcode.ID:
                return self._id(*operation.attribute)
        return self._call(operation.attribute, operands)

    def _statement(self, operation: Operation, operands: list[Typed]) -> None:
        code = self._code
        match operation.opcode:
            case Opcode.STORE:
                address, of = self._place(operation)
                code.add(f"store {code.to_memory(operands[-1], of)}, {address}, align {of.alignment}")
            case Opcode.BARRIER:
                # The instruction only waits. The fences make stores visible, those to buffers too.
                code.add('fence syncscope("workgroup") release')
                code.intrinsic("void", "amdgcn.s.barrier")
                code.add('fence syncscope("workgroup") acquire')
            case Opcode.IF:
                then, otherwise, end = map(code.new_name, ("then", "else", "end"))
                code.add(f"br {operands[0]}, label {then}, label {otherwise}")
                self._blocks(operation.regions, [(then, end), (otherwise, end)], end)
            case Opcode.LOOP:
                body, step, end = map(code.new_name, ("loop", "step", "end"))
                code.add(f"br label {body}")
                self._loops.append({Opcode.BREAK: end, Opcode.CONTINUE: step})
                self._blocks(operation.regions, [(body, step), (step, body)], end)
                self._loops.pop()
            case Opcode.BREAK | Opcode.CONTINUE:
                code.add(f"br label {self._loops[-1][operation.opcode]}")
            case Opcode.RETURN:
                code.add(f"ret {operands[0] if operands else 'void'}")
            case _:
                self._call(operation.attribute, operands)

    def _blocks(self, regions: Sequence[Region], labels: Sequence[tuple[str, str]], end: str) -> None:
        """Each region has its own label, and the one that it goes on to."""
        for region, (own, successor) in zip(regions, labels, strict=True):
            self._start_block(own)
            self._region(region, f"br label {successor}")
        self._start_block(end)

    def _start_block(self, label: str) -> None:
        self._code.start_block(label)
        self._accesses = 0

    def _count_access(self) -> None:
        self._accesses += 1
        if self._accesses % _SCHEDULED_TOGETHER == 0:
            self._code.intrinsic("void", "amdgcn.sched.barrier", constant(0, t.U32))

    def _call(self, callee: Function, arguments: list[Typed]) -> Typed:
        return self._code.call(result_type_of(callee), self._symbols[callee], *arguments)

    def _construct(self, of: t.Type, members: list[Typed]) -> Typed:
        code, whole = self._code, Typed(value_type(of), "poison")
        for index, (member, member_type) in enumerate(zip(members, t.members_of(of), strict=True)):
            if isinstance(of, t.Vector):
                whole = code.compute(whole.type, f"insertelement {whole}, {member}, i32 {index}")
            else:
                whole = code.compute(whole.type, f"insertvalue {whole}, {code.to_memory(member, member_type)}, {index}")
        return whole

    def _place(self, operation: Operation) -> tuple[Typed, t.DataType]:
        """The address that a load, store or atomic reaches, and the type there."""
        code = self._code
        memory, indexes, _ = operation.memory_operands()
        if not (isinstance(memory.type, t.Variable) and memory.type.space == "private"):
            self._count_access()
        address = self._values[memory]
        reached: t.Type = memory.type.element if isinstance(memory.type, t.Variable) else memory.type
        for index in indexes:
            if isinstance(reached, t.Struct):
                field = int(index.constant or 0)
                step, reached = f"{memory_type(reached)}, {address}, i32 0, i32 {field}", reached.fields[field][1]
            else:
                assert not isinstance(reached, t.Scalar)
                reached = reached.element
                # LLVM takes every index as signed.
                step = f"{memory_type(reached)}, {address}, {convert(code, self._values[index], index.type, t.I64)}"
            address = code.compute(address.type, f"getelementptr inbounds {step}")
        assert isinstance(reached, t.DataType)
        return address, reached

    def _atomic(self, operation: Operation, operands: list[Typed]) -> Typed:
        code, kind, value = self._code, operation.attribute, operands[-1]
        address, of = self._place(operation)
        scope = "agent" if isinstance(operation.operands[0].type, t.Buffer) else "workgroup"
        relaxed = f'syncscope("{scope}") monotonic'
        if kind == Atomic.COMPARE_EXCHANGE:
            exchange = f"cmpxchg {address}, {operands[-2]}, {value} {relaxed} monotonic"
            old_and_success = code.compute(f"{{ {value.type}, i1 }}", exchange)
            return code.compute(value.type, f"extractvalue {old_and_success}, 0")
        names = _UNSIGNED_ATOMICS if of in (t.U32, t.U64) else {}
        name = "xchg" if kind == Atomic.EXCHANGE else names.get(kind, kind)
        return code.compute(value.type, f"atomicrmw {name} {address}, {value} {relaxed}")

    def _id(self, kind: Id, dimension: int) -> Typed:
        code, axis = self._code, "xyz"[dimension]
        match kind:
            case Id.LOCAL_ID:
                return code.intrinsic("i32", f"amdgcn.workitem.id.{axis}")
            case Id.WORKGROUP_ID:
                return code.intrinsic("i32", f"amdgcn.workgroup.id.{axis}")
            case Id.GLOBAL_ID:
                size = constant(self._workgroup_size[dimension], t.U32)
                first = code.binary("mul", self._id(Id.WORKGROUP_ID, dimension), size)
                return code.binary("add", first, self._id(Id.LOCAL_ID, dimension))
        offset = hidden.SLOTS_V5[f"hidden_block_count_{axis}"].offset
        address = code.compute(CONSTANT_POINTER, f"getelementptr inbounds i8, {hidden_arguments(code)}, i64 {offset}")
        return code.load(address, t.U32)
