"""MIOpen's `.kdb` and `.ukdb`: an SQLite table of code objects, most of them under bzip2 (its kern_db.hpp)."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from hsamd.codeobj.buffers import find_all, gather, reason, require_within_limit
from hsamd.codeobj.compression import Inflater
from hsamd.codeobj.containers.tree import UNKNOWN, Archive, Member
from hsamd.schemas.errors import InputError

_TABLE = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'kern_db'"
_ROWS = "SELECT kernel_name, kernel_blob, kernel_hash, uncompressed_size FROM kern_db"
_STEPS = 1000
"""SQLite's steps between two looks at how many it has taken. A sound file needs fewer than it has bytes."""


class KernelDatabase(Archive):
    """Only the member that came last can be read."""

    def members(self) -> Iterator[Member]:
        self.is_understood = False
        if next(find_all(self.data, [b"kern_db"]), None) is None:
            return
        import sqlite3

        try:
            with ExitStack() as stack:
                uri = Path(self._on_disk(stack)).resolve().as_uri() + "?mode=ro&immutable=1"
                database = stack.enter_context(closing(sqlite3.connect(uri, uri=True, check_same_thread=False)))
                database.text_factory = lambda text: text.decode(errors="replace")
                database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(len(self.data), (1 << 31) - 1))
                steps = count(step=_STEPS)
                database.set_progress_handler(lambda: next(steps) > len(self.data), _STEPS)
                self.is_understood = bool(database.execute(_TABLE).fetchall())
                for name, blob, digest, size in database.execute(_ROWS) if self.is_understood else ():
                    if not (isinstance(blob, bytes) and isinstance(size, int)):
                        raise InputError(f"damaged: the row of {name} has no code, or no size")
                    self._blob, self._digest = memoryview(blob), digest
                    yield Member(str(name), "object", UNKNOWN, size or len(blob), len(blob), "bzip2" if size else None)
        except (sqlite3.Error, OSError, UnicodeError) as error:
            raise InputError(f"cut short or damaged: cannot read MIOpen's kernel database: {reason(error)}") from error

    def _on_disk(self, stack: ExitStack) -> str:
        """SQLite reads files. A database in memory is limited to 2 GiB."""
        if self.node.path:
            return self.node.path
        from tempfile import TemporaryDirectory

        path = os.path.join(stack.enter_context(TemporaryDirectory(prefix="hsamd-")), "kernels.kdb")
        Path(path).write_bytes(self.data)
        return path

    def read(self, member: Member) -> memoryview:
        import bz2
        from hashlib import md5

        code = self._blob
        if member.compression:
            require_within_limit(member.size, len(code))
            code = gather(Inflater(code, bz2.BZ2Decompressor()).chunks(member.size))
        if md5(code, usedforsecurity=False).hexdigest() != self._digest:
            raise InputError("damaged: it does not match its hash")
        return code
