"""The decoded code of a kernel and of all that it calls, and the registers that it names."""

from collections.abc import Iterator
from typing import NamedTuple

from hsamd.codeobj.calls import Calls, calls_of
from hsamd.codeobj.descriptor.fields import ENTRY_ALIGNMENT
from hsamd.codeobj.isa.code import Code, Role, reader_for, searcher
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.flow import reachable_runs
from hsamd.codeobj.isa.forms import Flow, Kind
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.kernel import Function, Program

_CALLS = searcher(Role.CALL)


class Body(NamedTuple):
    function: Function
    code: Code
    calls: Calls
    preloads: bool = False
    """A kernel that preloads arguments has a second entry."""

    @property
    def leaves(self) -> bool:
        """Whether what the code does may depend on where it stands."""
        return Role.CALL in self.code.roles or Role.GETS_PC in self.code.roles

    @property
    def calls_unknown(self) -> bool:
        """Whether it calls through a pointer that it gets only as it runs."""
        return not all(map(self._has_known_target, self.code.find(_CALLS)))

    @property
    def has_unknown_instruction(self) -> bool:
        return Role.FAULT in self.code.roles and any(
            last and last.form.kind is Kind.INVALID for *_, last in self.runs()
        )

    def runs(self) -> Iterator[tuple[int, int, Operation | None]]:
        """As `reachable_runs`, from every entry."""
        code, entries = self.code, [ENTRY_ALIGNMENT] if self.preloads else []
        if Role.CALL in code.roles:  # hand-written code keeps its subroutines in the kernel
            entries += [code.branches[offset] for offset in code.find(_CALLS) if offset in code.branches]
        return reachable_runs(code, self.calls.far_jumps, 0, *filter(code.starts_instruction, entries))

    def without_data(self) -> "Body":
        """Without what control cannot reach, such as a table after the end, if it is known where control goes."""
        stretches = []
        for start, offset, last in self.runs():
            if last and last.form.flow in (Flow.CALL, Flow.INDIRECT) and not self._has_known_target(offset):
                return self
            stretches.append(range(start, offset + 4))
        return self._replace(code=self.code.counting_only(stretches))

    def _has_known_target(self, offset: int) -> bool:
        return offset in self.calls.far_jumps or offset in self.calls.names or offset in self.code.branches


class Bodies:
    """Those of one code object."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.called: dict[Function, Body] = {}

    def read(self, function: Function, preloads: bool = False) -> Body | None:
        """None for a GPU whose instructions are not known."""
        if not (decoder := self.program.decoder(function)):
            return None
        code = reader_for(decoder).read(bytes(self.program.code_of(function)))
        return Body(function, code, calls_of(self.program, function, code), preloads)

    def callees_of(self, caller: Body) -> list[Body]:
        """Also those that it reaches through others."""
        found: dict[Function, Body] = {}
        waiting = list(caller.calls.callees)
        while waiting:
            function = waiting.pop()
            if function in found or function == caller.function:
                continue
            if body := self.called.get(function) or self.read(function):
                found[function] = self.called[function] = body
                waiting += body.calls.callees
        return list(found.values())


def named_registers(bodies: list[Body]) -> RegisterCounts:
    return RegisterCounts(*map(max, *(body.code.counts for body in bodies))) if bodies[1:] else bodies[0].code.counts
