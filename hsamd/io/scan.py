"""One pass over some inputs: the GPU code that they hold, and the damage that is met on the way."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

from hsamd.codeobj.buffers import input_watcher, read_file
from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.containers.walk import Item, Walker, holds_more_code
from hsamd.codeobj.file_types import FileType, describe, identify
from hsamd.codeobj.siblings import root_node
from hsamd.io import inputs
from hsamd.io.assembly_input import UnassembledFile, open_assembly
from hsamd.io.entry import Entry, payload_of
from hsamd.io.filters import KernelFilter, TargetFilter, Targets
from hsamd.schemas.display import counted
from hsamd.schemas.errors import Error, InputError, and_more, located, remark
from hsamd.schemas.gpu.target import Target

Openable = inputs.Source | Entry
OPENABLE_TYPES = (Entry, *inputs.SOURCE_TYPES)
METADATA_FILES = (FileType.TEXT, FileType.MSGPACK)
WhyNot = Callable[[Payload], str | None]
_T = TypeVar("_T")


class ScanPass:
    """As a context, it raises at its end the damage that no `on_error` has heard of, and filters that kept nothing."""

    def __init__(
        self,
        sources: Iterable[Openable],
        targets: Targets = None,
        on_error: Callable[[Error], None] | None = None,
        on_progress: Callable[[Payload], None] | None = None,
        processes: int = 1,
    ) -> None:
        self.sources, self.processes = sources, processes
        self.targets, self.kernels = TargetFilter(targets), KernelFilter()
        self.errors: list[Error] = []
        self.is_gate = False
        """All that was named must be looked at: each source, each target and each kernel. Else a remark will do."""
        self.may_match_nothing = False
        """The caller deals with filters that match nothing."""
        self.assembles = False
        """A named assembly file counts as the code object that it gives."""
        self._on_error, self._on_progress = on_error, on_progress
        self._ruled_out: list[Target] = []
        self._unsearched = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Damage is the likely cause of a later complaint, such as that no kernel matches.
        if self.errors and not self._on_error and (error is None or isinstance(error, InputError)):
            first, others = self.errors[0], len(self.errors) - 1
            raise (InputError(f"{first}{and_more(others)}") if others else first) from None
        if error is None and not self.errors and not self.may_match_nothing:
            for message in self.unmatched():
                if self.is_gate or (self.kernels and not self.kernels.matched):
                    raise InputError(message)
                remark(message)

    def unmatched(self) -> list[str]:
        return self.kernels.unmatched() + self.targets.unmatched()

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

    def items(
        self, sources: Iterable[Openable] | None = None, *, also: Iterable[FileType] = (), why_not: WhyNot | None = None
    ) -> Iterator[Item]:
        """The GPU code for the targets. `also` can ask for kpack references, empty bundles and named metadata files.

        What `why_not` has something against is passed over with a remark, or with an error if nothing else was found.
        """
        also, count = tuple(also), 0
        passed_over: list[str] = []
        references: list[Payload] = []
        packed_binaries = set()
        self._ruled_out.clear()
        for source in self.sources if sources is None else sources:
            count_before, passed_before = count, len(passed_over)
            for item in self._items_in(source, also):
                if isinstance(item, Payload) and item.type is FileType.KPACK_REFERENCE and item.type not in also:
                    references.append(item)
                    continue
                if isinstance(item, Payload):
                    try:
                        if item.type not in also and not self._is_for_targets(item):
                            continue
                        if why_not and (cause := why_not(item)):
                            passed_over.append(f"{item.source}: {cause}")
                            continue
                    except Error as error:
                        yield error.within(item.source)
                        continue
                    count += 1
                    packed_binaries.add(item.node.member.binary)
                    if self._on_progress and item.type in KINDS:
                        self._on_progress(item)
                yield item
            if self.is_gate and count == count_before and passed_over[passed_before:]:
                yield InputError(_first_of(passed_over[passed_before:]))
                del passed_over[passed_before:]
        for binary, message in self.map(_where_the_code_went, references):
            yield from _tell(message, is_error=not count or (self.is_gate and binary not in packed_binaries))
        if passed_over:
            yield from _tell(_first_of(passed_over), is_error=not count)
        if self._ruled_out and not self.targets.matched:
            held = ", ".join(sorted(set(map(str, self._ruled_out))))
            yield InputError(f"found no code for {self.targets}; there is code for {held}")

    def with_metadata(self, *, also: Iterable[FileType] = ()) -> Iterator[Item]:
        return self.items(also=also, why_not=Payload.why_no_metadata)

    def _is_wanted(self, node: Node) -> bool:
        # Only the processor decides here: an ID may state fewer features than its code object's header.
        stated = node.member.target
        if stated and self.targets and all(stated.processor != one.processor for one in self.targets.targets):
            self._ruled_out.append(stated)
            return False
        return True

    def _is_for_targets(self, payload: Payload) -> bool:
        if not self.targets or self.targets.keeps(payload.target):
            return True
        self._ruled_out.append(payload.target or Target("an unstated GPU"))
        return False

    def _items_in(self, source: Openable, also: tuple[FileType, ...]) -> Iterator[Item]:
        """Finding nothing counts as damage."""
        ruled_out, is_empty, last, self._unsearched = len(self._ruled_out), True, None, 0
        try:
            for part in [payload_of(source)] if isinstance(source, Entry) else inputs.parts_of(source, may_map=True):
                if isinstance(part, inputs.Input):
                    last = part
                for item in self._walk(part, also) if isinstance(part, inputs.Input) else [part]:
                    is_empty = False
                    yield item
        except Error as error:  # Asking first whether it is a folder would add a twentieth for many small files.
            for item in self._walk_folder(name_of_source(source), also) if inputs.is_directory(source) else [error]:
                is_empty = False
                yield item
        if not is_empty or ruled_out < len(self._ruled_out):
            return
        if self._unsearched:
            passed_over = f"{counted(self._unsearched, 'file')} of an unknown format"
            yield InputError(f"{name_of_source(source)}: found no AMD GPU code, but did not search {passed_over}")
        elif last and (not last.node or last.name == source):
            yield InputError(f"{last.name}: holds no AMD GPU code: it is {describe(last.data)}")
        else:
            yield InputError(f"{name_of_source(source)}: no file in this directory holds AMD GPU code")

    def _walk(self, given: inputs.Input, also: tuple[FileType, ...]) -> Iterator[Item]:
        if self.assembles and (file := open_assembly(given, self._only_target())):
            if isinstance(file, UnassembledFile) and file.type not in also:
                yield file.cause.within(given.name)
            else:
                yield file
            return
        node = given.node or root_node(given.name, given.data)
        if also and given.is_named and (file_type := identify(given.data)) in also:
            yield Payload(node, file_type, given.data)
            return
        walker = Walker(len(given.data), self._is_wanted)
        walker.finds_empty_bundles = FileType.EMPTY_BUNDLE in also
        yield from walker.walk(node, given.data, search_unknown=given.is_named)
        self._unsearched += walker.unsearched

    def _only_target(self) -> Target | None:
        return self.targets.targets[0] if len(self.targets.targets) == 1 else None

    def _walk_folder(self, folder: str, also: tuple[FileType, ...]) -> Iterator[Item]:
        for path in inputs.files_under(folder):
            if isinstance(path, Error):
                yield path
                continue
            try:
                given = inputs.Input(path, read_file(path, is_input=False), is_named=False)
            except Error as error:
                yield error.within(path)
                continue
            for index, item in enumerate(self._walk(given, also)):
                if not index:  # Other files of the folder, such as an earlier report, may be replaced.
                    input_watcher.get().protect(path)
                yield item


def _where_the_code_went(reference: Payload) -> tuple[str, str]:
    from hsamd.codeobj.containers.kpack import KpackReference

    parsed = KpackReference.parse(reference.data)
    return parsed.kernel_name, f"{reference.node.library.source}: {parsed}"


def _first_of(messages: list[str]) -> str:
    return messages[0] + and_more(len(messages) - 1)


def _tell(message: str, *, is_error: bool) -> Iterator[Error]:
    if is_error:
        yield InputError(message)
    else:
        remark(message)


def name_of_source(source: Openable) -> str:
    if isinstance(source, Entry | inputs.Input):
        return source.source if isinstance(source, Entry) else source.name
    return "<stdin>" if source == "-" else os.fspath(source) if isinstance(source, str | os.PathLike) else "<bytes>"


def one_code_object(source: Openable, target: Targets = None) -> Payload:
    if not (isinstance(source, Entry) or inputs.is_directory(source)):
        source = inputs.read(source)
        if identify(source.data) is FileType.CODE_OBJECT and not target:
            with located(source.name):
                if not holds_more_code(source.data):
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
        " name one as 'hsamd list' prints it, take it out with 'hsamd extract', or go through them with hsamd.scan"
    )
