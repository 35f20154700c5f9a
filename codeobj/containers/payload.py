"""A leaf of the tree, with its bytes."""

from hsamd.codeobj.containers.tree import Node
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.file_types import FileType
from hsamd.schemas.errors import InputError, MetadataError
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import Document

KINDS = {FileType.CODE_OBJECT: "elf", FileType.BITCODE: "bitcode", FileType.SPIRV: "spirv"}
"""The types of GPU code, as `list` names them."""


class Payload:
    """GPU code or, for those who ask for them, a kpack reference or a file of metadata. Errors do not name `source`."""

    def __init__(self, node: Node, file_type: FileType, data: memoryview) -> None:
        self.node, self.type, self.data, self.source = node, file_type, data, node.source
        node.type = file_type
        self.is_code_object = file_type is FileType.CODE_OBJECT
        self._elf = AmdgpuElf(data) if self.is_code_object else None

    @staticmethod
    def of_file(name: str, file_type: FileType, data: memoryview) -> "Payload":
        return Payload(Node.of_file(name, data), file_type, data)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self.node, self.type, bytes(self.data))

    @property
    def elf(self) -> AmdgpuElf:
        if self._elf is None:
            raise InputError(f"is {self.type.value}, not a code object")
        return self._elf

    @property
    def target(self) -> Target | None:
        """None for bitcode or SPIR-V that no container labels."""
        return self._elf.target if self._elf else self.node.target

    @property
    def version(self) -> int | None:
        return self._elf.version if self._elf else None

    @property
    def kernel_count(self) -> int:
        return self._elf.count_kernels() if self._elf else 0

    def why_no_metadata(self) -> str | None:
        if self._elf is None:
            return f"is {self.type.value}, which gets its metadata only when compiled" if self.type in KINDS else None
        if self._elf.metadata_notes:
            return None
        return "has no metadata" + (": code object V1 predates it" if self.version == 1 else " note")

    def read_document(self) -> Document:
        """Equal argument lists are one shared, immutable value."""
        document = self.elf.read_document()
        if document is None:
            raise MetadataError(str(self.why_no_metadata()))
        return document


def _restore(node: Node, file_type: FileType, data: bytes) -> Payload:
    return Payload(node, file_type, memoryview(data))
