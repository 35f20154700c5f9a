"""`CodeObject`: an AMDGPU ELF file, as users hold it."""

from functools import cached_property
from typing import TYPE_CHECKING

from hsamd.codeobj.containers.payload import Payload
from hsamd.io.entry import Entry
from hsamd.schemas.errors import InputError, MetadataError, located
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, kernels_of, plain_copy, same

if TYPE_CHECKING:
    from hsamd.codeobj.kernel import CompiledKernel
    from hsamd.io.metadata_input import MetadataSource
    from hsamd.launch.packer import Packer, Types
    from hsamd.schemas.metadata.models import Metadata


class CodeObject(Entry):
    """An AMDGPU ELF file, linked or relocatable. Its bytes never change: `with_metadata` gives a new one."""

    @property
    def target_id(self) -> Target:
        with located(self.source):
            return self._payload.elf.target

    @property
    def has_metadata(self) -> bool:
        with located(self.source):
            return not self._payload.why_no_metadata()

    @cached_property
    def document(self) -> Document:
        """The metadata as stored, valid or not, its notes merged."""
        with gc_paused(), located(self.source):
            return plain_copy(self._payload.read_document())  # type: ignore[no-any-return]

    @cached_property
    def metadata(self) -> "Metadata":
        """The typed view of `document`. Raises `MetadataError` if there is none, or a value does not fit its key."""
        from hsamd.schemas.metadata.models import Metadata

        with gc_paused(), located(self.source):
            return Metadata.from_document(self._payload.read_document())

    @property
    def kernels(self) -> "list[CompiledKernel]":
        """Each kernel's metadata, descriptor and code. Without metadata, there is one for each descriptor."""
        from hsamd.codeobj.kernel import Program

        with located(self.source):
            program = Program(self._payload.elf)
            if self._payload.why_no_metadata():
                return program.kernels_by_symbol()
            return list(map(program.kernel, kernels_of(plain_copy(as_v3(self._payload.read_document())))))

    def with_metadata(self, metadata: "MetadataSource", *, check: bool = True) -> "CodeObject":
        """This code with other metadata: see `hsamd.embed`."""
        from hsamd.edit.code_objects import embed_metadata

        return CodeObject(embed_metadata(self._payload, metadata, check))

    def packer(self, kernel: str | None = None, *, types: "Types | None" = None) -> "Packer":
        """A `Packer` for the one kernel that a name or a glob picks, or for the only one."""
        from hsamd.io.filters import KernelFilter
        from hsamd.launch.packer import Packer

        kernels, matches = self.metadata.kernels, KernelFilter(kernel).keeps
        found = [one for one in kernels if one.name == kernel] or [one for one in kernels if matches(one.name)]
        with located(self.source):
            if len(found) != 1:
                which = "" if kernel is None else f" that match '{kernel}'"
                raise InputError(f"has {len(found)} kernels{which}; a packer is for one")
            return Packer(found[0], types)

    def _refuse_if_edited(self) -> None:
        views, stored = vars(self), CodeObject(self._payload)
        if ("document" in views and not same(self.document, stored.document)) or (
            "metadata" in views and not same(self.metadata.to_document(), stored.metadata.to_document())
        ):
            raise MetadataError(f"{self.source}: its metadata was changed; use what with_metadata() makes of that")


def entry_for(payload: Payload) -> Entry:
    return CodeObject(payload) if payload.is_code_object else Entry(payload)
