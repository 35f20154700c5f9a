"""Writing metadata into a code object, and refusing what needs other machine code."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS
from hsamd.codeobj.descriptor.settings import PREFIX
from hsamd.codeobj.elf import notes
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.elf.note_editing import replace_metadata_note
from hsamd.codeobj.kernel import Program
from hsamd.edit import completion, reliance
from hsamd.edit.arguments import filled_by_runtime, foreign_hidden_layout
from hsamd.edit.consequences import Consequences
from hsamd.edit.reliance import NEEDS_OTHER_CODE
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import InputError, MetadataError, TargetError
from hsamd.schemas.findings import Finding
from hsamd.schemas.gpu.table import GPUS
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata import hidden, v2
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, is_v2, kernels_of, maps_in, name_of, same
from hsamd.schemas.metadata.keys import required_keys
from hsamd.schemas.metadata.models import Kernel, Metadata

if TYPE_CHECKING:
    from hsamd.edit.counting import RegisterCounter

_KERNELS = "amdhsa.kernels"


def embed(elf: AmdgpuElf, document: Document, consequences: Consequences, *, check: bool, is_whole: bool) -> bytes:
    """The object's bytes with `document` as its metadata. Unless it `is_whole`, what it leaves out is kept.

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
    old, new = (as_v3(one, keep_v2_only=elf.version == 2) for one in (stored or {}, document))
    change = _Change(elf, old, new, consequences)
    if not is_whole:
        change.complete()
    change.keep_own_target()
    if same(old, change.new):
        return bytes(elf.data)
    note = _encode(change.new, elf.version)
    if check and (conflict := next(change.conflicts(), None)):
        raise reliance.refusal(conflict, change.new)
    image = bytearray(elf.data)
    change.update_descriptors(image)
    replace_metadata_note(elf, image, note)
    change.note_arguments()
    if not check:  # Otherwise `unlisted-descriptor` says it.
        change.note_dropped_kernels()
    return bytes(image)


def _encode(document: Document, version: int) -> notes.Note:
    if version > 2:
        return notes.Note(notes.METADATA, msgpack_codec.encode(document))
    downgraded = v2.downgrade_map(Metadata, document)
    if extensions := v2.extensions(Metadata, downgraded):
        raise MetadataError(f"a V2 code object cannot hold {', '.join(extensions)}")
    return notes.Note(notes.V2_METADATA, to_yaml(downgraded).encode())


