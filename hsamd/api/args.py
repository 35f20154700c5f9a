"""`argument_layout`, `host_struct` and `Packer`: how to pass a kernel its arguments."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

from hsamd.analysis.names import demangle, name_filter, without_signature
from hsamd.api.entries import CodeObject
from hsamd.io.metadata_input import MetadataInput, read_input, without_text
from hsamd.io.scan import Scan, Sources, as_scan
from hsamd.launch.host_structs import LANGUAGES, Subject, write_structs
from hsamd.launch.layout import PADDING, Field, Layout, layout_of, require_fillable
from hsamd.launch.packer import Packer, Types
from hsamd.schemas.errors import Error, InputError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, as_v3, kernels_of, name_of

if TYPE_CHECKING:
    from hsamd.schemas.metadata.models import Metadata

__all__ = ["ArgumentSlot", "Packer", "argument_layout", "host_struct"]


class ArgumentSlot(NamedTuple):
    layout: int
    """Numbers the layouts from 0. A kernel has several if its targets differ in theirs."""
    kernel: str
    targets: str
    """The short IDs of the targets that have this layout, with spaces between."""
    position: int | None
    """The index in `.args`. None for padding."""
    offset: int
    size: int
    kind: str
    """The value kind, or `padding`."""
    name: str | None
    type: str | None


class _Described(NamedTuple):
    source: str
    target: str | None
    document: Document


def argument_layout(
    sources: "Sources | Metadata", *, kernel: str | None = None, target: str | None = None
) -> list[ArgumentSlot]:
    """The slots of each kernel's kernarg segment, by offset. A kernel without any has one of padding, of size 0."""
    return [
        ArgumentSlot(
            number, name, targets, field.position, field.offset, field.size, field.kind, field.name, field.type_name
        )
        for number, (name, targets, layout) in enumerate(_layouts(sources, kernel, target))
        for field in layout or [Field(None, 0, 0, PADDING)]
    ]


def host_struct(
    sources: "Sources | Metadata", language: str, *, kernel: str | None = None, target: str | None = None
) -> str:
    """Source text in `c`, `ctypes` or `rust`, with a struct for each layout of each kernel."""
    if language not in LANGUAGES:
        raise InputError(f"unknown language '{language}'; expected one of {', '.join(LANGUAGES)}")
    subjects = []
    for name, targets, layout in _layouts(sources, kernel, target):
        with located(f"kernel '{name}'"):
            require_fillable(layout)
        description = demangle(name) + (f" ({targets})" if targets else "")
        subjects.append(Subject(without_signature(demangle(name)), description, layout))
    return write_structs(subjects, language) if subjects else ""


def packer_for(code_object: CodeObject, kernel: str | None, types: Types | None) -> Packer:
    kernels, matches = code_object.metadata.kernels, name_filter(kernel)
    found = [one for one in kernels if one.name == kernel] or [one for one in kernels if matches(one.name)]
    with located(code_object.source):
        if len(found) != 1:
            which = "" if kernel is None else f" that match '{kernel}'"
            raise InputError(f"has {len(found)} kernels{which}; a packer is for one")
        return Packer(found[0], types)


def _layouts(sources: "Sources | Metadata", glob: str | None, target: str | None) -> list[tuple[str, str, Layout]]:
    """Each distinct pair of a kernel's name and layout, with the targets that have it."""
    if hasattr(sources, "to_document"):  # A model, told without importing Pydantic.
        scan = as_scan([], target)
        everything = _in_text(read_input(cast("Metadata", sources)), scan)
    else:
        scan = as_scan(sources, target)
        everything = _metadata_in(scan)
    matches = name_filter(glob)
    found: dict[tuple[str, Layout], dict[str | None, None]] = {}
    for source, built_for, document in everything:
        for kernel in kernels_of(document):
            if matches(name := name_of(kernel)):
                try:
                    found.setdefault((name, layout_of(kernel)), {})[built_for] = None
                except Error as error:
                    scan.report(error.within(f"{source}: kernel '{name}'"))
    scan.raise_unreported()
    if not found and not scan.errors:
        wanted = f" for {scan.target}" if scan.target else ""
        raise InputError(f"found no kernel{wanted}" if glob is None else f"no kernel{wanted} matches '{glob}'")
    return [(name, " ".join(filter(None, targets)), layout) for (name, layout), targets in found.items()]


def _metadata_in(scan: Scan) -> Iterator[_Described]:
    texts: list[_Described] = []
    code_objects = without_text(scan, lambda given: texts.extend(_in_text(given, scan))).with_metadata()
    yield from scan.each(lambda one: _Described(one.source, one.target, as_v3(one.read_document())), code_objects)
    yield from texts


def _in_text(given: MetadataInput, scan: Scan) -> Iterator[_Described]:
    """Metadata that states no target is taken to be for any."""
    with located(given.name):
        document = as_v3(given.document)
        stated = document.get("amdhsa.target")
        target = Target.parse(stated) if isinstance(stated, str) else None
    if not (target and scan.target) or scan.target.describes(target):
        yield _Described(given.name, str(target) if target else None, document)
