"""`bundle`: code objects into an offload bundle."""

from collections.abc import Iterable

from hsamd.api.scan import start_pass
from hsamd.codeobj.containers.bundle import write_bundle
from hsamd.codeobj.containers.compressed_bundle import compress_bundle
from hsamd.io.scan import Openable
from hsamd.schemas.errors import InputError


def bundle(code_objects: Iterable[Openable], *, compress: bool = False) -> bytes:
    """An offload bundle with one code object for each target. The IDs come from the objects' headers."""
    with start_pass(code_objects) as scan:
        objects = list(scan.map(lambda payload: (payload.source, payload.elf), scan.items()))
    if not objects:
        raise InputError("a bundle needs at least one code object")
    return compress_bundle(write_bundle(objects)) if compress else write_bundle(objects)
