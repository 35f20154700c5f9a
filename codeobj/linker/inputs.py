"""One relocatable object, as the linker holds it."""

from typing import NamedTuple

from hsamd.codeobj.containers.walk import holds_more_code
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.amdgpu import AmdgpuElf, decode_note
from hsamd.codeobj.elf.notes import METADATA
from hsamd.codeobj.elf.reader import Strings
from hsamd.codeobj.elf.writer import OutputSection, OutputSymbol
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.schemas.caching import cached_property
from hsamd.schemas.errors import InputError, LinkError
from hsamd.schemas.metadata.document import Document

ADDRESS_PREFIX = "hsamd.address"
"""With a section's name after it, an absolute symbol that asks for that section's address."""
RawSymbol = tuple[int, int, int, int, int, int]
"""The fields of a `records.Symbol`. LLVM writes ten symbols for each function, too many to wrap."""


class Placement(NamedTuple):
    """Where an input section went."""

    output: OutputSection
    start: int
    size: int


class InputObject:
    def __init__(self, name: str, data: memoryview) -> None:
        if identify(data) is not FileType.CODE_OBJECT:
            raise InputError(f"is {describe(data)}, not a relocatable AMDGPU object")
        self.name = name
        self.elf = elf = AmdgpuElf(data)
        if holds_more_code(data):
            raise InputError("holds several code objects; name each as 'hsamd list' prints it")
        if elf.is_linked:
            raise LinkError("is linked already; give the relocatable object that it was made from")
        self.version = elf.version or 0
        if not 3 <= self.version <= 6:
            found = f"code object V{self.version}" if self.version else "not for the HSA runtime"
            raise LinkError(f"is {found}; hsamd links V3 to V6")
        self.section_names = elf.section_names
        self.raw_symbols: list[RawSymbol] = []
        self.names = Strings(b"")
        self.first_global = 0
        self.long_indexes: memoryview | None = None
        """Section indexes that do not fit a symbol's 16 bits."""
        self.relocations: list[tuple[int, memoryview]] = []
        """The index of a section, and the records that patch it."""
        self.groups: list[r.Section] = []
        for section in elf.sections:
            kind = section.type
            if kind == r.SHT_RELA:
                self.relocations.append((section.info, elf.table(section, r.RELA)))
            elif kind == r.SHT_SYMTAB:
                self.raw_symbols = list(r.SYMBOL.iter_unpack(elf.table(section, r.SYMBOL)))
                self.names, self.first_global = elf.strings(section.link), section.info
            elif kind == r.SHT_GROUP:
                self.groups.append(section)
            elif kind == r.SHT_SYMTAB_SHNDX:
                self.long_indexes = elf.contents(section)
            elif kind == r.SHT_REL:
                raise LinkError(
                    f"{self.section_names[section.name]} has relocations without addends, which HSA code never has"
                )
        self.wanted_addresses = self._wanted_addresses(ADDRESS_PREFIX.encode())
        """By the name of the section."""
        self.placements: dict[int, Placement] = {}
        """By section index. A section that is left out has none."""
        self.symbols: dict[int, OutputSymbol] = {}
        """By symbol index. A global symbol leads to the definition that won."""

    def _wanted_addresses(self, prefix: bytes) -> dict[bytes, int]:
        if prefix not in self.names.data:
            return {}
        symbols = self.absolute_symbols().items()
        return {name.removeprefix(prefix): value for name, value in symbols if name.startswith(prefix)}

    def absolute_symbols(self) -> dict[bytes, int]:
        return {self.names.raw(name): value for name, _, _, shndx, value, _ in self.raw_symbols if shndx == r.SHN_ABS}

    @cached_property
    def documents(self) -> list[Document]:
        """One for each metadata note."""
        return [decode_note(note) for note in self.elf.notes if note.kind == METADATA]

    def raw_symbol(self, index: int) -> RawSymbol:
        if index >= len(self.raw_symbols):
            raise InputError(f"damaged: it refers to symbol {index}, but has {len(self.raw_symbols)}")
        return self.raw_symbols[index]

    def section_of(self, index: int) -> int:
        """The index of a symbol's section."""
        shndx = self.raw_symbols[index][3]
        if shndx == r.SHN_XINDEX and self.long_indexes:
            return int.from_bytes(self.long_indexes[4 * index : 4 * index + 4], "little")
        return shndx

    def symbol_name(self, index: int) -> str:
        """A section's symbol goes by the section's name."""
        name, info, *_ = self.raw_symbol(index)
        return self.section_name(self.section_of(index)) if info & 0xF == r.STT_SECTION else self.names[name]

    def section_name(self, index: int) -> str:
        return self.section_names[self.elf.section(index).name]
