"""Finding every piece of GPU code in a file, through containers nested in any way."""

from collections.abc import Callable, Iterator
from functools import cache

from hsamd.codeobj.buffers import Allowance, find_all, skip_zeros
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.containers.tree import UNKNOWN, Archive, BadHeader, Container, Member, Node, SizedContainer
from hsamd.codeobj.elf import records
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.file_types import MAGICS, FileType, describe, identify
from hsamd.schemas.errors import Error, InputError

MAX_DEPTH = 16
_STEP, _FALSE_START = 8 << 10, 4 << 20
"""What a look at one member or magic, and a header that leads nowhere, count for in a file's `Allowance`."""
_CODE_SUFFIXES = (".co", ".hsaco", ".hipfb", ".kpack")
CODE_OR_LIBRARY_SUFFIXES = (*_CODE_SUFFIXES, ".so", ".dll", ".pyd", ".a", ".o", ".whl")
_STAND_INS = {FileType.EMPTY: _CODE_SUFFIXES, FileType.LFS_POINTER: CODE_OR_LIBRARY_SUFFIXES}

Item = Payload | Error
"""Damage comes out in its turn among the payloads, and ends only the member that it is in."""


@cache
def formats() -> dict[FileType, type[Container]]:
    """A bare code object needs none of them."""
    from hsamd.codeobj.containers import (
        aotriton,
        bundle,
        coff,
        compressed_bundle,
        host_file,
        kpack,
        miopen,
        offload_binary,
        package,
        static_library,
        thin_archive,
        zip_archive,
    )

    return {
        **dict.fromkeys((FileType.COMPRESSED, FileType.CPIO, FileType.RPM_PACKAGE, FileType.TAR), package.Package),
        FileType.AOTRITON_ARCHIVE: aotriton.AotritonArchive,
        FileType.BUNDLE: bundle.Bundle,
        FileType.COFF: coff.Coff,
        FileType.COMPRESSED_BUNDLE: compressed_bundle.CompressedBundle,
        FileType.DEBIAN_PACKAGE: static_library.StaticLibrary,
        FileType.ELF: host_file.HostElf,
        FileType.KPACK: kpack.Kpack,
        FileType.OFFLOAD_BINARY: offload_binary.OffloadBinary,
        FileType.SQLITE: miopen.KernelDatabase,
        FileType.STATIC_LIBRARY: static_library.StaticLibrary,
        FileType.THIN_ARCHIVE: thin_archive.ThinArchive,
        FileType.ZIP: zip_archive.ZipArchive,
    }


def may_hold_code(file_type: FileType) -> bool:
    return file_type in KINDS or file_type in formats() or file_type is FileType.OTHER_ARCHIVE


