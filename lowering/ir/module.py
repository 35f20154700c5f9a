"""A module: the structs, functions and shaders that a back end translates together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hsamd.lowering.ir.arguments import require
from hsamd.lowering.ir.functions import Function, Shader
from hsamd.lowering.ir.printer import format_module
from hsamd.lowering.ir.types import DataType, Struct
from hsamd.lowering.ir.walking import Walkable


@dataclass(eq=False)
class IrModule(Walkable):
    name: str
    structs: list[Struct] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    """Those that no shader owns: free functions and struct methods."""
    shaders: list[Shader] = field(default_factory=list)

    @property
    def all_functions(self) -> list[Function]:
        """`functions`, then those of each shader. The shaders themselves are not among them."""
        return [*self.functions, *(function for shader in self.shaders for function in shader.functions)]

    def add_struct(self, name: str, fields: Mapping[str, DataType] | Sequence[tuple[str, DataType]]) -> Struct:
        require(fields, Iterable, "a struct's fields", "a dict of names and types")
        pairs = fields.items() if isinstance(fields, Mapping) else fields
        self.structs.append(Struct(name, tuple(tuple(pair) if isinstance(pair, list) else pair for pair in pairs)))
        return self.structs[-1]

    def nested(self) -> Sequence[Walkable]:
        return (*self.functions, *self.shaders)

    def __str__(self) -> str:
        return format_module(self.name, self.structs, [*self.functions, *self.shaders])
