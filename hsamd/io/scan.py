"""Opening anything that holds GPU code: `scan` and `load`."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeGuard, TypeVar

from hsamd.api.entries import CodeObject, Entry
from hsamd.codeobj.containers.walk import Found, Place, Walker
from hsamd.codeobj.elf.amdgpu import is_amdgpu_elf
from hsamd.codeobj.file_types import describe
from hsamd.io import inputs
from hsamd.schemas.errors import Error, InputError, and_more, located, remark
from hsamd.schemas.gpu.target import Target

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Entry)
Openable = inputs.Source | Entry


class Scan(Iterator[CodeObject]):
    """A lazy pass over some inputs. Iterating gives the code objects; `entries()` gives bitcode and SPIR-V too."""

    def __init__(
        self,
        sources: Iterable[Openable],
        target: str | Target | None = None,
        on_error: Callable[[Error], None] | None = None,
        on_progress: Callable[[Entry], None] | None = None,
        processes: int = 1,
    ) -> None:
        self.sources = sources
        self.target = Target.parse(target) if target else None
        self.on_error = on_error
        self.on_progress = on_progress
        self.processes = processes
        self.reads_everything = False
        """Unpack entries that `target` rules out too, so that a compressed bundle is checked against its hash."""
        self.errors: list[Error] = []
        self.on_reference: Callable[[Found], None] | None = None
        """Told of each binary whose code was moved into a kpack archive, in place of a message."""
        self.held: list[Any] | None = None
        """While this is set, damage is put here by whoever reads ahead, to be reported in its turn."""
        self._signs_of_code = 0
        self._code_objects: Iterator[CodeObject] | None = None

    def __next__(self) -> CodeObject:
        if self._code_objects is None:
            self._code_objects = (entry for entry in self.entries() if isinstance(entry, CodeObject))
        return next(self._code_objects)

    def report(self, error: Error) -> None:
        """Note damage that need not end the pass."""
        error.__traceback__ = error.__cause__ = error.__context__ = None  # Their frames would keep each entry's bytes.
        self._signs_of_code += 1
        if self.held is not None:
            return self.held.append(error)
        self.errors.append(error)
        if self.on_error:
            self.on_error(error)

    def entries(self) -> Iterator[Entry]:
        walker = Walker(None if self.reads_everything else self.target, self.report)
        moved: list[str] = []
        count = 0
        for source in self.sources:
            for entry in self._entries_of(source, walker, moved):
                count += 1
                if self.on_progress:
                    self.on_progress(entry)
                yield entry
        for message in moved:
            if count:
                remark(message)
            else:
                self.report(InputError(message))
        if walker.ruled_out and not count:
            held = ", ".join(sorted(map(str, walker.ruled_out)))
            self.report(InputError(f"found no code for {self.target}; there is code for {held}"))
        self.raise_unreported()

    def raise_unreported(self) -> None:
        if self.errors and not self.on_error:
            first, others = self.errors[0], len(self.errors) - 1
            raise InputError(f"{first}{and_more(others)}") if others else first

    def _entries_of(self, source: Openable, walker: Walker, moved: list[str]) -> Iterator[Entry]:
        """Adds to `moved` where the code of split binaries went."""
        signs_of_code = self._signs_of_code + walker.ruled_out_count
        is_empty = True
        try:
            what, everything = _open(source, walker)
            for found in everything:
                is_empty = False
                try:
                    if found.kind == "kpack-reference":
                        from hsamd.codeobj.kpack_reference import KpackReference

                        self._signs_of_code += 1
                        if self.on_reference:
                            self.on_reference(found)
                        else:
                            moved.append(f"{found.place.library}: {KpackReference.parse(found.data)}")
                        continue
                    entry = CodeObject(found) if found.kind == "elf" else Entry(found)
                    built_for = self.target and (entry.elf.target if isinstance(entry, CodeObject) else entry.target_id)
                except Error as error:
                    self.report(error.within(found.place.source))
                    continue
                if self.target is None or (built_for and self.target.describes(built_for)):
                    yield entry
                else:
                    walker.rule_out(built_for or Target("an unstated GPU"))
            if is_empty and signs_of_code == self._signs_of_code + walker.ruled_out_count:
                self.report(InputError(what()))
        except Error as error:
            self.report(error)

    def each(self, function: Callable[[_E], _T], entries: Iterable[_E]) -> Iterator[_T]:
        """`function` of each entry. One that it fails on is reported, and the others still come out."""
        for entry in entries:
            try:
                result = function(entry)
            except Error as error:
                self.report(error)
            else:
                yield result

    def with_metadata(self) -> Iterator[CodeObject]:
        """The code objects that have metadata. The others get a remark, or an error if they are all there is."""
        passed_over: list[str] = []
        count = 0

        def sort(entry: Entry) -> CodeObject | None:
            if isinstance(entry, CodeObject) and entry.has_metadata:
                return entry
            kind = {"bitcode": "LLVM bitcode", "spirv": "SPIR-V"}.get(entry.kind)
            no_note = isinstance(entry, CodeObject) and entry.why_no_metadata()
            passed_over.append(no_note or f"{entry.source}: is {kind}, which gets its metadata only when compiled")
            return None

        for code_object in filter(None, self.each(sort, self.entries())):
            count += 1
            yield code_object
        if passed_over:
            message = passed_over[0] + (f" (and {len(passed_over) - 1} more without)" if passed_over[1:] else "")
            if not count:
                raise InputError(message)
            remark(message)


def is_directory(source: object) -> TypeGuard[inputs.Path]:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)


def name_of_source(source: Openable) -> str:
    if isinstance(source, Entry | inputs.Input):
        return source.source if isinstance(source, Entry) else source.name
    return "<stdin>" if source == "-" else os.fspath(source) if isinstance(source, str | os.PathLike) else "<bytes>"


def _open(source: Openable, walker: Walker) -> tuple[Callable[[], str], Iterator[Found]]:
    """What to say if the source holds nothing, and what it holds."""
    if isinstance(source, Entry):
        return str, iter([source._found])
    try:
        name, data = inputs.read(source, may_map=True)
    except InputError:  # Asking first would add a twentieth to the time for many small files.
        if not is_directory(source):
            raise
        folder = os.fspath(source)
        return lambda: f"{folder}: no file in this directory holds AMD GPU code", walker.directory(folder)
    return lambda: f"{name}: holds no AMD GPU code: it is {describe(data)}", walker.given_file(Place(name, name), data)


Sources = Openable | Iterable[Openable] | Scan
"""One input or several. Pass a `Scan` to choose a target, or to hear of damage and progress as they come."""


def scan(
    *sources: Openable | Iterable[Openable],
    target: str | Target | None = None,
    on_error: Callable[[Error], None] | None = None,
    on_progress: Callable[[Entry], None] | None = None,
    processes: int = 1,
) -> Scan:
    """The code objects in files, directories or bytes, lazily and from any container.

    `target` keeps those built for that processor and for the features that it states. Damage goes to `on_error`;
    without that, it is raised once everything sound has come out. Finding no GPU code at all counts as damage.
    On Linux, a function that is given the scan may fork up to `processes` children for a large input.
    """
    if not isinstance(processes, int) or processes < 1:
        raise InputError(f"processes must be 1 or more, not {processes!r}")
    return Scan([one for given in sources for one in inputs.listed(given)], target, on_error, on_progress, processes)


def as_scan(sources: Sources, target: str | Target | None = None) -> Scan:
    if not isinstance(sources, Scan):
        return Scan(inputs.listed(sources), target)
    if target:
        sources.target = Target.parse(target)
    return sources


def load(source: Openable, *, target: str | Target | None = None) -> CodeObject:
    """The one code object that a path or bytes hold. In a container, `target` can single it out."""
    if isinstance(source, CodeObject) and not target:
        return source
    if not (isinstance(source, Entry) or is_directory(source)):
        source = inputs.read(source)
        if is_amdgpu_elf(source.data) and not target:
            with located(source.name):
                return CodeObject(Found(Place(source.name, source.name), "elf", source.data))
    entries = list(Scan([source], target).entries())
    found = [entry for entry in entries if isinstance(entry, CodeObject)]
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{entries[0].source}: is {describe(entries[0]._found.data)}, not a code object")
    raise InputError(
        f"{found[0]._found.place.library}: holds {len(found)} code objects where one is needed;"
        " take one out with 'hsamd extract', or go through them with hsamd.scan"
    )
