"""A zip archive, such as a wheel."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from hsamd.codeobj.buffers import CHUNK, gather, reason, require_within_limit
from hsamd.codeobj.containers import HEAD_SIZE, Member
from hsamd.codeobj.containers._streams import ViewFile
from hsamd.schemas.errors import Error, InputError

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

MAGIC = b"PK\x03\x04"


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def members(data: memoryview) -> Iterator[Member]:
    from zipfile import ZipFile

    with _reporting("cut short or damaged: cannot read the zip archive's index"):
        archive = ZipFile(ViewFile(data))
    for info in archive.infolist():
        if info.file_size:
            read, peek = partial(_read, archive, info), partial(_peek, archive, info)
            yield Member(info.filename, "file", read, peek=peek, unpacked_size=info.file_size)


def _peek(archive: "ZipFile", info: "ZipInfo") -> bytes:
    if info.flag_bits & 1:
        raise InputError("is encrypted")
    with _reporting("cannot unzip it"), archive.open(info) as file:
        return file.read(HEAD_SIZE)


def _read(archive: "ZipFile", info: "ZipInfo") -> memoryview:
    require_within_limit(info.file_size, info.compress_size)
    with _reporting("cannot unzip it"), archive.open(info) as file:
        return gather(iter(partial(file.read, 8 * CHUNK), b""))


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # zipfile lets through whatever each of its four codecs raises.
        raise InputError(f"{failure}: {reason(error)}") from error