class _Change:
    """A document with V3 keys, held against the machine code and against the note that it replaces."""

    def __init__(self, elf: AmdgpuElf, old: Document, new: Document, consequences: Consequences) -> None:
        self.elf, self.program = elf, Program(elf)
        self.version = elf.version or 0
        self.gpu = GPUS.get(elf.target.processor)
        self.old, self.new, self.consequences = old, dict(new), consequences
        self.old_by_name = {name_of(kernel): kernel for kernel in kernels_of(old)}
        self.old_by_symbol = {self._symbol(kernel): kernel for kernel in kernels_of(old)}

    def _symbol(self, kernel: Document) -> str:
        return str(kernel.get(self.program.symbol_key))

    def _previous(self, kernel: Document) -> Document:
        return self.old_by_symbol.get(self._symbol(kernel), {})

    def _allocated(self, kernel: Document) -> Document:
        stored = self.program.kernel(kernel).stored
        return stored.figures(self.gpu, self.version) if stored and self.gpu else {}

    @cached_property
    def _counter(self) -> "RegisterCounter":
        from hsamd.edit.counting import RegisterCounter

        return RegisterCounter(self.program)

    def _needed(self, kernel: Document) -> Document:
        """What is allocated, but with the code's own register counts where they are lower."""
        allocated = self._allocated(kernel)
        if not allocated or all(
            key in kernel for key in (".sgpr_count", ".vgpr_count", *{".agpr_count"} & allocated.keys())
        ):
            return allocated
        return allocated | self._counter.counts(self.program.kernel(kernel), allocated)

    def complete(self) -> None:
        own: Document = {"amdhsa.version": hidden.metadata_version(self.version)}
        if self.version >= 4 and self.gpu and not self.old:
            own["amdhsa.target"] = self.elf.target.full_name
        completion.note_kept_keys(self.new, self.old, None, self.consequences)
        self.new = own | self.old | self.new
        if isinstance(kernels := self.new.get(_KERNELS), list):
            self.new[_KERNELS] = [self._completed(k) if isinstance(k, dict) else k for k in kernels]

    def _completed(self, given: Document) -> Document:
        kernel, name = dict(given), name_of(given)
        own_suffix, other_suffix = ("@kd", ".kd") if self.version == 2 else (".kd", "@kd")
        if kernel.get(".symbol", name + other_suffix) == name + other_suffix and name:
            kernel[".symbol"] = self.old_by_name.get(name, {}).get(".symbol", name + own_suffix)
        previous = self._previous(kernel)
        if same(kernel, previous):
            return kernel
        # V2 leaves out figures that are zero, so its old note lacks none.
        lacks_none = previous and (self.version == 2 or required_keys(Kernel) <= previous.keys())
        allocated = {} if lacks_none else self._needed(kernel)
        return completion.completed_kernel(kernel, previous, allocated, self.consequences)

    def keep_own_target(self) -> None:
        """A target that only says less than the header is the same target."""
        try:
            stated = Target.parse(str(self.new.get("amdhsa.target")))
        except TargetError:
            return
        if stated != self.elf.target and stated.describes(self.elf.target):
            self.new["amdhsa.target"] = self.old.get("amdhsa.target", self.elf.target.full_name)

    def conflicts(self) -> Iterator[Finding]:
        kernels = self.new.get(_KERNELS)
        for index, kernel in enumerate(kernels if isinstance(kernels, list) else []):
            if isinstance(kernel, dict) and kernel != (previous := self._previous(kernel)):
                for conflict in self._kernel_conflicts(previous, kernel):
                    yield conflict.under(_KERNELS, index)
        yield from reliance.unsafe_in_root(self.old, self.new)

    def _kernel_conflicts(self, previous: Document, kernel: Document) -> Iterator[Finding]:
        key, arguments = ".workgroup_processor_mode", kernel.get(".args")
        if self.gpu and self.gpu.has_wgp_mode and kernel.get(key) != previous.get(key):
            descriptor = self.program.kernel(kernel).descriptor
            if descriptor and kernel.get(key, mode := descriptor.workgroup_processor_mode) != mode:
                yield NEEDS_OTHER_CODE.at((key,), f"is {kernel[key]}, but the machine code was built for {mode}")
        if arguments != previous.get(".args"):
            layout = foreign_hidden_layout(maps_in(arguments), self.version)
            if layout and not foreign_hidden_layout(maps_in(previous.get(".args")), self.version):
                message = f"has the hidden arguments of {layout}, but the machine code reads those of V{self.version}"
                yield NEEDS_OTHER_CODE.at(
                    (".args",), f"{message}; generate with --code-object-version {max(self.version, 3)}"
                )
        follows = any(kernel.get(key) != previous.get(key) for key in MIRRORED_KEYS)
        yield from reliance.unsafe_in_kernel(previous, kernel, self._allocated(kernel) if follows else {})

    def update_descriptors(self, image: bytearray) -> None:
        for kernel in kernels_of(self.new):
            previous = self._previous(kernel)
            for key, setting in MIRRORED_KEYS.items():
                value: Any = kernel.get(key)
                if (
                    value != previous.get(key)
                    and type(value) is (bool if key == ".uses_dynamic_stack" else int)
                    and 0 <= value < 1 << 32
                    and (stored := self.program.kernel(kernel).stored)
                    and value != (before := getattr(stored.descriptor, setting))
                ):
                    stored.store(image, key, value)
                    if before or setting != "kernarg_size":  # 0 only means that it was not stated.
                        self.consequences.add_change(name_of(kernel), PREFIX + setting, int(before), int(value))

    def note_arguments(self) -> None:
        for kernel in kernels_of(self.new):
            previous = self._previous(kernel)
            if not previous or kernel.get(".args") == previous.get(".args"):
                continue
            sizes = previous.get(".kernarg_segment_size"), kernel.get(".kernarg_segment_size")
            if sizes[0] != sizes[1] and None not in sizes:
                message = f"the kernarg segment goes from {sizes[0]} to {sizes[1]} bytes"
                self.consequences.add("kernarg segment", name_of(kernel), message)
            before, after = _hidden_kinds(previous), _hidden_kinds(kernel)
            if gained := [kind for kind in after if kind not in before]:
                message = f"now lists {', '.join(gained)}, which the runtime sets up for each launch"
                self.consequences.add("new arguments", name_of(kernel), message)
            if lost := [kind for kind in before if kind not in after]:
                message = f"no longer lists {', '.join(lost)}, which will stay unset"
                self.consequences.add("lost arguments", name_of(kernel), message)

    def note_dropped_kernels(self) -> None:
        listed = set(map(self._symbol, kernels_of(self.new)))
        for symbol, kernel in self.old_by_symbol.items():
            if symbol not in listed:
                self.consequences.add("lost kernels", name_of(kernel), "is no longer listed, so HIP cannot launch it")


def _hidden_kinds(kernel: Document) -> list[str]:
    return [argument[".value_kind"] for argument in filled_by_runtime(maps_in(kernel.get(".args")))]
