"""Checking the invariants that this package's docstring lists."""

from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError
from math import prod

from hsamd.lowering.ir import types as t
from hsamd.lowering.ir.analysis import callees_first
from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.functions import Function, Operation, Region, Shader, Value
from hsamd.lowering.ir.locations import Diagnostic, Location
from hsamd.lowering.ir.module import IrModule
from hsamd.lowering.ir.opcodes import TERMINATORS, Opcode
from hsamd.lowering.ir.typing_rules import Mistyped, check_types
from hsamd.lowering.ir.walking import WalkResult
from hsamd.schemas.errors import IrError, and_more
from hsamd.schemas.gpu.limits import MAX_WORKGROUP_SIZE

MAX_NESTING = 100


def verify(module: IrModule) -> None:
    """Raise `IrError` for the first fault. It has them all in `diagnostics`."""
    require(module, IrModule, "the module", "an IrModule")
    for members, kind in ((module.structs, t.Struct), (module.functions, Function), (module.shaders, Shader)):
        require(members, list | tuple, f"a module's {kind.__name__.lower()}s", "a list")
        for member in members:
            require(member, kind, f"each of a module's {kind.__name__.lower()}s", f"a {kind.__name__}")
    found = _Verifier(module).run()
    if found:
        error = IrError(str(found[0]) + and_more(len(found) - 1))
        error.diagnostics = found
        raise error


