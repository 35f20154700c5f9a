"""A linked ELF file with other bundles, and the proof that all else in it is as it was."""

from collections.abc import Sequence
from itertools import pairwise

from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.fatbin.elf_layout import Layout, Site, overlap
from hsamd.codeobj.fatbin.elf_pointers import RELATIVE, file_offset, pointers_into
from hsamd.codeobj.fatbin.image import Image, Moved, UnknownLayout, as_splices, require
from hsamd.codeobj.pieces import Piece, is_same, size_of, spliced


class ElfImage(Image):
    name = ".hip_fatbin"

    def __init__(self, data: memoryview) -> None:
        self.data, self.elf = data, Elf(data)
        elf = self.elf
        if elf.header.type == r.ET_REL:
            raise UnknownLayout("it is an object that is not linked yet")
        if elf.header.machine not in RELATIVE:
            raise UnknownLayout("it is for neither x86-64 nor AArch64")
        if any(data[elf.size :]):
            raise UnknownLayout("other data follows the ELF file, and may depend on its place")
        indexes = [index for index, section in enumerate(elf.sections) if elf.section_names[section.name] == self.name]
        self.index = indexes[0]
        self.header = header = elf.sections[self.index]
        self.section = elf.contents(header)
        around = [one for one in elf.segments if overlap(one.vaddr, one.memsz, header.addr, header.size)]
        is_loaded = file_offset(elf, header.addr, header.size) == header.offset
        if len(indexes) > 1 or len(around) > 1 or not is_loaded or len(self.section) != header.size:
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
        return spliced(self.elf.contents(section), as_splices(self._values, section.offset, section.size))

    def verify_host(self, new: Image) -> None:
        assert isinstance(new, ElfImage)
        old, elf = self.elf, new.elf
        loads = [segment for segment in elf.segments if segment.type == r.PT_LOAD]
        require(all(a.vaddr + a.memsz <= b.vaddr for a, b in pairwise(loads)), "the order of its segments")
        require(all((load.vaddr - load.offset) % (load.align or 1) == 0 for load in loads), "a segment's alignment")
        require(elf.header[:7] == old.header[:7] and len(elf.sections) == len(old.sections), "its header")
        for index, (was, now) in enumerate(zip(old.sections, elf.sections, strict=True)):
            what = f"section {old.section_names[was.name]}"
            if index != self.index:
                same_place = index in self._moved or was.addr == now.addr
                require(same_place and was == now._replace(addr=was.addr, offset=was.offset), what)
                require(is_same(self._patched(was), elf.contents(now)), what)
            if now.flags & r.SHF_ALLOC and now.size and now.file_end:
                require(file_offset(elf, now.addr, now.size) == now.offset, what)
        others = [[one for one in file.segments if one.type != r.PT_LOAD] for file in (old, elf)]
        for was, now in zip(*others, strict=True):
            if was.type != r.PT_PHDR and was.filesz and not overlap(was.offset, was.filesz, 0, r.HEADER.size):
                expected = spliced(
                    self.data[was.offset :][: was.filesz], as_splices(self._values, was.offset, was.filesz)
                )
                require(is_same(expected, elf.data[now.offset :][: now.filesz]), f"its segment of type {was.type:#x}")
        for load in (segment for segment in old.segments if segment.type == r.PT_LOAD):
            for start, end in self._own_stretches(load, elf):
                address = load.vaddr + start - load.offset
                holder = next((one for one in loads if 0 <= address - one.vaddr <= one.filesz - (end - start)), None)
                require(holder and holder.flags == load.flags, f"the memory at {address:#x} is not loaded as it was")
                loaded = elf.data[file_offset(elf, address, end - start) :][: end - start]
                expected = spliced(self.data[start:end], as_splices(self._values, start, end - start))
                require(is_same(expected, loaded), f"the memory at {address:#x}")
            ends = (one.vaddr + one.memsz for one in loads)
            require(load.memsz == load.filesz or load.vaddr + load.memsz in ends, "its zero-filled memory")

    def _own_stretches(self, load: r.Segment, new: Elf) -> list[tuple[int, int]]:
        """Of the old file: a segment but for the headers, and for the bundles with the padding after them."""
        table = self.elf.header.phoff
        gaps = [(0, r.HEADER.size), (table, table + new.header.phnum * r.SEGMENT.size)]
        gaps.append((self.header.offset, self.load.offset + self.site.following - self.load.vaddr))
        gaps += [(self.elf.sections[index].offset, self.elf.sections[index].file_end) for index in self._moved]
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
