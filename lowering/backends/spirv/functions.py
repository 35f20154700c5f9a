"""One function's body: its operations, and its control flow as SPIR-V's structured blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hsamd.lowering.backends.spirv import arithmetic, memory
from hsamd.lowering.backends.spirv.code import Code
from hsamd.lowering.backends.spirv.declarations import Declarations
from hsamd.lowering.backends.spirv.invocation import InvocationIds
from hsamd.lowering.backends.spirv.memory import Place
from hsamd.lowering.backends.spirv.spec import NO_CONTROL, Op, StorageClass
from hsamd.lowering.backends.spirv.words import Section
from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.functions import Function, Operation, Region, Value
from hsamd.lowering.ir.locations import Location
from hsamd.lowering.ir.opcodes import ELEMENTWISE, TERMINATORS, Opcode
from hsamd.schemas.errors import NotSupportedError

_DIRECT_OPS = {Opcode.SELECT: Op.Select, Opcode.BITCAST: Op.Bitcast, Opcode.CONSTRUCT: Op.CompositeConstruct}

Specialise = Callable[[Function, tuple[Place, ...]], int]
"""Gives the ID of a function's copy for these buffers. Vulkan's functions cannot take any."""


@dataclass
class _Label:
    id: int
    is_reached: bool = False


class FunctionWriter:
    def __init__(
        self, declared: Declarations, invocation: InvocationIds, places: Mapping[Value, Place], specialise: Specialise
    ) -> None:
        """`places` has the buffers and workgroup variables that the function may use."""
        self.declared, self.words, self.specialise = declared, declared.words, specialise
        self.invocation, self.places = invocation, dict(places)
        self.ids: dict[Value, int] = {}
        self.code = Code(declared)
        self.opening = Code(declared)
        """What comes before the first instruction that runs, which includes all variables."""
        self.jumps: dict[Opcode, _Label] = {}
        """Where `break` and `continue` lead."""
        self.location: Location | None = None

    def open(self, function: Function, function_id: int, parameters: list[Value]) -> None:
        signature = self.declared.function_type(function.result_type, [value.type for value in parameters])
        self.opening.add(Op.Function, self.declared.type(function.result_type), function_id, NO_CONTROL, signature)
        self.words.name(function_id, function.full_name.replace(".", "_"))
        for value in parameters:
            self.ids[value] = self.opening.compute(Op.FunctionParameter, value.type)
            self.words.name(self.ids[value], value.name)
        self.opening.add(Op.Label, self.words.new_id())

    def finish(self, body: Region) -> Section:
        if self.region(body):
            self.code.add(Op.Return)
        self.code.add(Op.FunctionEnd)
        return Section(self.opening.instructions + self.code.instructions)

    # Control flow. These methods say whether control gets past what they write; what it cannot reach is left out.

    def region(self, region: Region) -> bool:
        for operation in region.operations:
            self.locate(operation.location)
            if operation.opcode in TERMINATORS:
                self.terminator(operation)
                return False
            if not operation.regions:
                self.operation(operation)
            elif not (self.if_(operation) if operation.opcode is Opcode.IF else self.loop(operation)):
                return False
        return True

    def if_(self, operation: Operation) -> bool:
        then, otherwise = operation.regions
        merge = self.new_label()
        labels = (self.new_label(), self.new_label() if otherwise.operations else merge)
        self.code.add(Op.SelectionMerge, merge.id, NO_CONTROL)
        self.code.add(Op.BranchConditional, self.ids[operation.operands[0]], *(label.id for label in labels))
        for label, arm in zip(labels, (then, otherwise), strict=True):
            label.is_reached = True
            if label is not merge:
                self.blocks(label, arm, merge)
        return self.merge_at(merge)

    def loop(self, operation: Operation) -> bool:
        body, step = operation.regions
        header, start, stepping, merge = (self.new_label() for _ in range(4))
        self.branch(header)
        self.begin(header)
        self.code.add(Op.LoopMerge, merge.id, stepping.id, NO_CONTROL)
        self.branch(start)
        outer, self.jumps = self.jumps, {Opcode.BREAK: merge, Opcode.CONTINUE: stepping}
        self.blocks(start, body, stepping)
        self.jumps = outer
        self.blocks(stepping, step if stepping.is_reached else Region(), header)
        return self.merge_at(merge)

    def merge_at(self, merge: _Label) -> bool:
        self.begin(merge)
        if not merge.is_reached:
            self.code.add(Op.Unreachable)
        return merge.is_reached

    def blocks(self, start: _Label, region: Region, after: _Label) -> None:
        self.begin(start)
        if self.region(region):
            self.branch(after)

    def terminator(self, operation: Operation) -> None:
        if operation.opcode is not Opcode.RETURN:
            self.branch(self.jumps[operation.opcode])
        elif operation.operands:
            self.code.add(Op.ReturnValue, self.ids[operation.operands[0]])
        else:
            self.code.add(Op.Return)

    def new_label(self) -> _Label:
        return _Label(self.words.new_id())

    def begin(self, label: _Label) -> None:
        self.code.add(Op.Label, label.id)
        self.location = None  # An OpLine ends with its block.

    def branch(self, label: _Label) -> None:
        self.code.add(Op.Branch, label.id)
        label.is_reached = True

    def locate(self, location: Location) -> None:
        if self.words.options.emit_debug_info and location != self.location:
            self.location = location
            line, column = (number if 0 <= number < 2**32 else 0 for number in (location.line, location.column))
            self.code.add(Op.Line, self.words.file(str(location.file)), line, column)

    # All other operations

    def operation(self, operation: Operation) -> None:
        try:
            match operation.opcode, operation.result:
                case Opcode.BARRIER, _:
                    memory.barrier(self.code)
                case Opcode.STORE, _:
                    memory.store(self.code, self.place(operation), self.ids[operation.operands[-1]])
                case Opcode.CALL, None:
                    self.call(operation)
                case Opcode.VARIABLE, Value(type=t.Variable(element)) as variable:
                    self.places[variable] = self.variable(element, variable.name)
                case _, Value() as result:
                    self.ids[result] = self.value(operation, result.type)
        except NotSupportedError as error:
            raise error.within(f"{operation.location}: {operation.opcode}") from None

    def value(self, operation: Operation, of: t.Type) -> int:
        code, opcode, attribute = self.code, operation.opcode, operation.attribute
        match opcode:
            case Opcode.CONSTANT:
                return self.declared.constant(attribute, of)
            case Opcode.LOAD:
                return memory.load(code, self.place(operation))
            case Opcode.ATOMIC:
                values = [self.ids[value] for value in operation.memory_operands()[2]]
                return memory.atomic(code, attribute, self.place(operation), values)
            case Opcode.ID:
                return self.invocation.load(code, *attribute)
            case Opcode.CALL:
                return self.call(operation)
        operands, source = [self.ids[value] for value in operation.operands], operation.operands[0].type
        if opcode in ELEMENTWISE:
            return arithmetic.elementwise(code, opcode, source, of, operands)
        if opcode is Opcode.CONVERT:
            return arithmetic.convert(code, operands[0], source, of)
        if opcode is Opcode.EXTRACT:
            return code.compute(Op.CompositeExtract, of, *operands, attribute)
        return code.compute(_DIRECT_OPS[opcode], of, *operands)

    def variable(self, of: t.DataType, name: str | None) -> Place:
        storage = StorageClass.Function
        variable = self.opening.result(Op.Variable, self.declared.pointer(storage, self.declared.type(of)), storage)
        self.words.name(variable, name)
        return Place(variable, storage, of)

    def place(self, operation: Operation) -> Place:
        base, indexes, _ = operation.memory_operands()
        place = self.places[base]
        for index in indexes:
            known = None if index.constant is None else int(index.constant)
            member = t.member_of(place.type, known)
            assert member
            if known is not None and known < 2**32:
                place = place.member(self.declared.u32(known), member)
            else:  # SPIR-V takes any index as signed, which would make a u8 of 200 negative.
                place = place.member(arithmetic.convert(self.code, self.ids[index], index.type, t.U32), member)
        return place

    def call(self, operation: Operation) -> int:
        callee: Function = operation.attribute
        buffers = tuple(self.places[value] for value in operation.operands if isinstance(value.type, t.Buffer))
        data = [self.ids[value] for value in operation.operands if not isinstance(value.type, t.Buffer)]
        return self.code.compute(Op.FunctionCall, callee.result_type, self.specialise(callee, buffers), *data)
