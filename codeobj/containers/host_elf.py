"""A host's ELF executable, library or object."""

from collections.abc import Iterator

from hsamd.codeobj.containers import Member
from hsamd.codeobj.containers._offload import HostSection, host_members
from hsamd.codeobj.elf import records as r
from hsamd.codeobj.elf.reader import Elf

MAGIC = r.MAGIC
_NEVER_CODE = (".debug", ".zdebug", ".eh_frame", ".gcc_except_table")


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def members(data: memoryview) -> Iterator[Member]:
    return host_members(data, _sections(data))


def _sections(data: memoryview) -> Iterator[HostSection]:
    # ROCm runs on little-endian ELF64 hosts. In any other file, as in one without sections, code is found by its magic.
    elf = Elf(data) if r.MAGIC_64_LITTLE.startswith(data[:6]) else None
    if elf is None or not elf.sections:
        yield HostSection("", data, is_data=True)
        return
    for section in elf.sections:
        name = elf.section_names[section.name]
        is_data = section.type == r.SHT_PROGBITS and not section.flags & r.SHF_EXECINSTR
        yield HostSection(name, elf.contents(section), is_data and not name.startswith(_NEVER_CODE))
