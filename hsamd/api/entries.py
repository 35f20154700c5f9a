"""The things that a scan finds: code objects, and other GPU code."""

from functools import cached_property
from typing import TYPE_CHECKING

from hsamd.codeobj.containers.walk import Found, Place
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.io import inputs
from hsamd.schemas import garbage_collection
from hsamd.schemas.errors import MetadataError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document, same

if TYPE_CHECKING:
    from hsamd.launch.packer import Packer, Types
    from hsamd.schemas.metadata.models import Metadata


class Entry:
    """One piece of GPU code."""

    def __init__(self, found: Found) -> None:
        self._found = found
        self.source = found.place.source
        """Where it lies: the path, then the member of each container after a `!`."""
        self.kind = found.kind
        """`elf`, `bitcode` or `spirv`."""
        self.size = len(found.data)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.source!r} {self.kind} {self.target}>"

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (type(self), self._found.place, self.kind, self.to_bytes())

    @property
    def target_id(self) -> Target | None:
        return self._found.place.target

    @property
    def target(self) -> str | None:
        """The short target ID, such as `gfx90a:xnack-`. None for bitcode or SPIR-V that no container labels."""
        return str(self.target_id) if self.target_id else None

    @property
    def version(self) -> int | None:
        """The code object version. None for what is not an HSA code object."""
        return None

    @property
    def kernel_count(self) -> int:
        """The number of kernels in the metadata; 0 without metadata."""
        return 0

    def to_bytes(self) -> bytes:
        return bytes(self._found.data)

    def save(self, path: inputs.Path) -> None:
        """Write it to a file, whole or not at all."""
        inputs.write(path, self._found.data)


class CodeObject(Entry):
    """An AMDGPU ELF file, linked or relocatable. It never changes: `with_metadata` gives a new one."""

    def __init__(self, found: Found) -> None:
        super().__init__(found)
        self.elf = AmdgpuElf(found.data)

    @property
    def target_id(self) -> Target:
        with located(self.source):
            return self.elf.target

    @property
    def version(self) -> int | None:
        with located(self.source):
            return self.elf.version

    @property
    def kernel_count(self) -> int:
        with located(self.source):
            return self.elf.count_kernels()

    @property
    def has_metadata(self) -> bool:
        with located(self.source):
            return bool(self.elf.metadata_notes)

    @cached_property
    def document(self) -> Document:
        """The metadata as stored, valid or not, its notes merged. Argument lists are shared, and so immutable."""
        return self.read_document()

    def read_document(self) -> Document:
        """`document` read anew, without any change that was made to it."""
        with located(self.source):
            document = self.elf.read_document()
        if document is None:
            raise MetadataError(self.why_no_metadata())
        return document

    def why_no_metadata(self) -> str:
        return f"{self.source}: has no metadata" + (": code object V1 predates it" if self.version == 1 else " note")

    @cached_property
    def metadata(self) -> "Metadata":
        """The typed view of `document`. Raises `MetadataError` if there is none, or a value does not fit its key."""
        from hsamd.schemas.metadata.models import Metadata

        with garbage_collection.paused():
            document = self.read_document()
            with located(self.source):
                metadata = Metadata.from_document(document)
            del document  # Or the collector would go through it as soon as it resumes.
        return metadata

    def save(self, path: inputs.Path) -> None:
        """Refuses if `metadata` or `document` was changed: the file would lack the change."""
        views = vars(self)
        if ("document" in views and not same(self.document, self.read_document())) or (
            "metadata" in views
            and not same(self.metadata.to_document(), CodeObject(self._found).metadata.to_document())
        ):
            raise MetadataError(f"{self.source}: its metadata was changed; save what with_metadata() makes of that")
        super().save(path)

    def with_metadata(self, metadata: "Metadata | Document", *, check: bool = True) -> "CodeObject":
        """This code with other metadata: see `hsamd.embed`."""
        from hsamd.api.embed import embed

        return embed(self, metadata, check=check)

    def packer(self, kernel: str | None = None, *, types: "Types | None" = None) -> "Packer":
        """A `Packer` for the one kernel that a name or a glob picks, or for the only one."""
        from hsamd.api.args import packer_for

        return packer_for(self, kernel, types)

    def _with_bytes(self, data: bytes) -> "CodeObject":
        return CodeObject(self._found._replace(data=memoryview(data)))


def _restore(entry_class: type[Entry], place: Place, kind: str, data: bytes) -> Entry:
    return entry_class(Found(place, kind, memoryview(data)))
