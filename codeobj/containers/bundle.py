"""Clang's offload bundle: a table, then one payload for each target (ClangOffloadBundler.rst)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from struct import Struct

from hsamd.codeobj.buffers import take
from hsamd.codeobj.containers.tree import BadHeader, Member, SizedContainer, Traits
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.file_types import MAGICS, FileType
from hsamd.schemas.errors import InputError, TargetError
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import round_up

(MAGIC,) = MAGICS[FileType.BUNDLE]
_HEADER = Struct("<24sQ")
_ENTRY = Struct("<QQQ")
"""Offset, size, and the length of the ID that follows."""
_MAX_ENTRIES, _MAX_ID_LENGTH = 4096, 1024
_HOST_ID = "host-x86_64-unknown-linux-gnu-"
PAGE = 4096
"""Payloads start on a page, and HIP looks for the table in the first."""


class Bundle(SizedContainer):
    def _table(self) -> tuple[list[Member], int]:
        position = 0

        def read(size: int) -> memoryview:
            nonlocal position
            position += size
            return take(self.data, position - size, size, "the bundle's table")

        return read_table(read), position

    def measure(self) -> int:
        entries, table_end = self._table()
        return max(table_end, *(entry.offset + entry.size for entry in entries))

    def members(self) -> Iterator[Member]:
        entries, table_size = self._table()
        self.traits = Traits(table_size=table_size)
        missing = [entry for entry in entries if entry.size and entry.offset + entry.size > len(self.data)]
        yield from (entry for entry in entries if not (missing and entry.offset + entry.size > len(self.data)))
        for entry in missing:  # This raises, so that the bundle is not taken for whole when nobody wants the entry.
            self.read(entry)


def read_table(read: Callable[[int], bytes | memoryview]) -> list[Member]:
    """A bundle's entries, in the order of their payloads. `read(n)` gives the bundle's next n bytes."""
    magic, count = _HEADER.unpack(read(_HEADER.size))
    if magic != MAGIC:
        raise InputError("damaged: it does not unpack to an offload bundle")
    if not 0 < count <= _MAX_ENTRIES:
        raise BadHeader(f"damaged: the bundle claims {count} entries; expected 1 to {_MAX_ENTRIES}")
    entries = []
    for position in range(count):
        offset, size, id_length = _ENTRY.unpack(read(_ENTRY.size))
        if not 0 < id_length <= _MAX_ID_LENGTH:
            raise InputError(f"damaged: a bundle entry claims an ID of {id_length} bytes")
        entry_id = bytes(read(id_length)).rstrip(b"\0").decode(errors="replace")
        entries.append(entry_member(offset, size, entry_id)._replace(position=position))
    return sorted(entries, key=lambda entry: (entry.offset, entry.size, entry.id))


def entry_member(offset: int, size: int, entry_id: str) -> Member:
    if entry_id.startswith("host-") or not any(word in entry_id for word in ("amdgcn", "amdgpu", "-amd-")):
        return Member(entry_id, "foreign", offset, size, size, None, entry_id)
    target = None
    with suppress(TargetError):
        target = Target.parse(entry_id)
    return Member(str(target or entry_id), "code", offset, size, size, None, entry_id, target)


def write_bundle(objects: Sequence[tuple[str, AmdgpuElf]]) -> bytes:
    """As the clang driver does for HIP. `objects` pairs each code object with the name that errors call it by."""
    _require_distinct_targets(objects)
    entries = [(_HOST_ID, memoryview(b""))]
    entries += [
        (f"{'hipv4' if (elf.version or 0) >= 4 else 'hip'}-{elf.target.full_name}", elf.data) for _, elf in objects
    ]
    table = _HEADER.pack(MAGIC, len(entries))
    payloads: list[bytes | memoryview] = []
    end = PAGE
    for entry_id, data in entries:
        offset = round_up(end, PAGE)
        table += _ENTRY.pack(offset, len(data), len(entry_id)) + entry_id.encode()
        payloads += bytes(offset - end), data
        end = offset + len(data)
    if len(table) > PAGE:
        raise InputError(f"{len(objects)} targets are too many: HIP reads only the first {PAGE} bytes of the table")
    return b"".join([table.ljust(PAGE, b"\0"), *payloads])


def _require_distinct_targets(objects: Sequence[tuple[str, AmdgpuElf]]) -> None:
    for index, (name, elf) in enumerate(objects):
        if elf.target.processor not in GPUS and not elf.target.processor.startswith("gfx"):
            raise InputError(f"{name}: its GPU, {elf.target}, has no name that a bundle could list")
        for other_name, other in objects[:index]:
            a, b = other.target, elf.target
            if a.processor == b.processor and (a == b or a.features.keys() != b.features.keys()):
                raise InputError(
                    f"{other_name} is for {a} and {name} for {b}, so the runtime could not choose between them;"
                    " a bundle holds one code object for each target"
                )
