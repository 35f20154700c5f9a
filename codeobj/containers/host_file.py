"""A host's executable, library or object: the sections that can hold device code, whatever the file's format."""

import re
from collections.abc import Iterator
from functools import cached_property
from struct import Struct

from hsamd.codeobj.containers import bundle
from hsamd.codeobj.containers.tree import Container, Member, Role, Traits
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.releases import BRING_THE_RUNTIME

_ENTRY_PREFIX = bundle.MAGIC.decode()
# A Windows image cuts section names to eight characters.
_ROLES: dict[str, Role] = {
    **dict.fromkeys((".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.of"), "section"),
    **dict.fromkeys((".rocm_kpack_ref", ".kpackrf"), "kpack-reference"),
    **dict.fromkeys((".nv_fatbin", ".nv_fatb", "__nv_relfatbin"), "foreign"),
}
_NEVER_CODE = (".debug", ".zdebug", ".eh_frame", ".gcc_except_table")
WRAPPER_SECTIONS = (".hipFatBinSegment", ".hipFatB")
WRAPPER = Struct("<4sIQQ")
"""What a constructor hands to HIP: magic, version, a bundle's address, and for kpack the unit's number."""
_KPACK_WRAPPER = re.compile(rb"HIPK\x01\0\0\0.{16}", re.DOTALL)
DYNAMIC = Struct("<qQ")
_DT_NEEDED = 1

HostSection = tuple[str, int, int, bool]
"""Name, offset, size, and whether it holds data."""


class HostFile(Container):
    def sections(self) -> Iterator[HostSection]:
        raise NotImplementedError

    def libraries(self) -> Iterator[str]:
        """Those that it is linked against."""
        raise NotImplementedError

    def members(self) -> Iterator[Member]:
        """A file that has lost some sections, as a broken download has, is searched."""
        try:
            sections = [section for section in self.sections() if section[2]]
        except InputError:
            yield Member.plain("", "data", 0, len(self.data))
            raise
        wrappers = (self.data[start:][:size] for name, start, size, _ in sections if name in WRAPPER_SECTIONS)
        units = {WRAPPER.unpack(wrapper)[3] for section in wrappers for wrapper in _KPACK_WRAPPER.findall(section)}
        needed = list(self.libraries())
        named = [name for name in needed if "amdhip64" in name.lower()]
        runtime = next(iter(named or [name for name in needed if name in BRING_THE_RUNTIME]), None)
        self.traits = Traits(runtime=runtime, units=tuple(sorted(units)))
        for name, offset, size, is_data in sections:
            if name.startswith(_ENTRY_PREFIX):  # -fgpu-rdc: one section for each entry, and no table
                yield bundle.entry_member(offset, size, name.removeprefix(_ENTRY_PREFIX))
            elif name in _ROLES or is_data:
                yield Member.plain(name, _ROLES.get(name, "data"), offset, size)


class HostElf(HostFile):
    @cached_property
    def elf(self) -> Elf | None:
        """ROCm runs on little-endian ELF64 hosts. Any other file, like one without sections, is searched."""
        return Elf(self.data) if r.MAGIC_64_LITTLE.startswith(self.data[:6]) else None

    def libraries(self) -> Iterator[str]:
        if elf := self.elf:
            for section in elf.sections_of_type(r.SHT_DYNAMIC)[:1]:
                entries, names = DYNAMIC.iter_unpack(elf.table(section, DYNAMIC)), elf.strings(section.link)
                yield from (names[value] for tag, value in entries if tag == _DT_NEEDED)

    def sections(self) -> Iterator[HostSection]:
        elf = self.elf
        if elf is None or not elf.sections:
            yield "", 0, len(self.data), True
            return
        for section in elf.sections:
            name = elf.section_names[section.name]
            is_data = section.type == r.SHT_PROGBITS and not section.flags & r.SHF_EXECINSTR
            yield name, section.offset, len(elf.contents(section)), is_data and not name.startswith(_NEVER_CODE)
