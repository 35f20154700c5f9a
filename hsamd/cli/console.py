"""Where a command's words go: results to standard output or `-o`, and all else to standard error."""

import errno
import os
import sys
import time
from typing import Self

from hsamd.codeobj.buffers import reason
from hsamd.io import files
from hsamd.schemas.display import printable
from hsamd.schemas.errors import Error, OutputError

ANSWER_IS_NO, FAILED = 1, 2
_PROGRESS_DELAY, _PROGRESS_INTERVAL = 0.5, 0.1
_BUFFER_SIZE = 1 << 16


def _is_terminal(descriptor: int) -> bool:
    """`isatty` also says yes for Windows' NUL."""
    try:
        os.get_terminal_size(descriptor)
    except OSError:
        return False
    return True


class Console:
    def __init__(self) -> None:
        self.has_failed = False
        self.is_terminal = _is_terminal(1)
        self._pending = bytearray()
        self._next_progress = time.monotonic() + _PROGRESS_DELAY if _is_terminal(2) else float("inf")
        self._progress_width = 0
        self._entries_seen = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._clear_progress()
        self._flush()

    def print(self, result: str | bytes) -> None:
        data = result.encode(errors="surrogateescape") if isinstance(result, str) else result
        if len(data) < _BUFFER_SIZE and not self.is_terminal:
            self._pending += data
            if len(self._pending) >= _BUFFER_SIZE:
                self._flush()
        else:
            self._flush()
            self._write(data)

    def deliver(self, result: str | bytes, output: str | None) -> None:
        """A command's one result, to the file that `-o` names or else to standard output."""
        if output not in (None, "-"):
            files.write(str(output), result.encode(errors="surrogateescape") if isinstance(result, str) else result)
        elif isinstance(result, bytes) and self.is_terminal:
            raise OutputError("the result is binary; give -o a file, or send the output to a pipe")
        else:
            self.print(result)

    def _flush(self) -> None:
        pending, self._pending = self._pending, bytearray()
        self._write(pending)

    def _write(self, data: bytes | bytearray) -> None:
        if data and sys.stdout is None:
            raise OutputError("standard output is closed")
        if data and self.is_terminal:
            self._clear_progress()
        remaining = memoryview(data)
        try:
            while remaining:
                remaining = remaining[sys.stdout.buffer.write(remaining) :]
                sys.stdout.flush()
        except OSError as error:
            # Python flushes again at exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL):
                raise BrokenPipeError from error
            raise OutputError(f"cannot write to standard output: {reason(error)}") from error

    def say(self, message: str) -> None:
        self._clear_progress()
        print(f"hsamd: {printable(message)}", file=sys.stderr)

    def report(self, error: Error) -> None:
        self.has_failed = True
        self.say(str(error))

    def show_progress(self, source: str) -> None:
        """One line on a terminal, once the work has taken long enough to be felt."""
        self._entries_seen += 1
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_INTERVAL
            width = (os.get_terminal_size(2).columns or 80) - 1
            start = f"{self._entries_seen} entries read: "
            line = start + printable(source)[-max(width - len(start), 1) :]
            print(f"\r{line:{self._progress_width}}", end="", file=sys.stderr, flush=True)
            self._progress_width = len(line)

    def _clear_progress(self) -> None:
        if self._progress_width:
            print(f"\r{'':{self._progress_width}}\r", end="", file=sys.stderr, flush=True)
            self._progress_width = 0