class Walker:
    """For one file. A member is read only if `is_wanted` says so. One that it `stops_at` comes out whatever it is."""

    def __init__(
        self, size: int, is_wanted: Callable[[Node], bool], stops_at: Callable[[Node], bool] = lambda node: False
    ) -> None:
        self.is_wanted, self.stops_at = is_wanted, stops_at
        self.reading, self.unpacking = Allowance(size), Allowance(size)
        self.unsearched = 0
        """The files that were passed over, although their format is unknown."""
        self.finds_empty_bundles = False
        self._named: Node | None = None

    def walk(self, root: Node, data: memoryview, *, search_unknown: bool) -> Iterator[Item]:
        """With `search_unknown`, a file whose format is unknown, as a memory dump's is, is searched."""
        self._named = root if search_unknown else None
        is_known = root.member.role != "data" and (not search_unknown or may_hold_code(identify(data)))
        return _guarded(root, (self._file if is_known else self._search)(root, data, 0))

    def _file(self, node: Node, data: memoryview, depth: int, *, must_hold_code: bool = False) -> Iterator[Item]:
        file_type = identify(data)
        if file_type is FileType.CODE_OBJECT:
            if holds_more_code(data):
                yield from self._search(node, data, depth)
            else:
                yield Payload(node, file_type, data)
            return
        node.type = file_type
        _refuse_stand_in(node, file_type)
        if file_type in KINDS:
            # Bitcode and SPIR-V may be for any machine.
            if must_hold_code or next(find_all(data, [b"amdgcn-amd", b"-amd-amdhsa"]), None):
                yield Payload(node, file_type, data)
        elif container := formats().get(file_type):
            is_sized = issubclass(container, SizedContainer)
            yield from (self._sequence if is_sized else self._members)(node, data, depth)
        elif must_hold_code:
            raise InputError(f"damaged: expected GPU code, but it is {describe(data)}")
        elif file_type is FileType.OTHER_ARCHIVE:
            raise InputError(f"is {file_type.value}")
        else:
            self.unsearched += file_type is FileType.BINARY

    def _members(self, parent: Node, data: memoryview, depth: int) -> Iterator[Item]:
        if depth >= MAX_DEPTH:
            raise InputError(f"containers are nested more than {MAX_DEPTH} deep")
        parent.type = identify(data)
        kind = formats()[parent.type]
        container = kind(data, parent, self.unpacking) if issubclass(kind, Archive) else kind(data)
        for node in parent.adopt(container.members()):
            member, parent.traits = node.member, container.traits
            if not member.size or member.role == "foreign":
                if member.role == "file" and member.name.endswith(_CODE_SUFFIXES) and self.is_wanted(node):
                    yield _stand_in(FileType.EMPTY).within(node.source)
                continue
            self.reading.spend(_STEP)
            if self.is_wanted(node):
                yield from _guarded(node, self._member(node, container, depth + 1))
        self.unsearched += not container.is_understood
        is_bundle = parent.type in (FileType.BUNDLE, FileType.COMPRESSED_BUNDLE)
        if is_bundle and self.finds_empty_bundles and not any(child.member.size for child in parent.children):
            yield Payload(Node(Member.plain("", "code", 0, 0), parent), FileType.EMPTY_BUNDLE, data[:0])

    def _member(self, node: Node, container: Container, depth: int) -> Iterator[Item]:
        member = node.member
        is_last = self.stops_at(node)
        is_searched = member.role == "data"
        if member.role == "file" and not is_last and not may_hold_code(file_type := identify(container.peek(member))):
            _refuse_stand_in(node, file_type)
            # Naming a compressed file is naming what it unpacks to.
            is_searched = node.parent is self._named and member.size == UNKNOWN and bool(member.compression)
            if not is_searched:
                self.unsearched += file_type is FileType.BINARY
                return
        if member.compression and member.stored_size is not None:
            self.unpacking.spend(max(member.size, 0))
        data = container.read(member)
        if member.size == UNKNOWN:
            node.member = member._replace(size=len(data))
        if member.stored_size is None and not member.compression:  # It lies outside, as a thin archive's objects do.
            self.reading.extend(len(data))
            self.unpacking.extend(len(data))
        self.reading.spend(len(data))
        if is_last:
            yield Payload(node, FileType.BINARY, data)
        elif member.role == "kpack-reference":
            yield Payload(node, FileType.KPACK_REFERENCE, data)
        elif is_searched:
            yield from self._search(node, data, depth)
        elif (start := skip_zeros(data, 0) if member.role == "section" else 0) < len(data):
            inner = Node(Member.plain("", "embedded", start, len(data) - start), node) if start else node
            yield from self._file(inner, data[start:], depth, must_hold_code=member.role != "file")

    def _sequence(self, node: Node, data: memoryview, depth: int) -> Iterator[Item]:
        """Containers back to back, with zeros between. Searching for the next one could hit a payload's bytes."""
        offset = index = 0
        while offset < len(data):
            container = self._sized_at(data[offset:])
            try:
                if container is None:
                    raise InputError(f"damaged: expected a bundle, but it is {describe(data[offset:])}")
                end = offset + container.measure()
            except Error as error:
                yield error.within(f"{node.source}[{index}]" if offset else node.source).detached()
                # The damage hides where this one ends, so the rest can only be searched for.
                yield from self._search(node, data, depth, offset + 1, bundles_only=True)
                return
            following = skip_zeros(data, end)
            is_alone = not index and following == len(data)
            inner = node if is_alone else Node(Member.plain(f"[{index}]", "adjacent", offset, end - offset), node)
            yield from self._part(inner, self._members, data[offset:end], depth)
            offset, index = following, index + 1

    def _search(
        self, node: Node, data: memoryview, depth: int, start: int = 0, *, bundles_only: bool = False
    ) -> Iterator[Item]:
        """Code anywhere in `data`. Magic that nothing sound follows is some program's string constant."""
        for offset in find_all(data, _magics(bundles_only=bundles_only)):
            if offset < start:
                continue
            rest, label = data[offset:], f"+{offset:#x}"
            container = self._sized_at(rest)
            if not (container or _has_sound_header(rest)):
                continue
            try:
                start = offset + (container.measure() if container else Elf(rest).size)
            except BadHeader:
                continue
            except Error as error:
                if not container:
                    yield error.within(node.source + label).detached()
                self.reading.spend(_FALSE_START + len(rest))
                continue
            inner = Node(Member.plain(label, "embedded", offset, start - offset), node)
            yield from self._part(inner, self._members if container else self._file, data[offset:start], depth)

    def _part(
        self, node: Node, walk: Callable[[Node, memoryview, int], Iterator[Item]], data: memoryview, depth: int
    ) -> Iterator[Item]:
        if self.stops_at(node):
            yield Payload(node, FileType.BINARY, data)
        elif self.is_wanted(node):
            yield from _guarded(node, walk(node, data, depth))

    def _sized_at(self, data: memoryview) -> SizedContainer | None:
        """The container that `data` starts with, paid for before even measuring unpacks it."""
        self.reading.spend(_STEP)
        container = formats().get(identify(data), Container)(data)
        if not isinstance(container, SizedContainer):
            return None
        self.unpacking.spend(container.unpacked_size())
        return container


