"""The binary form: instructions as words, and a module as one list of words for each of its sections."""

import struct

from hsamd.lowering.backends.spirv import spec
from hsamd.lowering.backends.spirv.options import Dialect, SerializationOptions
from hsamd.lowering.backends.spirv.spec import Capability, Decoration, Op
from hsamd.schemas.errors import NotSupportedError


def words_of(data: bytes) -> tuple[int, ...]:
    padded = data + bytes(-len(data) % 4)
    return struct.unpack(f"<{len(padded) // 4}I", padded)


def string(text: str) -> tuple[int, ...]:
    printable = "".join(character if character.isprintable() else "?" for character in text)
    return words_of(printable.encode() + b"\0")


class Section(list[int]):
    def add(self, op: Op, *operands: int) -> None:
        length = len(operands) + 1
        if length > spec.MAX_INSTRUCTION_WORDS:
            raise NotSupportedError(
                f"an Op{op.name} of {length} words is not supported; SPIR-V allows {spec.MAX_INSTRUCTION_WORDS}"
            )
        self.append(length << 16 | op)
        self.extend(operands)


class ModuleWords:
    def __init__(self, options: SerializationOptions, dialect: Dialect) -> None:
        self.options, self.dialect = options, dialect
        self.capabilities = {Capability.Shader}
        self.entry_points = Section()
        self.execution_modes = Section()
        self.strings = Section()
        self.names = Section()
        self.decorations = Section()
        self.declarations = Section()
        self.functions = Section()
        self._bound = 1
        self._files: dict[str, int] = {}
        self.extended_set = self.new_id()

    def new_id(self) -> int:
        if self._bound == spec.MAX_ID_BOUND:
            raise NotSupportedError(f"a module of {spec.MAX_ID_BOUND} IDs or more is not supported in SPIR-V")
        self._bound += 1
        return self._bound - 1

    def name(self, target: int, name: str | None) -> None:
        if name and self.options.emit_symbol_name:
            self.names.add(Op.Name, target, *string(name + self.dialect.name_suffix))

    def name_member(self, target: int, index: int, name: str) -> None:
        if self.options.emit_symbol_name:
            self.names.add(Op.MemberName, target, index, *string(name + self.dialect.name_suffix))

    def decorate(self, target: int, decoration: Decoration, *operands: int) -> None:
        self.decorations.add(Op.Decorate, target, decoration, *operands)

    def decorate_member(self, target: int, index: int, decoration: Decoration, *operands: int) -> None:
        self.decorations.add(Op.MemberDecorate, target, index, decoration, *operands)

    def file(self, path: str) -> int:
        if path not in self._files:
            self._files[path] = self.new_id()
            self.strings.add(Op.String, self._files[path], *string(path))
        return self._files[path]

    def to_bytes(self) -> bytes:
        generator = schema = 0
        words = Section([spec.MAGIC, spec.VERSION, generator, self._bound, schema])
        for capability in sorted(self.capabilities):
            words.add(Op.Capability, capability)
        words.add(Op.ExtInstImport, self.extended_set, *string("GLSL.std.450"))
        words.add(Op.MemoryModel, spec.LOGICAL_ADDRESSING, spec.GLSL450_MEMORY_MODEL)
        words.extend(self.entry_points + self.execution_modes + self.strings + self.names + self.decorations)
        words.extend(self.declarations + self.functions)
        return struct.pack(f"<{len(words)}I", *words)
