"""A linked ELF file with other bundles, and the proof that all else in it is as it was."""

from collections.abc import Sequence
from itertools import pairwise

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.fatbin.elf_layout import Layout, Site, overlap
from hsamd.codeobj.fatbin.elf_pointers import RELATIVE, file_offset, pointers_into, tables_of_the_loader
from hsamd.codeobj.fatbin.image import Image, Moved, UnknownLayout, as_splices, require
from hsamd.codeobj.pieces import Piece, is_same, size_of, spliced

_MAX_ALIGNMENT = 1 << 30


class ElfImage(Image):
    name = ".hip_fatbin"

    def __init__(self, data: memoryview) -> None:
        self.data, self.elf = data, Elf(data)
        elf = self.elf
        if elf.header.type == r.ET_REL:
            raise UnknownLayout("it is an object that is not linked yet")
        if not (elf.header.shnum and elf.header.phnum < 0xFF00):
            raise UnknownLayout("it has more sections or segments than its header can count")
        if elf.header.machine not in RELATIVE:
            raise UnknownLayout("it is for neither x86-64 nor AArch64")
        if any(data[elf.size :]):
            raise UnknownLayout("other data follows the ELF file, and may depend on its place")
        _require_headers_to_agree(elf)
        indexes = [index for index, section in enumerate(elf.sections) if elf.section_names[section.name] == self.name]
        if len(indexes) != 1:
            raise UnknownLayout(f"it has {len(indexes)} sections {self.name}")
        (self.index,) = indexes
        self.header = header = elf.sections[self.index]
        self.section = elf.contents(header)
        around = [one for one in elf.segments if overlap(one.vaddr, one.memsz, header.addr, header.size)]
        if [one.type for one in around] != [r.PT_LOAD] or not (header.flags & r.SHF_ALLOC and self.section):
            raise UnknownLayout(f"its {self.name} is not one stretch of one segment")
        self.load = around[0]
        self.site = Site(elf, self.index, header, self.load, self._following())
        self.pointers = pointers_into(elf, self.index)
        self._values: dict[int, int] = {}
        self._moved: list[int] = []

    def rewrite(self, contents: Sequence[Piece], moves: dict[int, Moved]) -> list[Piece]:
        size = size_of(contents)
        for has_grown in (False, True):
            layout = Layout.plan(self.site, size, has_grown)
            if layout and (has_grown or layout.cut):
                break
            if size <= self.header.size:
                layout = Layout(self.site, size, [], has_grown=False, is_split=False)
                break
        if layout is None:
            raise UnknownLayout("its bundles would grow, and there is no room for another program header")
        self._moved = list(layout.offsets)
        self._values = self._repointed(layout.address, moves) | layout.addresses_of_tables()
        block = list(contents)
        for index, offset in layout.offsets.items():
            block += bytes(offset - size_of(block)), *self._patched(self.elf.sections[index])
        return spliced(self.data, layout.splices(block, self._values))

    def _patched(self, section: r.Section) -> list[Piece]:
        return self._expected(section.offset, len(self.elf.contents(section)))

    def _expected(self, offset: int, size: int) -> list[Piece]:
        """A stretch of the old file, with the new addresses."""
        return spliced(self.data[offset:][:size], as_splices(self._values, offset, size))

    def verify_host(self, new: Image) -> None:
        assert isinstance(new, ElfImage)
        require(new.elf.header[:7] == self.elf.header[:7], "its header")
        self._verify_sections(new.elf)
        self._verify_other_segments(new.elf)
        self._verify_memory(new.elf)

    def _verify_sections(self, new: Elf) -> None:
        require(len(new.sections) == len(self.elf.sections), "the count of its sections")
        for index, (was, now) in enumerate(zip(self.elf.sections, new.sections, strict=True)):
            what = f"section {self.elf.section_names[was.name]}"
            if index != self.index:
                same_place = index in self._moved or was.addr == now.addr
                require(same_place and was == now._replace(addr=was.addr, offset=was.offset), what)
                require(is_same(self._patched(was), new.contents(now)), what)
        before, after = ([index for _, index in tables_of_the_loader(elf)] for elf in (self.elf, new))
        require(before == after, "its dynamic section")

    def _verify_other_segments(self, new: Elf) -> None:
        others = ([one for one in elf.segments if one.type != r.PT_LOAD] for elf in (self.elf, new))
        for was, now in zip(*others, strict=True):
            if was in _of_sections(self.elf):
                is_kept = is_same(self._expected(was.offset, was.filesz), new.data[now.offset :][: now.filesz])
                require(is_kept, f"its segment of type {was.type:#x}")

    def _verify_memory(self, new: Elf) -> None:
        loads = [segment for segment in new.segments if segment.type == r.PT_LOAD]
        ends = {one.vaddr + one.memsz for one in loads}
        for load in (segment for segment in self.elf.segments if segment.type == r.PT_LOAD):
            for start, end in self._own_stretches(load, new):
                address, size = load.vaddr + start - load.offset, end - start
                holder = next((one for one in loads if 0 <= address - one.vaddr <= one.filesz - size), None)
                require(holder and holder.flags == load.flags, f"the memory at {address:#x} is not loaded as it was")
                loaded = new.data[file_offset(new, address, size) :][:size]
                require(is_same(self._expected(start, size), loaded), f"the memory at {address:#x}")
            require(load.memsz == load.filesz or load.vaddr + load.memsz in ends, "its zero-filled memory")

    def _own_stretches(self, load: r.Segment, new: Elf) -> list[tuple[int, int]]:
        """Of the old file: a segment but for the headers, and for the bundles with the padding after them."""
        header, sections = self.elf.header, self.elf.sections
        table_ends = [
            header.phoff + new.header.phnum * r.SEGMENT.size,
            *(sections[one].file_end for one in self._moved),
        ]
        gaps = [
            (0, r.HEADER.size),
            (header.phoff, max(table_ends)),
            (header.shoff, header.shoff + len(sections) * r.SECTION.size),
            (self.header.offset, self.load.offset + self.site.following - self.load.vaddr),
        ]
        stretches, start, end = [], load.offset, load.offset + load.filesz
        for gap_start, gap_end in sorted(gaps):
            stretches.append((start, min(gap_start, end)))
            start = max(start, gap_end)
        return [(first, last) for first, last in [*stretches, (start, end)] if first < last]

    def _following(self) -> int:
        load, header = self.load, self.header
        end, load_end = header.addr + header.size, load.vaddr + load.memsz
        starts = [one.addr for one in self.elf.sections if one.flags & r.SHF_ALLOC and end <= one.addr and one.size]
        after = min([*starts, load_end])
        is_padding = not any(self.data[header.file_end :][: min(after, load.vaddr + load.filesz) - end])
        return after if is_padding else end


