"""A module as text for people to read."""

from collections.abc import Iterable, Iterator

from hsamd.lowering.ir.functions import Function, Operation, Region, Shader, Value
from hsamd.lowering.ir.opcodes import Opcode
from hsamd.lowering.ir.types import Struct

_SECOND_REGION = {Opcode.IF: "else", Opcode.LOOP: "step"}


def format_module(module_name: str, structs: Iterable[Struct], functions: Iterable[Function]) -> str:
    blocks = [[f"module {module_name}"]]
    for struct in structs:
        blocks.append([f"struct {struct.name} {{ {', '.join(f'{name}: {kind}' for name, kind in struct.fields)} }}"])
    blocks += [list(_Printer().function(function, "")) for function in functions]
    return "\n\n".join(map("\n".join, blocks)) + "\n"


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.taken: set[str] = set()
        self.count = 0

    def name(self, value: Value) -> str:
        if value.constant is not None:
            return str(value.constant).lower()
        if value not in self.names:
            name = value.name
            if name is None or name in self.taken:
                name = f"{name}.{self.count}" if name else str(self.count)
                self.count += 1
            self.taken.add(name)
            self.names[value] = f"%{name}"
        return self.names[value]

    def function(self, function: Function, indent: str) -> Iterator[str]:
        parameters = ", ".join(f"{self.name(value)}: {value.type}" for value in function.parameters)
        if isinstance(function, Shader):
            yield f"{indent}shader @{function.name}({parameters}) workgroup_size{function.workgroup_size} {{"
            yield from (f"{indent}  {self.name(value)}: {value.type}" for value in function.workgroup_variables)
            for own in function.functions:
                yield from self.function(own, indent + "  ")
        else:
            result = f" -> {function.result_type}" if function.result_type else ""
            yield f"{indent}func @{function.full_name}({parameters}){result} {{"
        yield from self.region(function.body, indent + "  ")
        yield indent + "}"

    def region(self, region: Region, indent: str) -> Iterator[str]:
        for operation in region.operations:
            if operation.opcode is Opcode.CONSTANT:  # It is shown where it is used.
                continue
            yield indent + self.operation(operation) + (" {" if operation.regions else "")
            for index, nested in enumerate(operation.regions):
                if index and nested.operations:
                    yield f"{indent}}} {_SECOND_REGION.get(operation.opcode)} {{"
                yield from self.region(nested, indent + "  ")
            if operation.regions:
                yield indent + "}"

    def operation(self, operation: Operation) -> str:
        opcode, attribute, operands = operation.opcode, operation.attribute, list(map(self.name, operation.operands))
        if opcode in (Opcode.LOAD, Opcode.STORE, Opcode.ATOMIC) and operands:
            depth = len(operation.memory_operands()[1])
            path = f"[{', '.join(operands[1 : 1 + depth])}]" if depth else ""
            verb = f"{opcode}.{attribute}" if attribute else opcode
            text = f"{verb} {', '.join([operands[0] + path, *operands[1 + depth :]])}"
        elif opcode is Opcode.CALL:
            text = f"call @{attribute.full_name}({', '.join(operands)})"
        elif opcode is Opcode.ID:
            text = f"{attribute[0]} {attribute[1]}"
        else:
            words = operands if attribute is None else [*operands, str(attribute)]
            text = f"{opcode} {', '.join(words)}".rstrip()
        result = operation.result
        return f"{self.name(result)} = {text} : {result.type}" if result else text
