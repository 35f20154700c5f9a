"""What keeps a command from destroying its inputs, and from leaving a mess when something outside ends it."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from hsamd.codeobj.buffers import InputWatcher


class Stopped(KeyboardInterrupt):
    """A signal that unwinds as Ctrl-C does, so that children end and drafts are removed."""

    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # Or a second one would interrupt the cleaning up.
        raise Stopped(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    ours = []
    with suppress(ValueError):  # Only the main thread can have signals.
        for number in [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]:
            signal.signal(number, stop)
            ours.append(number)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


def replace_closed_standard_error() -> None:
    """Or notes would go to standard output, or into whichever file is opened next."""
    if sys.stderr is None:
        spare = os.open(os.devnull, os.O_WRONLY)
        if spare != 2:
            os.dup2(spare, 2)
            os.close(spare)
        sys.stderr = open(2, "w")  # noqa: SIM115


class InputGuard(InputWatcher):
    def __init__(self, give_up: Callable[[str], int]) -> None:
        """`give_up` says its message, and gives the exit status."""
        self._give_up = give_up
        self._inputs: set[tuple[int, int]] = set()
        self._edited: set[tuple[int, int]] = set()
        self._mapped: dict[str, int] = {}
        self._handler: object = None

    def protect(self, file: str | int) -> None:
        self._inputs |= _identity(file)

    def allow_editing(self, path: str) -> None:
        self._edited |= _identity(0 if path == "-" else path)

    def is_protected(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self._inputs - self._edited

    def before_mapping(self, path: str) -> None:
        """Reading a mapped file that was cut raises SIGBUS. Python's own handlers run too late for that."""
        self._mapped[path] = os.path.getsize(path)
        if self._handler is None and sys.platform == "linux":
            import ctypes

            process = os.getpid()
            self._handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda _: self._end_after_bus_error(process))
            ctypes.CDLL(None).signal(signal.SIGBUS, self._handler)

    def _end_after_bus_error(self, process: int) -> None:
        if os.getpid() != process:  # A child's work is done again by its parent, which then comes here too.
            os._exit(1)
        from hsamd.io.files import remove_drafts

        remove_drafts()
        cut = (path for path, size in self._mapped.items() if os.path.isfile(path) and os.path.getsize(path) < size)
        os._exit(self._give_up(f"{next(cut, 'an input')}: was cut short or became unreadable while it was read"))


def _identity(file: str | int) -> set[tuple[int, int]]:
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return set()
    return {(status.st_dev, status.st_ino)}
