"""The target of the linked code object."""

from collections.abc import Sequence

from hsamd.codeobj.elf.flags import FEATURE_MASKS
from hsamd.codeobj.linker.inputs import InputObject
from hsamd.schemas.errors import LinkError


def merge_flags(inputs: Sequence[InputObject]) -> int:
    """The `e_flags`, merged as lld does: from V4 on, "any" gives way to on or off."""
    first = inputs[0]
    flags = first.elf.header.flags
    for index, other in enumerate(inputs[1:], 1):
        if other.version != first.version:
            raise LinkError(f"{other.name}: is code object V{other.version}, but {first.name} is V{first.version}")
        merged = _merge(flags, other.elf.header.flags, first.version)
        if merged is None:
            rival = next(
                o for o in inputs[:index] if _merge(o.elf.header.flags, other.elf.header.flags, o.version) is None
            )
            if other.elf.target == rival.elf.target:  # Not all that a header states is part of the ID.
                raise LinkError(
                    f"{other.name}: has the header flags {other.elf.header.flags:#x}, but {rival.name} has "
                    f"{rival.elf.header.flags:#x}; build both with the same options"
                )
            raise LinkError(f"{other.name}: is for {other.elf.target}, but {rival.name} is for {rival.elf.target}")
        flags = merged
    return flags


def _merge(ours: int, theirs: int, version: int) -> int | None:
    for mask in FEATURE_MASKS if version >= 4 else ():
        either = mask & -mask
        if ours & mask == either and theirs & mask:
            ours = ours & ~mask | theirs & mask
        elif theirs & mask == either and ours & mask:
            theirs = theirs & ~mask | ours & mask
    return ours if ours == theirs else None
