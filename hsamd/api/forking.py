"""A forked process that applies a function to some items. It needs Linux."""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from hsamd.schemas.errors import Error


class Child:
    """It inherits the items and all caches, so only the results are copied. An `Error` among them has none."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.items = items
        self._pid = 0
        self._resources = ExitStack()
        parent, status = os.getpid(), 1
        try:
            with suppress(OSError), warnings.catch_warnings():
                # With a pipe, the child would have to wait for us, or hold all its results at once.
                self._file = self._resources.enter_context(open(os.memfd_create("hsamd"), "w+b"))  # noqa: SIM115
                warnings.simplefilter("ignore")  # Of other threads: ours only hash, and no child needs a hash.
                self._pid = os.fork()
                if not self._pid:
                    warnings.simplefilter("error")
                    for item in items:
                        if not isinstance(item, Error):
                            pickle.dump(function(item), self._file)
                    self._file.flush()
                    status = 0
        finally:
            if os.getpid() != parent:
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
        return pickle.load(self._file)

    def close(self) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self.wait()
        self._resources.close()
