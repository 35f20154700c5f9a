"""A host's executable, library or object: the sections that can hold device code, whatever the file's format."""

from collections.abc import Iterator

from hsamd.codeobj.containers import bundle
from hsamd.codeobj.containers.tree import Container, Member, Role
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf
from hsamd.schemas.errors import InputError

_ENTRY_PREFIX = bundle.MAGIC.decode()
# A Windows image cuts section names to eight characters.
_ROLES: dict[str, Role] = {
    **dict.fromkeys((".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.of"), "section"),
    **dict.fromkeys((".rocm_kpack_ref", ".kpackrf"), "kpack-reference"),
    **dict.fromkeys((".nv_fatbin", ".nv_fatb", "__nv_relfatbin"), "foreign"),
}
_NEVER_CODE = (".debug", ".zdebug", ".eh_frame", ".gcc_except_table")

HostSection = tuple[str, int, int, bool]
"""Name, offset, size, and whether it holds data."""


class HostFile(Container):
    def sections(self) -> Iterator[HostSection]:
        raise NotImplementedError

    def members(self) -> Iterator[Member]:
        """A file that has lost some sections, as a broken download has, is searched."""
        try:
            sections = [section for section in self.sections() if section[2]]
        except InputError:
            yield Member.plain("", "data", 0, len(self.data))
            raise
        for name, offset, size, is_data in sections:
            if name.startswith(_ENTRY_PREFIX):  # -fgpu-rdc: one section for each entry, and no table
                yield bundle.entry_member(offset, size, name.removeprefix(_ENTRY_PREFIX))
            elif name in _ROLES or is_data:
                yield Member.plain(name, _ROLES.get(name, "data"), offset, size)


class HostElf(HostFile):
    def sections(self) -> Iterator[HostSection]:
        # ROCm runs on little-endian ELF64 hosts. In any other file, as in one without sections, code is searched for.
        elf = Elf(self.data) if r.MAGIC_64_LITTLE.startswith(self.data[:6]) else None
        if elf is None or not elf.sections:
            yield "", 0, len(self.data), True
            return
        for section in elf.sections:
            name = elf.section_names[section.name]
            is_data = section.type == r.SHT_PROGBITS and not section.flags & r.SHF_EXECINSTR
            yield name, section.offset, len(elf.contents(section)), is_data and not name.startswith(_NEVER_CODE)