def _refuse_stand_in(node: Node, file_type: FileType) -> None:
    """What a failed build or a checkout without Git LFS leaves. Only its name tells that code is missing."""
    if file_type in _STAND_INS and node.member.name.endswith(_STAND_INS[file_type]):
        raise _stand_in(file_type)


def _stand_in(file_type: FileType) -> InputError:
    return InputError(f"is named like compiled code, but it is {file_type.value}")


def _guarded(node: Node, items: Iterator[Item]) -> Iterator[Item]:
    try:
        yield from items
    except Error as error:
        yield error.within(node.source).detached()


def _has_sound_header(data: memoryview) -> bool:
    if identify(data) is not FileType.CODE_OBJECT or len(data) < records.HEADER.size:
        return False
    header = records.Header._make(records.HEADER.unpack_from(data))
    return header.ehsize == records.HEADER.size and bool(header.shoff or header.phoff)


def holds_more_code(code_object: memoryview) -> bool:
    """Whether more follows a code object's section headers, as `cat` leaves it."""
    tail = code_object[int.from_bytes(code_object[40:48], "little") :]
    count = int.from_bytes(code_object[60:62], "little")
    if not count or len(tail) <= count * records.SECTION.size + records.HEADER.size:
        return False
    return next(find_all(code_object[Elf(code_object).size :], _magics()), None) is not None


def _magics(*, bundles_only: bool = False) -> list[bytes]:
    """Of what can be found amid other data."""
    sized = [MAGICS[file_type][0] for file_type, kind in formats().items() if issubclass(kind, SizedContainer)]
    return sized if bundles_only else [*sized, records.MAGIC_64_LITTLE]