def _of_sections(elf: Elf) -> list[r.Segment]:
    """Not the headers' segment, nor the stale ones that old versions of patchelf leave where the headers grow."""
    starts = {section.offset for section in elf.sections if section.size}
    return [one for one in elf.segments if one.type != r.PT_LOAD and one.filesz and one.offset in starts]


def _require_headers_to_agree(elf: Elf) -> None:
    """The loader goes by the segments, and hsamd by the sections too. It holds for what is read back as well."""
    header, loads = elf.header, [one for one in elf.segments if one.type == r.PT_LOAD]
    stored = [one for one in elf.sections if one.size and one.file_end]
    loaded = [(one.addr, one.size, one.offset) for one in stored if one.flags & r.SHF_ALLOC]
    loaded += [(one.vaddr, one.filesz, one.offset) for one in _of_sections(elf)]
    stretches = [(0, r.HEADER.size), (header.phoff, header.phnum * r.SEGMENT.size)]
    stretches += [(header.shoff, header.shnum * r.SECTION.size), *((one.offset, one.size) for one in stored)]
    if any(a.vaddr + a.memsz > b.vaddr for a, b in pairwise(loads)):
        raise UnknownLayout("its segments overlap or are out of order")
    for load in loads:
        is_aligned = load.align.bit_count() <= 1 and not (load.vaddr - load.offset) % (load.align or 1)
        if not is_aligned or load.filesz > min(load.memsz, len(elf.data) - load.offset) or load.memsz >> 47:
            raise UnknownLayout(f"its segment at {load.vaddr:#x} cannot be loaded")
    if any(file_offset(elf, address, size) != offset for address, size, offset in loaded):
        raise UnknownLayout("its sections are not where its segments load them")
    if any(start + size > following for (start, size), (following, _) in pairwise(sorted(stretches))):
        raise UnknownLayout("its sections or headers overlap")
    if any(one.addralign > _MAX_ALIGNMENT or one.addralign.bit_count() > 1 for one in stored):
        raise UnknownLayout("a section has an impossible alignment")
