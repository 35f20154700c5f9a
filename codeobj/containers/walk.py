"""Finding every piece of GPU code in a file or directory, through containers nested in any way."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from hsamd.codeobj.buffers import Allowance, find_all, read_file, reason, skip_zeros
from hsamd.codeobj.containers import HEAD_SIZE, BadHeader, Container, Embeddable, Member, formats
from hsamd.codeobj.elf import records
from hsamd.codeobj.elf.amdgpu import is_amdgpu_elf
from hsamd.codeobj.elf.reader import Elf
from hsamd.codeobj.file_types import BITCODE_MAGICS, SPIRV_MAGIC, describe
from hsamd.schemas.errors import Error, InputError
from hsamd.schemas.gpu.target import Target

_C = TypeVar("_C", bound=Container)
MAX_DEPTH = 16
_STEP, _FALSE_START = 8 << 10, 4 << 20
"""What a look at one member or magic, and a header that leads nowhere, count for in a file's `Allowance`."""


class Place(NamedTuple):
    source: str
    """The path, then each container's member after a `!`."""
    library: str
    """The innermost file that stands on its own: what a program would load."""
    bundle: str | None = None
    """Shared by the entries among which the runtime picks one for the GPU at hand."""
    target: Target | None = None
    """What the container says that the entry was built for."""
    depth: int = 0


class Found(NamedTuple):
    place: Place
    kind: str
    """`elf`, `bitcode`, `spirv` or `kpack-reference`."""
    data: memoryview


class Walker:
    """Damage goes to `on_error` and ends only the member that it is in."""

    def __init__(self, wanted: Target | None, on_error: Callable[[Error], None]) -> None:
        self.wanted = wanted
        self.on_error = on_error
        self.ruled_out: set[Target] = set()
        self.ruled_out_count = 0
        self._start_file(0)

    def _start_file(self, size: int) -> None:
        self.reading, self.unpacking = Allowance(size), Allowance(size)

    def rule_out(self, target: Target) -> None:
        self.ruled_out.add(target)
        self.ruled_out_count += 1

    def given_file(self, place: Place, data: memoryview) -> Iterator[Found]:
        """A file that was asked for by name is also searched if its format is unknown, as a memory dump's is."""
        head = bytes(data[:HEAD_SIZE])
        self._start_file(len(data))
        try:
            yield from (self.file if _kind_of_code(head) or _container_for(head) else self.search)(place, data)
        except Error as error:
            self.on_error(error.within(place.source))

    def directory(self, root: str) -> Iterator[Found]:
        for path in self._files_under(root):
            try:
                data = read_file(path)
                self._start_file(len(data))
                yield from self.file(Place(path, path), data)
            except Error as error:
                self.on_error(error.within(path))

    def _files_under(self, root: str) -> Iterator[str]:
        """Each file once, although a library usually has several links to it."""
        inside, linked = os.path.join(os.path.realpath(root), ""), set()
        for folder, subfolders, names in os.walk(root, onerror=self._unreadable):
            subfolders.sort()
            for path in (os.path.join(folder, name) for name in sorted(names)):
                if os.path.islink(path):
                    real = os.path.realpath(path)
                    if real.startswith(inside) or real in linked:
                        continue
                    linked.add(real)
                if os.path.isfile(path):
                    yield path

    def _unreadable(self, error: OSError) -> None:
        self.on_error(InputError(f"{error.filename}: {reason(error)}"))

    def file(self, place: Place, data: memoryview, *, must_hold_code: bool = False) -> Iterator[Found]:
        """Raises `Error`, without the place, if the file itself is damaged."""
        head = bytes(data[:HEAD_SIZE])
        kind = _kind_of_code(head)
        if kind == "elf" and _is_followed_by_more(data):
            yield from self.search(place, data)
        elif kind:
            # Bitcode and SPIR-V may be for any machine.
            if kind == "elf" or must_hold_code or next(find_all(data, [b"amdgcn-amd", b"-amd-amdhsa"]), None):
                yield Found(place, kind, data)
        elif container := _container_for(head):
            if container in _embeddable():
                yield from self._sequence(place, data)
            else:
                yield from self._members(place, container, data)
        elif must_hold_code:
            raise InputError(f"damaged: expected GPU code, but it is {describe(data)}")

    def _members(self, parent: Place, container: Container, data: memoryview) -> Iterator[Found]:
        if parent.depth >= MAX_DEPTH:
            raise InputError(f"containers are nested more than {MAX_DEPTH} deep")
        seen: dict[str, int] = {}
        for member in container.members(data):
            self.reading.spend(_STEP)
            repeats = seen[member.name] = seen.get(member.name, 0) + 1
            source = f"{parent.source}!{member.name}".removesuffix("!") + (f" ({repeats})" if repeats > 1 else "")
            place = parent._replace(source=source, target=member.target or parent.target, depth=parent.depth + 1)
            if member.role == "file":
                place = place._replace(library=source)
            elif member.role == "code":
                place = place._replace(bundle=parent.bundle or f"{parent.source}!{member.bundle}".removesuffix("!"))
            try:
                yield from self._member(place, member)
            except Error as error:
                self.on_error(error.within(source))

    def _member(self, place: Place, member: Member) -> Iterator[Found]:
        # Only the processor decides here: an ID may state fewer features than its code object's header.
        if member.target and self.wanted and member.target.processor != self.wanted.processor:
            self.rule_out(member.target)
            return
        if member.peek and not (_kind_of_code(head := member.peek()) or _container_for(head)):
            return
        self.unpacking.spend(member.unpacked_size)
        data = member.read()
        self.reading.spend(len(data))
        if member.role == "kpack-reference":
            yield Found(place, member.role, data)
        elif member.role == "data":
            yield from self.search(place, data)
        elif (start := skip_zeros(data, 0) if member.role == "section" else 0) < len(data):
            yield from self.file(place, data[start:], must_hold_code=member.role != "file")

    def _sequence(self, place: Place, data: memoryview) -> Iterator[Found]:
        """Containers back to back, with zeros between. Searching for the next one could hit a payload's bytes."""
        offset = index = 0
        while offset < len(data):
            container = self._embeddable_at(data[offset:])
            try:
                if container is None:
                    raise InputError(f"damaged: expected a bundle, but it is {describe(data[offset:])}")
                end = offset + container.measure(data[offset:])
            except Error as error:
                self.on_error(error.within(f"{place.source}[{index}]" if offset else place.source))
                # The damage hides where this one ends, so the rest can only be searched for.
                yield from self.search(place, data, offset + 1, bundles_only=True)
                return
            following = skip_zeros(data, end)
            alone = not index and following == len(data)
            yield from self._nested(
                place if alone else _inside(place, f"[{index}]", container), container, data[offset:end]
            )
            offset, index = following, index + 1

    def search(self, place: Place, data: memoryview, start: int = 0, *, bundles_only: bool = False) -> Iterator[Found]:
        """Code anywhere in `data`. Magic that nothing sound follows is some program's string constant."""
        magics = [container.MAGIC for container in _embeddable()] + [records.MAGIC_64_LITTLE] * (not bundles_only)
        for offset in find_all(data, magics):
            if offset < start:
                continue
            rest = data[offset:]
            container = self._embeddable_at(rest)
            inner = _inside(place, f"+{offset:#x}", container)
            if container:
                try:
                    start = offset + container.measure(rest)
                except BadHeader:
                    continue
                except Error:
                    self.reading.spend(_FALSE_START + len(rest))
                    continue
                yield from self._nested(inner, container, data[offset:start])
            elif _has_sound_header(rest):
                try:
                    start = offset + Elf(rest).size
                except Error as error:
                    self.on_error(error.within(inner.source))
                    self.reading.spend(_FALSE_START + len(rest))
                else:
                    yield Found(inner, "elf", data[offset:start])

    def _embeddable_at(self, data: memoryview) -> Embeddable | None:
        """The container that `data` starts with, paid for before even measuring unpacks it."""
        self.reading.spend(_STEP)
        container = _first_to_recognise(bytes(data[:HEAD_SIZE]), _embeddable())
        if unpacked_size := getattr(container, "unpacked_size", None):
            self.unpacking.spend(unpacked_size(data))
        return container

    def _nested(self, place: Place, container: Container, data: memoryview) -> Iterator[Found]:
        try:
            yield from self._members(place, container, data)
        except Error as error:
            self.on_error(error.within(place.source))


