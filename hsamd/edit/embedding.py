"""Writing metadata into a code object: completing it from the object, and refusing what needs other machine code."""

from collections.abc import Iterator
from typing import Any

from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS, StoredDescriptor
from hsamd.codeobj.elf import notes
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.note_editing import replace_metadata_note
from hsamd.codeobj.kernel import Program
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import InputError, MetadataError, TargetError, remark
from hsamd.schemas.findings import Finding, Rule
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata import hidden, v2
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, is_v2, kernels_of, maps_in, name_of, round_up, same
from hsamd.schemas.metadata.keys import keys_of, required_keys
from hsamd.schemas.metadata.models import Kernel, Metadata

_NEEDS_OTHER_CODE = Rule("needs-other-code", "error")
_KEPT_WHEN_LEFT_OUT = (
    *required_keys(Kernel),
    *(".args", ".agpr_count", ".sgpr_spill_count", ".vgpr_spill_count"),
    *(".uses_dynamic_stack", ".workgroup_processor_mode", ".gfx1250_revision"),
    *(key.alias for key in keys_of(Kernel) if key.is_v2_only),
)


def embed(elf: AmdgpuElf, document: Document, *, check: bool = True) -> bytes:
    """The object's bytes with `document` as its metadata.

    `check` refuses the changes that only a comparison with the old note reveals. Judging the result is for the caller.
    """
    if elf.version is None or elf.version < 2:
        kind = "not an HSA code object" if elf.version is None else "a V1 code object"
        raise InputError(f"is {kind}, which has no place for metadata")
    try:
        stored = elf.read_document()
    except MetadataError:  # An unreadable note is one more reason to write a new one.
        stored = None
    if stored is not None and same(as_v3(stored) if not is_v2(document) else stored, document):
        return bytes(elf.data)
    old = _Note(elf, as_v3(stored or {}, keep_v2_only=elf.version == 2), {})
    new = _Note(elf, as_v3(document, keep_v2_only=elf.version == 2), old.document)
    new.complete()
    if check:
        known = {conflict.describe(old.document) for conflict in old.conflicts()}
        for conflict in new.conflicts():
            if conflict.describe(new.document) not in known:
                raise conflict.as_error(new.document)
    if same(old.document, new.document):
        return bytes(elf.data)
    image = bytearray(elf.data)
    new.update_descriptors(image)
    replace_metadata_note(elf, image, _encode(new.document, elf.version))
    new.remark_on_losses()
    return bytes(image)


def _encode(document: Document, version: int) -> notes.Note:
    if version > 2:
        return notes.Note(notes.METADATA, msgpack_codec.encode(document))
    downgraded = v2.downgrade_map(Metadata, document)
    if extensions := v2.extensions(Metadata, downgraded):
        raise MetadataError(f"a V2 code object cannot hold {', '.join(extensions)}")
    return notes.Note(notes.V2_METADATA, to_yaml(downgraded).encode())


