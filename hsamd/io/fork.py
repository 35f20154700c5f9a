"""A forked process that applies a function to some items. It needs Linux."""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from hsamd.schemas.errors import Error


class Child:
    """It inherits the items and all caches, so only the results are copied. An `Error` among them has none."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any], matched: set[Any]) -> None:
        """What the function adds to `matched` in the child is added here too."""
        self.function, self.items, self._matched = function, items, matched
        self._pid = 0
        self._resources = ExitStack()

    def start(self) -> None:
        """If the system refuses, `wait` says that there are no results."""
        # The child never hears Ctrl-C, which could reach it before it is able to end quietly. `close` ends it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
        try:
            with suppress(OSError), warnings.catch_warnings():
                # With a pipe, the child would have to wait for us, or hold all its results at once.
                self._file = self._resources.enter_context(open(os.memfd_create("hsamd"), "w+b"))  # noqa: SIM115
                warnings.simplefilter("ignore")  # Of other threads: ours only hash, and no child needs a hash.
                self._pid = os.fork()
                if not self._pid:
                    self._work()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _work(self) -> NoReturn:
        status = 1
        try:
            warnings.simplefilter("error")
            for item in self.items:
                if not isinstance(item, Error):
                    pickle.dump((self.function(item), self._matched), self._file)
            self._file.flush()
            status = 0
        finally:
            os._exit(status)

    def wait(self) -> bool:
        """Whether it has a result for every item, and met neither an error nor a remark."""
        status = 1
        if self._pid:
            with suppress(ChildProcessError):
                status = os.waitpid(self._pid, 0)[1]
            self._pid = 0
            self._file.seek(0)
        return status == 0

    def next_result(self, item: object) -> Any:
        """Takes the function's place after `wait`, for the items in their order."""
        result, matched = pickle.load(self._file)
        self._matched |= matched
        return result

    def close(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self.wait()
        self._resources.close()
