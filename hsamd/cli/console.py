"""Where a command's words go: results to standard output or `-o`, and all else to standard error.

The exit status is decided here too, from the answer and the damage alone. Whether anyone listens plays no part.
"""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from hsamd.cli.guards import InputGuard
from hsamd.codeobj.buffers import reason
from hsamd.schemas.display import printable
from hsamd.schemas.errors import Error, OutputError

FINE, ANSWER_IS_NO, FAILED = 0, 1, 2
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
        self.answer_is_no = False
        self.has_failed = False
        self.is_terminal = _is_terminal(1)
        self.is_unheard = False
        """The reader has closed the pipe. The work goes on, since damage further on still counts."""
        self.inputs = InputGuard(self._give_up)
        self._output: str | None = None
        self._write_to_file: Callable[[bytes | bytearray], None] | None = None
        self._open_files = ExitStack()
        self._pending = bytearray()
        self._next_progress = time.monotonic() + _PROGRESS_DELAY if _is_terminal(2) else float("inf")
        self._progress_width = 0
        self._entries_seen = 0

    @property
    def status(self) -> int:
        return FAILED if self.has_failed else ANSWER_IS_NO if self.answer_is_no else FINE

    @contextmanager
    def printing_to(self, output: str | None) -> Iterator[None]:
        """A file gets the whole result or stays as it was. Standard output gets whatever could be had."""
        if output not in (None, "-"):
            self._output, self.is_terminal = output, False
        with self._open_files:
            try:
                yield
            finally:
                self._clear_progress()
                if self._output is None:
                    self._flush()
            if self._output is not None:
                if self.has_failed:
                    raise OutputError(f"{output}: was not written; without -o, all that is sound is printed")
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

    def deliver(self, result: str | bytes) -> None:
        """A command's one result, which is whole even if it tells of damage."""
        if isinstance(result, bytes) and self.is_terminal:
            raise OutputError("the result is binary; give -o a file, or send the output to a pipe")
        self.print(result)
        self._flush()
        self._open_files.close()
        self._output = None

    def leave_output(self) -> None:
        """For a command whose function writes the file itself."""
        self._output = None

    def _flush(self) -> None:
        pending, self._pending = self._pending, bytearray()
        self._write(pending)

    def _write(self, data: bytes | bytearray) -> None:
        try:
            if self.is_unheard:
                return
            if self._output is None:
                self._write_to_standard_output(data)
                return
            if self._write_to_file is None:
                from hsamd.io.files import opened

                self._write_to_file = self._open_files.enter_context(opened(self._output))
            self._write_to_file(data)
        except BrokenPipeError:
            self.is_unheard = True

    def _write_to_standard_output(self, data: bytes | bytearray) -> None:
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
            silence(sys.stdout)
            if isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL):
                raise BrokenPipeError from error
            raise OutputError(f"cannot write to standard output: {reason(error)}") from error

    def say(self, message: str) -> None:
        self._clear_progress()
        tell(f"hsamd: {printable(message)}\n")

    def report(self, error: Error) -> None:
        self.has_failed = True
        self.say(str(error))

    def _give_up(self, message: str) -> int:
        self.report(Error(message))
        return self.status

    def show_progress(self, source: str) -> None:
        """One line on a terminal, once the work has taken long enough to be felt."""
        self._entries_seen += 1
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_INTERVAL
            width = (os.get_terminal_size(2).columns or 80) - 1
            start = f"{self._entries_seen} entries read: "
            line = start + printable(source)[-max(width - len(start), 1) :]
            tell(f"\r{line:{self._progress_width}}")
            self._progress_width = len(line)

    def _clear_progress(self) -> None:
        if self._progress_width:
            tell(f"\r{'':{self._progress_width}}\r")
            self._progress_width = 0


def tell(text: str) -> None:
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """For one that cannot be written. Python flushes it again at exit, and would change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
