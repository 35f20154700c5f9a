"""What back ends need to know about a verified module."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from hsamd.lowering.ir.functions import Function, Operation, Value
from hsamd.lowering.ir.opcodes import Opcode
from hsamd.lowering.ir.types import Buffer
from hsamd.lowering.ir.walking import Walkable
from hsamd.schemas.metadata.enums import Access

_READS, _WRITES = 1, 2
_USES = {Opcode.LOAD: _READS, Opcode.STORE: _WRITES, Opcode.ATOMIC: _READS | _WRITES}
_ACCESSES = (Access.READ_ONLY, Access.READ_ONLY, Access.WRITE_ONLY, Access.READ_WRITE)


def operations_in(code: Walkable, *opcodes: Opcode) -> list[Operation]:
    """Those with one of the opcodes, however deeply they are nested."""
    found: list[Operation] = []
    code.walk(lambda operation: found.append(operation) if operation.opcode in opcodes else None)
    return found


def callees_first(roots: Iterable[Function]) -> list[Function]:
    """The roots and all that they call, each after its callees. Recursion raises `graphlib.CycleError`."""
    graph: dict[Function, list[Function]] = {}
    pending = list(roots)[::-1]
    while pending:
        function = pending.pop()
        if function not in graph:
            graph[function] = [call.attribute for call in operations_in(function.body, Opcode.CALL)]
            pending += graph[function]
    return list(TopologicalSorter(graph).static_order())


def actual_access(roots: Iterable[Function]) -> dict[Value, Access]:
    """What the code does with each buffer parameter, in its callees too. One that is never used is read-only."""
    uses: dict[Value, int] = {}

    def note(operation: Operation) -> None:
        if operation.opcode is Opcode.CALL:
            for argument, parameter in zip(operation.operands, operation.attribute.parameters, strict=True):
                if argument in uses:
                    uses[argument] |= uses[parameter]
        elif operation.opcode in _USES and operation.operands[0] in uses:
            uses[operation.operands[0]] |= _USES[operation.opcode]

    for function in callees_first(roots):
        uses |= {parameter: 0 for parameter in function.parameters if isinstance(parameter.type, Buffer)}
        function.body.walk(note)
    return {buffer: _ACCESSES[use] for buffer, use in uses.items()}
