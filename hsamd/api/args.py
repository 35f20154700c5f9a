"""`args`: how to pass a kernel its arguments."""

from typing import TYPE_CHECKING, NamedTuple, cast

from hsamd.analysis.names import demangle, without_signature
from hsamd.api.scan import Sources, start_pass
from hsamd.io.filters import Globs, Targets
from hsamd.io.metadata_input import MetadataInput, read_input, read_payload
from hsamd.io.scan import METADATA_FILES
from hsamd.launch.host_structs import LANGUAGES, NamedLayout, write_structs
from hsamd.launch.layout import PADDING, Field, Layout, layout_of, require_fillable
from hsamd.schemas.errors import Error, InputError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import kernels_of, name_of

if TYPE_CHECKING:
    from hsamd.schemas.metadata.models import Metadata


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


def argument_layout(
    sources: "Sources | Metadata", *, kernel: Globs = None, target: Targets = None
) -> list[ArgumentSlot]:
    """The slots of each kernel's kernarg segment, by offset. A kernel without any has one of padding, of size 0."""
    return [
        ArgumentSlot(
            number, name, targets, field.position, field.offset, field.size, field.kind, field.name, field.type_name
        )
        for number, (name, targets, layout) in enumerate(_layouts(sources, kernel, target))
        for field in layout or [Field(None, 0, 0, PADDING)]
    ]


def host_struct(sources: "Sources | Metadata", language: str, *, kernel: Globs = None, target: Targets = None) -> str:
    """Source text in `c`, `ctypes` or `rust`, with a struct for each layout of each kernel."""
    if language not in LANGUAGES:
        raise InputError(f"unknown language '{language}'; expected one of {', '.join(LANGUAGES)}")
    layouts = []
    for name, targets, layout in _layouts(sources, kernel, target):
        with located(f"kernel '{name}'"):
            require_fillable(layout)
        description = demangle(name) + (f" ({targets})" if targets else "")
        layouts.append(NamedLayout(without_signature(demangle(name)), description, layout))
    return write_structs(layouts, language) if layouts else ""


def _layouts(sources: "Sources | Metadata", glob: Globs, target: Targets) -> list[tuple[str, str, Layout]]:
    """Each distinct pair of a kernel's name and layout, with the targets that have it."""
    is_model = hasattr(sources, "to_document")  # Told without importing Pydantic.
    scan = start_pass([] if is_model else cast(Sources, sources), target, glob)
    scan.assembles = True
    found: dict[tuple[str, Layout], dict[str, None]] = {}

    def add(given: MetadataInput, built_for: Target | None) -> None:
        document = as_v3(given.document)
        if built_for is None and isinstance(stated := document.get("amdhsa.target"), str):
            built_for = Target.parse(stated)
        if not scan.targets.keeps_metadata_for(built_for):
            return
        for kernel in kernels_of(document):
            if scan.kernels.keeps(name := name_of(kernel)):
                try:
                    found.setdefault((name, layout_of(kernel)), {})[str(built_for or "")] = None
                except Error as error:
                    scan.report(error.within(f"{given.name}: kernel '{name}'"))

    with scan:
        if is_model:
            add(read_input(cast("Metadata", sources)), None)
        list(
            scan.map(
                lambda payload: add(read_payload(payload), payload.target), scan.with_metadata(also=METADATA_FILES)
            )
        )
    if not found and not scan.errors:
        raise InputError(f"found no kernel for {scan.targets}" if scan.targets else "found no kernel")
    return [(name, " ".join(filter(None, targets)), layout) for (name, layout), targets in found.items()]
