"""A host's ELF executable, library or object."""

from collections.abc import Iterator

from hsamd.codeobj import records as r
from hsamd.codeobj.containers import Member
from hsamd.codeobj.containers._offload import section_member
from hsamd.codeobj.elf import Elf


def recognises(head: bytes) -> bool:
    return head.startswith(r.MAGIC)


def members(data: memoryview) -> Iterator[Member]:
    # ROCm runs on little-endian ELF64 hosts. In any other file, as in one without sections, code is found by its magic.
    elf = Elf(data) if data[:6] == r.MAGIC_64_LITTLE else None
    if elf is None or not elf.sections:
        yield Member("", "data", lambda: data)
        return
    for section in elf.sections:
        name = elf.section_names[section.name]
        is_data = section.type == r.SHT_PROGBITS and not section.flags & r.SHF_EXECINSTR
        yield from section_member(name, elf.contents(section), is_data and not name.startswith(_NEVER_CODE))


_NEVER_CODE = (".debug", ".zdebug", ".eh_frame", ".gcc_except_table")
