"""Rewriting a wheel or zip. What does not change is copied as it is stored."""

import csv
import io
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable
from enum import Enum
from functools import partial

from hsamd.codeobj.buffers import Allowance, gather
from hsamd.codeobj.containers.tree import Member, Node
from hsamd.codeobj.containers.walk import may_hold_code
from hsamd.codeobj.containers.zip_archive import Stored, ZipArchive, store
from hsamd.codeobj.fatbin.image import require
from hsamd.codeobj.file_types import identify
from hsamd.codeobj.pieces import chunks_of, digest_of, is_same
from hsamd.repacking.job import Job, Rewritten
from hsamd.schemas.errors import InputError, NotSupportedError, located

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")


class _Fate(Enum):
    LEFT_OUT = "left out"


LEFT_OUT = _Fate.LEFT_OUT
Outcome = Rewritten | _Fate | None
"""None for a file that stays as it is."""


def rewrite_zip(job: Job, node: Node, data: memoryview, rewrite: Callable[[Node, memoryview], Outcome]) -> Outcome:
    archive, unpacking = ZipArchive(data), Allowance(len(data))
    with located(node.source):
        children = list(node.adopt(archive.members()))
    written: dict[Member, Stored] = {}
    digests: dict[Member, bytes | None] = {}
    """Of the members that changed. One that is left out has none."""
    for child in children:
        member = child.member
        with located(child.source):
            written[member] = archive.stored(member)
            if not (member.size and job.reaches(child.source) and may_hold_code(identify(archive.peek(member)))):
                continue
            unpacking.spend(member.size)
            contents = archive.read(member)
        outcome = rewrite(child, contents)
        if isinstance(outcome, Rewritten):
            outcome.verify(contents := gather(chunks_of(outcome.pieces)))
            written[member], digests[member] = store(contents, deflate=bool(member.compression)), digest_of([contents])
        elif outcome is LEFT_OUT:
            del written[member]
            digests[member] = None
    if not digests:
        return None
    changes = {member.name: (digest, written[member].size) if digest else None for member, digest in digests.items()}
    for member in list(written):
        if _RECORD.fullmatch(member.name.removesuffix(".jws").removesuffix(".p7s")):
            with located(f"{node.source}!{member.name}"):
                contents = memoryview(_new_record(member.name, archive.read(member), changes))
            written[member], digests[member] = store(contents, deflate=bool(member.compression)), digest_of([contents])
    return Rewritten(archive.write(list(written.items())), partial(_verify, archive, list(written), digests))


def _new_record(name: str, old: memoryview, changes: dict[str, tuple[bytes, int] | None]) -> bytes:
    """`changes` has each changed file's digest and size, and None for one that is left out."""
    if not _RECORD.fullmatch(name):
        raise NotSupportedError("signs the wheel, and any change would break that; repack it before signing")
    text = str(old, "utf-8", "surrogateescape")
    new = io.StringIO()
    writer = csv.writer(new, lineterminator="\r\n" if "\r\n" in text else "\n")
    try:
        for row in csv.reader(io.StringIO(text, newline="")):
            if not row:
                continue
            if (path := row[0].replace("\\", "/")) not in changes:
                writer.writerow(row)
            elif change := changes[path]:
                digest, size = change
                writer.writerow([row[0], f"sha256={urlsafe_b64encode(digest).decode().rstrip('=')}", size])
    except csv.Error as error:
        raise InputError(f"damaged: {error}") from None
    return new.getvalue().encode(errors="surrogateescape")


def _verify(old: ZipArchive, kept: list[Member], digests: dict[Member, bytes | None], data: memoryview) -> None:
    new = ZipArchive(data)
    members = list(new.members())
    require([member.name for member in members] == [member.name for member in kept], "the list of members")
    for was, now in zip(kept, members, strict=True):
        if was in digests:
            require(digest_of([new.read(now)]) == digests[was], was.name)
        else:
            (stored, *fields), (copy, *new_fields) = old.stored(was), new.stored(now)
            require(fields == new_fields and is_same([stored], copy), was.name)