class _Verifier:
    def __init__(self, module: IrModule) -> None:
        self.module = module
        self.found: list[Diagnostic] = []
        self.callable = set(module.all_functions)
        self.sound_types: set[t.Type] = set()

    def report(self, where: Function | Operation, message: str) -> None:
        subject = where.opcode if isinstance(where, Operation) else f"'{where.full_name}'"
        self.found.append(Diagnostic(where.location, f"{subject}: {message}"))

    def run(self) -> list[Diagnostic]:
        module = self.module
        functions = [*module.all_functions, *module.shaders]
        for name in _repeated([*(struct.name for struct in module.structs), *(f.full_name for f in functions)]):
            place = next((f.location for f in reversed(functions) if f.full_name == name), Location(module.name, 1))
            self.found.append(Diagnostic(place, f"'{name}' is defined twice"))
        module.walk(self.function, kind=Function)
        if not self.found:
            try:
                callees_first(functions)
            except CycleError as error:
                cycle = error.args[1][::-1]
                self.report(cycle[0], f"recursion is not allowed: {' calls '.join(f.full_name for f in cycle)}")
        return self.found

    def function(self, function: Function) -> WalkResult:
        shader = function if isinstance(function, Shader) else function.owner
        shared = shader.workgroup_variables if isinstance(shader, Shader) else []
        for name in (function.name, *(value.name for value in function.parameters)):
            if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
                self.report(function, f"{name!r} is no name: use letters, digits and underscores")
        for name in _repeated(str(value.name) for value in function.parameters):
            self.report(function, f"has two parameters called '{name}'")
        for value in function.parameters:
            if not isinstance(value.type, t.DataType | t.Buffer):
                self.report(function, f"parameter '{value.name}' must be data or a buffer, not {value.type}")
            elif isinstance(function, Shader) and any(
                isinstance(inner, t.Vector) and inner.element == t.BOOL for inner in t.contained_types(value.type)
            ):
                self.report(function, f"parameter '{value.name}' holds a vector of bools, which has no layout")
        for used in (function.result_type, *(value.type for value in (*function.parameters, *shared))):
            self.check_structs(function, used)
        first = function.parameters[0].type if function.parameters else None
        if isinstance(function.owner, t.Struct) and first != function.owner:
            self.report(function, f"a method's first parameter must be a {function.owner}")
        if isinstance(function, Shader):
            self.shader(function)
        visible = {*function.parameters, *shared}
        if self.region(function.body, function, visible, 0, None) and function.result_type:
            self.report(function, f"can reach its end without returning a {function.result_type}")
        return WalkResult.advance() if isinstance(function, Shader) else WalkResult.skip()

    def shader(self, shader: Shader) -> None:
        size = shader.workgroup_size
        if not (len(size) == 3 and all(type(n) is int and n > 0 for n in size) and prod(size) <= MAX_WORKGROUP_SIZE):
            self.report(shader, f"a workgroup has 1 to {MAX_WORKGROUP_SIZE} work-items in three dimensions, not {size}")
        if shader.result_type or shader.owner:
            self.report(shader, "a shader has no result and no owner")
        if any(getattr(value.type, "space", None) != "workgroup" for value in shader.workgroup_variables):
            self.report(shader, "its workgroup variables must be in the workgroup's space")

    def check_structs(self, where: Function | Operation, used: t.Type | None) -> None:
        if isinstance(used, t.Type) and not isinstance(used, t.Scalar) and used not in self.sound_types:
            self.sound_types.add(used)
            for inner in t.contained_types(used):
                if isinstance(inner, t.Struct) and inner not in self.module.structs:
                    self.report(where, f"struct '{inner}' is not among the module's")

    def region(
        self, region: Region, function: Function, visible: set[Value], depth: int, loop: list[Operation] | None
    ) -> bool:
        """Whether control can reach the region's end. `loop` collects the `break`s of the loop that it is in."""
        defined, goes_on = [], True
        for index, operation in enumerate(region.operations):
            if self.operation(operation, function, visible):
                if operation.opcode in TERMINATORS:
                    goes_on = False
                    self.terminator(operation, index == len(region.operations) - 1, loop)
                elif operation.regions and depth >= MAX_NESTING:
                    self.report(operation, f"is nested more than {MAX_NESTING} deep")
                elif operation.opcode is Opcode.IF:
                    ends = [self.region(arm, function, visible, depth + 1, loop) for arm in operation.regions]
                    goes_on &= any(ends)
                elif operation.opcode is Opcode.LOOP:
                    goes_on &= self.loop(operation, function, visible, depth + 1)
            if operation.result:
                visible.add(operation.result)
                defined.append(operation.result)
        visible.difference_update(defined)
        return goes_on

    def operation(self, operation: Operation, function: Function, visible: set[Value]) -> bool:
        if not visible.issuperset(operation.operands):
            index = next(index for index, value in enumerate(operation.operands) if value not in visible)
            self.report(
                operation, f"operand {index} is not defined here; to carry a value out of a region, use a variable"
            )
        try:
            check_types(operation, function)
        except Mistyped as error:
            self.report(operation, str(error))
            return False
        if operation.result:
            self.check_structs(operation, operation.result.type)
            if operation.result in visible:
                self.report(operation, "its result is defined twice")
        if operation.opcode is Opcode.CALL:
            callee = operation.attribute
            if callee not in self.callable:
                self.report(operation, f"'{callee.full_name}' is no function of this module")
            elif isinstance(callee.owner, Shader) and callee.owner not in (function, function.owner):
                self.report(operation, f"'{callee.name}' belongs to the shader '{callee.owner.name}'")
        return True

    def terminator(self, operation: Operation, is_last: bool, loop: list[Operation] | None) -> None:
        if not is_last:
            self.report(operation, "must be the last operation of its region")
        if loop is None and operation.opcode is not Opcode.RETURN:
            self.report(operation, "is not inside a loop")
        elif loop is not None and operation.opcode is Opcode.BREAK:
            loop.append(operation)

    def loop(self, operation: Operation, function: Function, visible: set[Value], depth: int) -> bool:
        body, step = operation.regions
        breaks: list[Operation] = []
        self.region(body, function, visible, depth, breaks)
        if step.walk(lambda inner: not (inner.regions or inner.opcode in TERMINATORS)).was_interrupted():
            self.report(operation, "its step cannot have control flow")
        else:
            self.region(step, function, visible, depth, None)
        return bool(breaks)


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
