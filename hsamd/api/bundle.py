"""`bundle`: code objects into an offload bundle."""

from collections.abc import Iterable
from functools import partial

from hsamd.api.scan import start_pass
from hsamd.checks.fit.code import fault_of
from hsamd.codeobj.containers.bundle import write_bundle
from hsamd.codeobj.containers.compressed_bundle import compress_bundle
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.io.scan import Openable
from hsamd.schemas.errors import CheckError, InputError


def bundle(code_objects: Iterable[Openable], *, compress: bool = False, check: bool = True) -> bytes:
    """An offload bundle with one code object for each target. The IDs come from the objects' headers.

    With `check`, one that the runtime could not load is refused.
    """
    with start_pass(code_objects) as scan:
        objects = list(scan.map(partial(_member, check), scan.items()))
    if not objects:
        raise InputError("a bundle needs at least one code object")
    return compress_bundle(write_bundle(objects)) if compress else write_bundle(objects)


def _member(check: bool, payload: Payload) -> tuple[str, AmdgpuElf]:
    elf = payload.elf
    if check and (fault := fault_of(payload)):
        raise CheckError(fault)
    return payload.source, elf