class _Note:
    """A document with V3 keys, held against the machine code and against the note that it replaces."""

    def __init__(self, elf: AmdgpuElf, document: Document, previous: Document) -> None:
        self.elf, self.program = elf, Program(elf)
        self.version = elf.version or 0
        self.gpu = GPUS.get(elf.target.processor)
        self.document = document
        self.previous = previous
        self.previous_by_name = {name_of(kernel): kernel for kernel in kernels_of(previous)}
        self.previous_by_symbol = {str(kernel.get(self.program.symbol_key)): kernel for kernel in kernels_of(previous)}

    def _descriptor(self, kernel: Document) -> StoredDescriptor | None:
        return self.program.kernel(kernel).stored

    def _previous(self, kernel: Document) -> Document:
        return self.previous_by_symbol.get(str(kernel.get(self.program.symbol_key)), {})

    def _figures(self, kernel: Document) -> Document:
        stored = self._descriptor(kernel)
        return stored.figures(self.gpu, self.version) if stored and self.gpu else {}

    def complete(self) -> None:
        own: Document = {"amdhsa.version": hidden.metadata_version(self.version)}
        if self.version >= 4 and self.gpu and not self.previous:
            own["amdhsa.target"] = self.elf.target.full_name
        own |= {key: value for key, value in self.previous.items() if str(key).startswith("amdhsa.")}
        document = self.document = own | self.document
        stated = self._stated_target()
        if stated and stated != self.elf.target and stated.describes(self.elf.target):
            document["amdhsa.target"] = own.get("amdhsa.target", self.elf.target.full_name)
        kernels = document.get("amdhsa.kernels")
        if isinstance(kernels, list):
            document["amdhsa.kernels"] = [self._completed(k) if isinstance(k, dict) else k for k in kernels]

    def _completed(self, given: Document) -> Document:
        kernel, name = dict(given), name_of(given)
        own_suffix, other_suffix = ("@kd", ".kd") if self.version == 2 else (".kd", "@kd")
        if kernel.get(".symbol", name + other_suffix) == name + other_suffix and name:
            kernel[".symbol"] = self.previous_by_name.get(name, {}).get(".symbol", name + own_suffix)
        previous = self._previous(kernel)
        if same(kernel, previous):
            return kernel
        derived = _from_arguments(previous | kernel)
        figures = derived | self._figures(kernel)
        if previous:
            figures = {key: figures[key] for key in required_keys(Kernel) if key in figures and self.version > 2}
            figures |= {key: previous[key] for key in _KEPT_WHEN_LEFT_OUT if key in previous}
        size = figures.get(".kernarg_segment_size")
        if type(size) is int and not same(kernel.get(".args"), previous.get(".args")):
            figures[".kernarg_segment_size"] = max(size, derived[".kernarg_segment_size"])
        return figures | kernel

    def _stated_target(self) -> Target | None:
        try:
            return Target.parse(str(self.document.get("amdhsa.target")))
        except TargetError:
            return None

    def conflicts(self) -> Iterator[Finding]:
        kernels = self.document.get("amdhsa.kernels")
        for index, kernel in enumerate(kernels if isinstance(kernels, list) else []):
            if isinstance(kernel, dict):
                yield from (conflict.under("amdhsa.kernels", index) for conflict in self._kernel_conflicts(kernel))

    def _kernel_conflicts(self, kernel: Document) -> Iterator[Finding]:
        stored = self._descriptor(kernel)
        key = ".workgroup_processor_mode"
        if stored and self.gpu and self.gpu.has_wgp_mode:
            mode = stored.descriptor.workgroup_processor_mode
            if kernel.get(key, mode) != mode:
                yield _NEEDS_OTHER_CODE.at((key,), f"is {kernel[key]}, but the machine code was built for {mode}")
        if layout := _foreign_hidden_layout(maps_in(kernel.get(".args")), self.version):
            message = f"has the hidden arguments of {layout}, but the machine code reads those of V{self.version}"
            yield _NEEDS_OTHER_CODE.at(
                (".args",), f"{message}; generate with --code-object-version {max(self.version, 3)}"
            )

    def update_descriptors(self, image: bytearray) -> None:
        for kernel in kernels_of(self.document):
            stored, previous = self._descriptor(kernel), self._previous(kernel)
            for key in MIRRORED_KEYS:
                value: Any = kernel.get(key)
                if (
                    stored
                    and type(value) is (bool if key == ".uses_dynamic_stack" else int)
                    and value != previous.get(key)
                    and 0 <= value < 1 << 32
                ):
                    stored.store(image, key, value)

    def remark_on_losses(self) -> None:
        kept = {str(kernel.get(self.program.symbol_key)): kernel for kernel in kernels_of(self.document)}
        for symbol, previous in self.previous_by_symbol.items():
            if symbol in kept and (lost := sorted(_hidden_kinds(previous) - _hidden_kinds(kept[symbol]))):
                remark(f"kernel '{name_of(previous)}' no longer lists {', '.join(lost)}, which will stay unset")


def _hidden_kinds(kernel: Document) -> set[str]:
    kinds = (argument.get(".value_kind") for argument in maps_in(kernel.get(".args")))
    return {str(kind) for kind in kinds if hidden.is_hidden(kind)} - {"hidden_none"}


def _placed(arguments: list[Document]) -> list[Document]:
    return [a for a in arguments if type(a.get(".offset")) is int and type(a.get(".size")) is int]


def _from_arguments(kernel: Document) -> Document:
    """The required figures that follow from a kernel's other keys."""
    arguments = _placed(maps_in(kernel.get(".args")))
    figures: Document = {
        ".kernarg_segment_size": round_up(max((a[".offset"] + a[".size"] for a in arguments), default=0), 4),
        ".kernarg_segment_align": max([4, *(v2.natural_alignment(a[".offset"] | a[".size"]) for a in arguments)]),
    }
    required: Any = kernel.get(".reqd_workgroup_size")
    match required:
        case [int(x), int(y), int(z)] if x * y * z > 0:
            figures[".max_flat_workgroup_size"] = x * y * z
    return figures


def _foreign_hidden_layout(arguments: list[Document], version: int) -> str | None:
    """The versions whose hidden arguments these are, if that is not `version`."""
    offsets = {str(a.get(".value_kind")): a[".offset"] for a in _placed(arguments)}
    if version < 5:
        return "V5 and later" if hidden.V5_ONLY & offsets.keys() else None
    explicit = [a for a in _placed(arguments) if not hidden.is_hidden(a.get(".value_kind"))]
    start = hidden.block_start(max((a[".offset"] + a[".size"] for a in explicit), default=0))
    in_old_place = any(offsets.get(kind) == start + slot.offset for kind, slot in hidden.SLOTS_V4.items())
    return "V4 and earlier" if in_old_place and not hidden.V5_ONLY & offsets.keys() else None
