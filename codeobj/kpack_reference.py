"""What a host binary keeps of its device code once that has been moved into kpack archives."""

from typing import NamedTuple

import msgpack

from hsamd.schemas.errors import InputError


class KpackReference(NamedTuple):
    kernel_name: str
    """The binary's name in the archives' tables of contents."""
    search_paths: list[str]
    """Relative to the binary. `@GFXARCH@` stands for a GPU's name."""

    @staticmethod
    def parse(section: memoryview) -> "KpackReference":
        unpacker = msgpack.Unpacker()
        try:
            unpacker.feed(section)
            fields = unpacker.unpack()
            return KpackReference(str(fields["kernel_name"]), [str(path) for path in fields["kpack_search_paths"]])
        except (msgpack.UnpackException, ValueError, LookupError, TypeError) as error:
            raise InputError(f"damaged: cannot read its kpack reference: {error!r}") from error

    def __str__(self) -> str:
        return (
            f"its GPU code was moved into a kpack archive: see '{self.kernel_name}' in {' or '.join(self.search_paths)}"
        )
