"""The text of one LLVM function's body, as it grows."""

from itertools import count

from hsamd.lowering.backends.amdgpu.spelling import Typed, constant, is_bool, memory_type, value_type
from hsamd.lowering.ir import types as t


class Instructions:
    def __init__(self, declarations: set[str]) -> None:
        self._declarations = declarations
        self._numbers = count()
        self._allocas: list[str] = []
        self._lines: list[str] = []

    def text(self) -> str:
        return "\n".join([*self._allocas, *self._lines])

    def new_name(self, stem: str) -> str:
        """No parameter's name has a dot in it."""
        return f"%{stem}.{next(self._numbers)}"

    def start_block(self, label: str) -> None:
        self._lines.append(f"{label[1:]}:")

    def add(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def compute(self, result_type: str, instruction: str) -> Typed:
        result = Typed(result_type, self.new_name("v"))
        self.add(f"{result.name} = {instruction}")
        return result

    def binary(self, instruction: str, left: Typed, right: Typed, result_type: str | None = None) -> Typed:
        return self.compute(result_type or left.type, f"{instruction} {left}, {right.name}")

    def cast(self, instruction: str, value: Typed, result_type: str) -> Typed:
        return (
            value if value.type == result_type else self.compute(result_type, f"{instruction} {value} to {result_type}")
        )

    def select(self, condition: Typed, if_true: Typed, if_false: Typed) -> Typed:
        return self.compute(if_true.type, f"select {condition}, {if_true}, {if_false}")

    def call(self, result_type: str, callee: str, *arguments: Typed) -> Typed:
        instruction = f"call {result_type} {callee}({', '.join(map(str, arguments))})"
        if result_type != "void":
            return self.compute(result_type, instruction)
        self.add(instruction)
        return Typed("void", "")

    def intrinsic(self, result_type: str, name: str, *arguments: Typed) -> Typed:
        self._declarations.add(f"declare {result_type} @llvm.{name}({', '.join(one.type for one in arguments)})")
        return self.call(result_type, f"@llvm.{name}", *arguments)

    def allocate(self, of: t.Variable) -> Typed:
        """In the entry block, since only there does LLVM turn variables into registers."""
        name = self.new_name("variable")
        self._allocas.append(f"  {name} = alloca {memory_type(of.element)}, align {of.element.alignment}, addrspace(5)")
        return Typed(memory_type(of), name)

    def load(self, address: Typed, of: t.DataType) -> Typed:
        stored = memory_type(of)
        return self.from_memory(self.compute(stored, f"load {stored}, {address}, align {of.alignment}"), of)

    def to_memory(self, value: Typed, of: t.Type) -> Typed:
        return self.cast("zext", value, memory_type(of))

    def from_memory(self, stored: Typed, of: t.Type) -> Typed:
        if not is_bool(of):
            return stored
        return self.binary("icmp ne", stored, constant(0, t.with_scalar(of, t.U8)), value_type(of))