def _inside(place: Place, suffix: str, container: Container | None) -> Place:
    # Some formats hold one target each, so that the alternatives are the neighbours.
    bundle = place.bundle or (place.source if getattr(container, "HOLDS_ONE_TARGET", False) else None)
    return place._replace(source=place.source + suffix, bundle=bundle)


def _has_sound_header(data: memoryview) -> bool:
    if not is_amdgpu_elf(data) or len(data) < records.HEADER.size:
        return False
    header = records.Header._make(records.HEADER.unpack_from(data))
    return header.ehsize == records.HEADER.size and bool(header.shoff or header.phoff)


def _is_followed_by_more(code_object: memoryview) -> bool:
    """Whether another code object starts after this one's section headers, as `cat` leaves them."""
    tail = code_object[int.from_bytes(code_object[40:48], "little") :]
    count = int.from_bytes(code_object[60:62], "little")
    if not count or len(tail) <= count * records.SECTION.size + records.HEADER.size:
        return False
    return is_amdgpu_elf(code_object[skip_zeros(code_object, Elf(code_object).size) :])


def _kind_of_code(head: bytes) -> str | None:
    if is_amdgpu_elf(head):
        return "elf"
    return "bitcode" if head.startswith(BITCODE_MAGICS) else "spirv" if head.startswith(SPIRV_MAGIC) else None


def _container_for(head: bytes) -> Container | None:
    return _first_to_recognise(head, formats())


def _first_to_recognise(head: bytes, containers: list[_C]) -> _C | None:
    """A file that ends within a magic counts, so that it is reported as cut. Two bytes could be anything."""
    may_be_cut = 2 < len(head) < HEAD_SIZE
    for container in containers:
        if container.recognises(head) or (may_be_cut and container.MAGIC.startswith(head)):
            return container
    return None


@cache
def _embeddable() -> list[Embeddable]:
    return [container for container in formats() if isinstance(container, Embeddable)]
