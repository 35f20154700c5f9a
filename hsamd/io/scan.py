"""One pass over some inputs: the GPU code that they hold, and the damage that is met on the way."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

from hsamd.codeobj.buffers import read_file
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.containers.walk import Item, Walker
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.io import inputs
from hsamd.io.entry import Entry, payload_of
from hsamd.schemas.errors import Error, InputError, and_more, located, remark
from hsamd.schemas.gpu.target import Target

Openable = inputs.Source | Entry
OPENABLE_TYPES = (Entry, *inputs.SOURCE_TYPES)
METADATA_FILES = (FileType.TEXT, FileType.MSGPACK)
_T = TypeVar("_T")


class ScanPass:
    """As a context, it raises at its end the damage that no `on_error` has heard of."""

    def __init__(
        self,
        sources: Iterable[Openable],
        target: Target | None = None,
        on_error: Callable[[Error], None] | None = None,
        on_progress: Callable[[Payload], None] | None = None,
        processes: int = 1,
    ) -> None:
        self.sources, self.target, self.processes = sources, target, processes
        self.errors: list[Error] = []
        self.reads_everything = False
        """Unpack entries that `target` rules out too, so that a compressed bundle is checked against its hash."""
        self._on_error, self._on_progress = on_error, on_progress
        self._ruled_out: list[Target] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Damage is the likely cause of a later complaint, such as that no kernel matches.
        if self.errors and not self._on_error and (error is None or isinstance(error, InputError)):
            first, others = self.errors[0], len(self.errors) - 1
            raise (InputError(f"{first}{and_more(others)}") if others else first) from None

    def report(self, error: Error) -> None:
        """Note damage that need not end the pass."""
        self.errors.append(error.detached())
        if self._on_error:
            self._on_error(error)

    def map(self, function: Callable[[Payload], _T], items: Iterable[Item]) -> Iterator[_T]:
        """`function` of each payload. Damage is reported in its turn, and the others still come out."""
        for item in items:
            if isinstance(item, Error):
                self.report(item)
                continue
            try:
                result = function(item)
            except Error as error:
                self.report(error.within(item.source))
            else:
                yield result

    def items(self, sources: Iterable[Openable] | None = None, *, also: Iterable[FileType] = ()) -> Iterator[Item]:
        """The GPU code for the target. `also` can ask for kpack references, and for named files of metadata."""
        also, moved, count = tuple(also), [], 0
        self._ruled_out.clear()
        for source in self.sources if sources is None else sources:
            for item in self._items_in(source, also):
                if isinstance(item, Error) or item.type in also:
                    yield item
                elif item.type is FileType.KPACK_REFERENCE:
                    moved.append(item)
                elif (is_kept := self._is_for_target(item)) is True:
                    count += 1
                    if self._on_progress:
                        self._on_progress(item)
                    yield item
                elif is_kept:
                    yield is_kept
        for message in self.map(_where_the_code_went, moved):
            if count:
                remark(message)
            else:
                yield InputError(message)
        if self._ruled_out and not count:
            held = ", ".join(sorted(set(map(str, self._ruled_out))))
            yield InputError(f"found no code for {self.target}; there is code for {held}")

    def with_metadata(self, *, also: Iterable[FileType] = ()) -> Iterator[Item]:
        return only(self.items(also=also), Payload.why_no_metadata)

    def _is_wanted(self, node: Node) -> bool:
        # Only the processor decides here: an ID may state fewer features than its code object's header.
        stated = None if self.reads_everything else node.member.target
        if stated and self.target and stated.processor != self.target.processor:
            self._ruled_out.append(stated)
            return False
        return True

    def _is_for_target(self, payload: Payload) -> bool | Error:
        try:
            if self.target is None or (payload.target and self.target.describes(payload.target)):
                return True
        except Error as error:
            return error.within(payload.source)
        self._ruled_out.append(payload.target or Target("an unstated GPU"))
        return False

    def _items_in(self, source: Openable, also: tuple[FileType, ...]) -> Iterator[Item]:
        """Finding nothing counts as damage."""
        given, ruled_out, is_empty = None, len(self._ruled_out), True
        try:
            if isinstance(source, Entry):
                yield payload_of(source)
                return
            given = inputs.read(source, may_map=True)
        except Error as error:  # Asking first whether it is a folder would add a twentieth for many small files.
            if not inputs.is_directory(source):
                yield error
                return
        if given and also and (file_type := identify(given.data)) in also:
            yield Payload.of_file(given.name, file_type, given.data)
            return
        for item in self._walk(*given, is_named=True) if given else self._walk_folder(name_of_source(source)):
            is_empty = False
            yield item
        if is_empty and ruled_out == len(self._ruled_out):
            yield InputError(
                f"{given.name}: holds no AMD GPU code: it is {describe(given.data)}"
                if given
                else f"{name_of_source(source)}: no file in this directory holds AMD GPU code"
            )

    def _walk(self, name: str, data: memoryview, *, is_named: bool) -> Iterator[Item]:
        return Walker(len(data), self._is_wanted).walk(name, data, search_unknown=is_named)

    def _walk_folder(self, folder: str) -> Iterator[Item]:
        for path in inputs.files_under(folder):
            try:
                yield from [path] if isinstance(path, Error) else self._walk(path, read_file(path), is_named=False)
            except Error as error:
                yield error.within(str(path))


def _where_the_code_went(reference: Payload) -> str:
    from hsamd.codeobj.containers.kpack import KpackReference

    return f"{reference.node.library.source}: {KpackReference.parse(reference.data)}"


def only(items: Iterable[Item], why_not: Callable[[Payload], str | None]) -> Iterator[Item]:
    """The payloads that `why_not` has nothing against. The others get a remark, or an error if they are all."""
    passed_over, count = [], 0
    for item in items:
        if isinstance(item, Payload):
            try:
                if cause := why_not(item):
                    passed_over.append(f"{item.source}: {cause}")
                    continue
                count += 1
            except Error as error:
                item = error.within(item.source)
        yield item
    if passed_over:
        message = passed_over[0] + and_more(len(passed_over) - 1)
        if count:
            remark(message)
        else:
            yield InputError(message)


def name_of_source(source: Openable) -> str:
    if isinstance(source, Entry | inputs.Input):
        return source.source if isinstance(source, Entry) else source.name
    return "<stdin>" if source == "-" else os.fspath(source) if isinstance(source, str | os.PathLike) else "<bytes>"


def one_code_object(source: Openable, target: Target | None = None) -> Payload:
    if not (isinstance(source, Entry) or inputs.is_directory(source)):
        source = inputs.read(source)
        if identify(source.data) is FileType.CODE_OBJECT and not target:
            with located(source.name):
                return Payload.of_file(source.name, FileType.CODE_OBJECT, source.data)
    with ScanPass([source], target) as scan:
        payloads = list(scan.map(lambda payload: payload, scan.items()))
    found = [payload for payload in payloads if payload.is_code_object]
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{payloads[0].source}: is {payloads[0].type.value}, not a code object")
    raise InputError(
        f"{found[0].node.library.source}: holds {len(found)} code objects where one is needed;"
        " take one out with 'hsamd extract', or go through them with hsamd.scan"
    )
