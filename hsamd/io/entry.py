"""A piece of GPU code, as users hold it."""

from hsamd.codeobj.containers.payload import KINDS, Payload
from hsamd.io import files, inputs
from hsamd.schemas.errors import located
from hsamd.schemas.gpu.target import Target


class Entry:
    """One piece of GPU code."""

    def __init__(self, payload: Payload) -> None:
        self._payload = payload
        self.source = payload.source
        """Where it lies: the path, then the member of each container after a `!`."""
        self.kind = KINDS[payload.type]
        """`elf`, `bitcode` or `spirv`."""
        self.size = len(payload.data)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.source!r} {self.kind} {self.target}>"

    @property
    def target_id(self) -> Target | None:
        with located(self.source):
            return self._payload.target

    @property
    def target(self) -> str | None:
        """The short target ID, such as `gfx90a:xnack-`. None for bitcode or SPIR-V that no container labels."""
        return str(self.target_id) if self.target_id else None

    @property
    def version(self) -> int | None:
        """The code object version. None for what is not an HSA code object."""
        with located(self.source):
            return self._payload.version

    @property
    def kernel_count(self) -> int:
        """The number of kernels in the metadata; 0 without metadata."""
        with located(self.source):
            return self._payload.kernel_count

    def to_bytes(self) -> bytes:
        return bytes(payload_of(self).data)

    def save(self, path: inputs.Path) -> None:
        """Write it to a file, whole or not at all."""
        files.write(path, payload_of(self).data)

    def _refuse_if_edited(self) -> None:
        """Only a code object has anything to edit."""


def payload_of(entry: Entry) -> Payload:
    """Everything that uses an entry's bytes comes through here, since they would lack an edit."""
    entry._refuse_if_edited()
    return entry._payload
