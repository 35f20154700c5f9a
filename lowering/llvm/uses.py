"""Which globals a module mentions, and which kernels reach dynamic LDS through the functions that they call."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property

from hsamd.lowering.llvm.headers import read_header
from hsamd.lowering.llvm.module import Function, Module
from hsamd.lowering.llvm.statements import CUT_SHORT, line_at
from hsamd.lowering.llvm.tokens import NAME, STRING, unquoted
from hsamd.lowering.llvm.types import LOCAL_SPACE, parse_address_space, parse_type
from hsamd.schemas.errors import InputError

_UNKNOWN_CALLEE = ""
_CALL_OR_CALLEE = re.compile(
    rf"(?<![-\w.$%@!])(?P<call>call|invoke)(?![-\w.$:])|(?P<direct>@{NAME})\s*\("
    # Through a value, a constant expression or inline assembly. A variadic function's type is none of them.
    rf"|(?P<unknown>%{NAME}\s*\((?![^()]*\.\.\.)|\)\(|\basm\b)|{STRING}"
)
_KEEP_ALIVE_LISTS = ("llvm.used", "llvm.compiler.used")


class Uses:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._in_functions = {
            name: Counter(module.globals_in(function.after_name, function.statement.end))
            for name, function in module.functions.items()
        }
        self._in_variables = {
            name: Counter(module.globals_in(statement.start, statement.end))
            for name, statement in module.variables.items()
        }
        self.mentioned: set[str] = set().union(*self._in_functions.values(), *self._in_variables.values())
        self._require_every_global()

    def in_initializer(self, variable: str) -> Iterable[str]:
        return self._in_variables.get(variable, ())

    def has_dynamic_lds(self, kernel: Function) -> bool:
        """Whether the kernel, or a function that it may call, uses an LDS variable of size zero."""
        return (
            any(self._dynamic_lds.get(name) for name in self._in_functions[kernel.name])
            or kernel.name in self._callers_of_dynamic_lds
            # What the variables have become, in IR that llc's LDS pass has been through.
            or f"llvm.amdgcn.{kernel.name}.dynlds" in self._module.variables
        )

    def _require_every_global(self) -> None:
        module = self._module
        undefined = self.mentioned - module.functions.keys() - module.variables.keys()
        # Intrinsics need no declaration.
        if name := min((name for name in undefined if not name.startswith("llvm.")), default=None):
            users = [module.functions[user].statement for user, used in self._in_functions.items() if name in used]
            users += [module.variables[user] for user, used in self._in_variables.items() if name in used]
            raise InputError(
                f"{line_at(module.text, users[0].start)}: uses @{name}, which is not declared; {CUT_SHORT}"
            )

    @cached_property
    def _dynamic_lds(self) -> dict[str, bool]:
        """The LDS variables of size zero, and whether each is external. In a kernel's own body only those count."""
        found = {}
        for name, statement in self._module.variables.items():
            with self._module.at(statement.start, f"@{name}"):
                tokens, words, space = self._module.tokens(statement), set(), 0
                while tokens.next not in ("global", "constant", "alias", "ifunc"):
                    if tokens.next == "addrspace":
                        space = parse_address_space(tokens)
                    else:
                        words.add(tokens.skip())
                is_lds = space == LOCAL_SPACE and tokens.take() in ("global", "constant")
                is_opaque = tokens.next == "target"
                if is_lds and not is_opaque and not self._module.memory_layout.extent(parse_type(tokens)).size:
                    found[name] = words.isdisjoint({"internal", "private", "weak", "weak_odr", "linkonce_odr"})
        return found

    @cached_property
    def _callers_of_dynamic_lds(self) -> set[str]:
        functions = self._module.functions
        users = [
            name
            for name, used in self._in_functions.items()
            if not functions[name].is_kernel and any(variable in self._dynamic_lds for variable in used)
        ]
        if not users:
            return set()
        callers = self._callers()
        reached, pending = set(users), users
        while pending:
            new = callers[pending.pop()] - reached
            reached |= new
            pending += new
        return reached

    def _callers(self) -> dict[str, set[str]]:
        """The call graph, backwards. An unknown callee may be any function whose address is taken."""
        callers: dict[str, set[str]] = defaultdict(set)
        address_taken = {
            name for variable, used in self._in_variables.items() if variable not in _KEEP_ALIVE_LISTS for name in used
        }
        for name, function in self._module.functions.items():
            calls = self._calls_of(function)
            address_taken.update(self._in_functions[name] - calls)
            for callee in calls:
                callers[_UNKNOWN_CALLEE if callee in self._module.variables else callee].add(name)
        for name in address_taken & self._module.functions.keys():
            if not self._module.functions[name].is_kernel:
                callers[name].add(_UNKNOWN_CALLEE)
        return callers

    def _calls_of(self, function: Function) -> Counter[str]:
        calls: Counter[str] = Counter()
        if function.is_defined:
            in_call = False
            for found in _CALL_OR_CALLEE.finditer(self._module.text, function.header_end, function.statement.end):
                if found["call"]:
                    in_call = True
                elif in_call and found.lastgroup:
                    calls[unquoted(found["direct"]) if found["direct"] else _UNKNOWN_CALLEE] += 1
                    in_call = False
        elif (
            not function.name.startswith("llvm.") and "nocallback" not in read_header(self._module, function).attributes
        ):
            calls[_UNKNOWN_CALLEE] = 1
        return calls
