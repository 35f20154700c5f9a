"""An AMDGPU ELF file: its code object version, its target, its metadata notes and its kernel symbols."""

from contextlib import suppress

from hsamd.codeobj.elf import notes, records as r
from hsamd.codeobj.elf.flags import MACHINE_MASK, target_from_flags, target_from_isa_note
from hsamd.codeobj.elf.notes import Note, read_notes
from hsamd.codeobj.elf.reader import Elf
from hsamd.schemas.caching import cached_property
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.errors import Error, located
from hsamd.schemas.gpu.table import PROCESSORS_BY_MACHINE
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, kernels_of, merge

_MAX_COMMENT = 4096


class AmdgpuElf(Elf):
    @cached_property
    def notes(self) -> list[Note]:
        """Those of the sections, which `llvm-readelf` shows, or else those of the segments."""
        found = [note for section in self.sections if section.type == r.SHT_NOTE for note in self.notes_in(section)]
        for note in found:
            if note.is_metadata:
                return found
        segments = [segment for segment in self.segments if segment.type == r.PT_NOTE]
        return [note for segment in segments for note in self.notes_in(segment)] or found

    def notes_in(self, area: r.Section | r.Segment) -> list[Note]:
        size = area.size if isinstance(area, r.Section) else area.filesz
        return read_notes(self.data[area.offset : area.offset + size])

    @cached_property
    def metadata_notes(self) -> list[Note]:
        return [note for note in self.notes if note.is_metadata]

    def _v2_note(self, kind: tuple[bytes, int]) -> Note | None:
        if self.header.abi_version:
            return None
        return next((note for note in self.notes if note.kind == kind), None)

    @cached_property
    def version(self) -> int | None:
        """The code object version, or None for code that is not for HSA, such as a graphics driver's."""
        if stated := self._v2_note(notes.V2_VERSION):
            return int.from_bytes(stated.contents[:4], "little")
        return self.header.abi_version + 2 if self.header.osabi == r.OSABI_HSA else None

    @cached_property
    def target(self) -> Target:
        if isa := self._v2_note(notes.V2_ISA):
            return target_from_isa_note(isa.contents)
        unlisted_name = None
        if self.header.flags & MACHINE_MASK not in PROCESSORS_BY_MACHINE:
            with suppress(Error):
                unlisted_name = Target.parse(str((self.read_document() or {}).get("amdhsa.target"))).processor
        return target_from_flags(self.header.flags, self.version or 4, unlisted_name)

    @property
    def is_linked(self) -> bool:
        return self.header.type != r.ET_REL

    @property
    def compiler(self) -> str | None:
        """As `.comment` names it, without its address and revision. If it names only the linker, None."""
        for section in self.sections:
            is_text = section.type == r.SHT_PROGBITS and section.entsize == 1
            if is_text and self.section_names[section.name] == ".comment":
                names = bytes(self.contents(section)[:_MAX_COMMENT]).decode(errors="replace").split("\0")
                name = next((name for name in names if name and not name.startswith("Linker:")), "")
                return name.partition(" (")[0].replace(" version", "") or None
        return None

    def read_document(self) -> Document | None:
        """The merge of the metadata notes, or None if there is none."""
        documents = [decode_note(note) for note in self.metadata_notes]
        return merge(documents) if documents else None

    def count_kernels(self) -> int:
        return sum(
            msgpack_codec.count_kernels(note.contents)
            if note.kind == notes.METADATA
            else len(kernels_of(decode_note(note)))
            for note in self.metadata_notes
        )

    @property
    def symbol_table(self) -> r.Section | None:
        """`.symtab` or, if that was stripped, `.dynsym`."""
        return next(iter(self.sections_of_type(r.SHT_SYMTAB) or self.sections_of_type(r.SHT_DYNSYM)), None)

    def function_symbols(self) -> list[tuple[str, r.Symbol]]:
        table = self.symbol_table
        if table is None:
            return []
        names = self.strings(table.link)
        return [(names[symbol.name], symbol) for symbol in self.symbols(table) if symbol.info & 0xF == r.STT_FUNC]

    @cached_property
    def kernel_symbols(self) -> dict[str, r.Symbol]:
        """The symbols of kernel descriptors."""
        table = self.symbol_table
        if table is None:
            return {}
        names = self.strings(table.link)
        if self.header.abi_version == 0:
            return {names[s.name]: s for s in self.symbols(table) if s.type == r.STT_AMDGPU_HSA_KERNEL}
        # Checking the raw fields first skips most symbols without reading their names.
        return {
            name.decode(errors="surrogateescape"): tuple.__new__(r.Symbol, fields)
            for fields in r.SYMBOL.iter_unpack(self.table(table, r.SYMBOL))
            if fields[1] & 0xF != r.STT_FUNC
            and fields[3] != r.SHN_ABS
            and (name := names.raw(fields[0]))[-3:] == b".kd"
        }


def decode_note(note: Note) -> Document:
    with located("metadata note"):
        if note.kind == notes.METADATA:
            return msgpack_codec.decode(note.contents)
        from hsamd.schemas.encodings.text import MetadataText

        return MetadataText(bytes(note.contents).rstrip(b"\0").decode(errors="surrogateescape")).document
