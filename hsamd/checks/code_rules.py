"""Running the rules that compare a kernel's machine code with its descriptor and its metadata."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from hsamd.checks import code_flow_rules, code_use_rules
from hsamd.checks.code_use_rules import Problem
from hsamd.checks.rules_on_code import INVALID_INSTRUCTION
from hsamd.codeobj.bodies import Bodies
from hsamd.codeobj.descriptor.fields import PRELOADED, TG_SPLIT
from hsamd.codeobj.kernel import CompiledKernel, Function, Program
from hsamd.schemas.errors import Error
from hsamd.schemas.findings import Finding

if TYPE_CHECKING:
    from hsamd.codeobj.source_lines import SourceLines

TABLES_LLVM = 22
_SHOWN_PER_RULE = 5
_REMEMBERED_BYTES = 64 << 20


class _Faultless:
    """Kernels in which nothing was found. A fifth of a library's code may stand in it twice."""

    def __init__(self) -> None:
        self.keys: set[tuple[object, ...]] = set()
        self._size = 0

    def add(self, key: tuple[object, ...], size: int) -> None:
        if self._size > _REMEMBERED_BYTES:
            self.keys, self._size = set(), 0
        self.keys.add(key)
        self._size += size + 1000


_faultless = _Faultless()


class CodeChecker:
    """For the kernels of one code object. It finds nothing if the GPU has no tables."""

    def __init__(self, program: Program, keeps: Callable[[str], bool], waits: bool) -> None:
        """`keeps` tells whether a kernel's findings are wanted."""
        self.program, self.keeps, self.waits = program, keeps, waits
        self._bodies = Bodies(program)
        self._checked: set[Function] = set()

    def check(self, kernel: CompiledKernel) -> list[Finding]:
        function, descriptor = kernel.function, kernel.descriptor
        if not (function and function.size and descriptor and self.keeps(kernel.name)):
            return []
        claims = code_use_rules.claims_of(kernel)
        data = bytes(self.program.code_of(function))
        key = data, self.program.elf.target, descriptor[4:], claims, function.states_size, self.waits
        if key in _faultless.keys or not (body := self._bodies.read(function, bool(PRELOADED.read(descriptor)))):
            return []
        callees = self._bodies.callees_of(body)
        gpu = self.program.elf.target.gpu
        problems = code_use_rules.check_registers([body, *callees], descriptor, claims, gpu)
        if problems:  # only now is it worth asking whether data was taken for code
            problems = code_use_rules.check_registers([body.without_data(), *callees], descriptor, claims, gpu)
        problems += code_use_rules.check_kernarg_loads(body, descriptor, claims)
        problems += code_flow_rules.check_flow(body, is_kernel=True)
        # What is wrong within a function is said once, however many kernels call it.
        unchecked = [callee for callee in callees if callee.function not in self._checked]
        self._checked.update(callee.function for callee in unchecked)
        for callee in unchecked:
            problems += code_flow_rules.check_flow(callee, is_kernel=False)
        if self.waits:
            for one in (body, *unchecked):
                problems += code_flow_rules.check_waits(one, gpu.has_unified_agprs and bool(TG_SPLIT.read(descriptor)))
        if not problems and not body.leaves:
            _faultless.add(key, len(data))
        return list(self._findings(problems, function))

    def _findings(self, problems: list[Problem], own: Function) -> Iterator[Finding]:
        for rule in dict.fromkeys(problem.rule for problem in problems):
            alike = [problem for problem in problems if problem.rule == rule]
            for count, problem in enumerate(alike[:_SHOWN_PER_RULE], 1):
                message = f"{self._place(problem, own)} {problem.message}"
                if count == _SHOWN_PER_RULE < len(alike):
                    message += f" (and {len(alike) - count:,} more)"
                finding = rule.at(problem.path, message, problem.body.function.address + problem.offset)
                if rule is INVALID_INSTRUCTION and self._llvm > TABLES_LLVM:
                    excuse = f"; but LLVM {self._llvm} made the object, and may know instructions that hsamd does not"
                    finding = finding._replace(severity="warning", message=message.partition("; ")[0] + excuse)
                yield finding

    def _place(self, problem: Problem, own: Function) -> str:
        function = problem.body.function
        address = function.address + problem.offset
        place = f"'{problem.body.code.at(problem.offset).text}' at {address:#x}"
        if function != own:
            place += f" in {function.name}"
        with suppress(Error):  # damaged DWARF takes nothing from the finding
            if self._lines and (frames := self._lines.at(function.section, address)) and frames[0].line:
                place += f" ({frames[0].file}:{frames[0].line})"
        return place

    @cached_property
    def _lines(self) -> "SourceLines | None":
        from hsamd.codeobj.source_lines import SourceLines, has_lines

        return SourceLines(self.program.elf) if has_lines(self.program.elf) else None

    @cached_property
    def _llvm(self) -> int:
        """The newest version of LLVM that has signed the object, or 0."""
        elf = self.program.elf
        comments = [bytes(elf.contents(one)) for one in elf.sections if elf.section_names[one.name] == ".comment"]
        return max(
            map(int, re.findall(rb"(?:clang version|LLD|LLVM version) (\d{1,3})\.", b" ".join(comments))), default=0
        )
