"""Calling LLVM in kept child processes, so that an error in it cannot end ours.

A request is the name and the arguments of a function in `worker.py`, marshalled. The child has one pipe for all
that it writes: first whatever LLVM prints, then the reply between two markers. No thread is needed to drain it.
"""

import atexit
import marshal
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from hsamd.codeobj.buffers import reason
from hsamd.schemas.errors import CompileError, remark

_WORKER = f"{__package__}.worker"
_BOOTSTRAP = "import marshal, sys; exec(marshal.load(sys.stdin.buffer))"
_CHUNK_SIZE = 1 << 16
_REQUESTS_PER_WORKER = 10_000
"""Bounds what LLVM and llvmlite leak."""
_MESSAGE_LENGTH = 1000
_ERROR = re.compile(r"^(?:\S+ )?error: |^LLVM ERROR: |is not a recognized processor", re.M)
_WARNING = re.compile(r"^warning: .*", re.M)
_LABEL = re.compile(
    r"^(?:(?:error|warning|remark|LLVM ERROR): |<unknown>:0:(?:0:)? |LLVM (?:IR|bitcode) parsing error$)+"
)
_ASSERTION_PLACE = re.compile(r"^\S+: \S*/(?=\w+\.\w+:\d+: )|(?<=\d: ).*: (?=Assertion)", re.M)
"""The program, the builder's folders and the C++ signature, which would crowd out the assertion itself."""


class Crash(CompileError):
    """LLVM ended without an error of its own, as it does when an assertion fails."""


class _Worker:
    """One child process. It serves one thread at a time."""

    def __init__(self) -> None:
        self.requests = 0
        marker = os.urandom(16).hex()
        self._opening, self._closing = f"<{marker}".encode(), f"{marker}>".encode()
        # With -P, -S and no PYTHONPATH, the child finds the standard library and our llvmlite, and nothing else.
        command = [_interpreter(), "-P", "-S", "-c", _BOOTSTRAP, _llvmlite_home(), marker]
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONINSPECT")}
        try:
            self._process: Any = subprocess.Popen(
                command,
                bufsize=0,  # A buffer has a lock, and contents, that a fork would copy.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=os.path.dirname(sys.executable),
                env=environment,
            )
        except OSError as error:
            raise CompileError(f"cannot start {command[0]} to run LLVM: {reason(error)}") from error
        _started.add(self)
        # Its code is sent, since hsamd may lie in a zip, or have no sources.
        self._send(marshal.dumps(find_spec(_WORKER).loader.get_code(_WORKER)))  # type: ignore[union-attr]

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, operation: str, arguments: tuple[Any, ...]) -> tuple[str, str | None, Any]:
        """What LLVM printed, the error that the operation raised, and its result."""
        self.requests += 1
        self._send(marshal.dumps((operation, arguments)))
        received = bytearray()
        while not received.endswith(self._closing):
            chunk = self._process.stdout.read(_CHUNK_SIZE)
            if not chunk:
                raise _death(received.decode(errors="replace"), self._process.wait())
            received += chunk
        printed, _, reply = received.removesuffix(self._closing).partition(self._opening)
        problem, result = marshal.loads(reply)
        return printed.decode(errors="replace"), problem, result

    def _send(self, request: bytes) -> None:
        remaining = memoryview(request)
        with suppress(OSError):  # It has died, and its last words say why.
            while remaining:
                remaining = remaining[self._process.stdin.write(remaining) :]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.forget()

    def forget(self) -> None:
        _started.discard(self)
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.returncode = self._process.returncode or 0  # After a fork it is not ours to wait for.


# Taking from a list and adding to it are atomic, so there is no lock that a fork could copy while it is held.
_idle: list[_Worker] = []
_started: set[_Worker] = set()


def start() -> None:
    """Have a worker ready. It loads LLVM while the caller does something else."""
    if not _idle:
        _idle.append(_Worker())


def call(operation: str, *arguments: Any) -> Any:
    """The result of a function in `worker.py`. LLVM's errors are raised and its warnings become remarks."""
    result, warnings = _call(operation, arguments)
    for warning in warnings:
        remark(f"LLVM: {warning}")
    return result


def complaints(operation: str, *arguments: Any) -> list[str]:
    """The warnings of a function in `worker.py`."""
    return _call(operation, arguments)[1]


def _call(operation: str, arguments: tuple[Any, ...]) -> tuple[Any, list[str]]:
    worker = _take_worker()
    try:
        printed, problem, result = worker.ask(operation, arguments)
        if _ERROR.search(printed):  # LLVM carries on after some errors, in a state that is not to be trusted.
            raise CompileError(_one_line(printed))
    except BaseException:  # After Ctrl-C too, or the next caller would get this one's reply.
        worker.stop()
        raise
    if worker.requests < _REQUESTS_PER_WORKER and len(_idle) < (os.cpu_count() or 1):
        _idle.append(worker)
    else:
        worker.stop()
    if problem is not None:
        raise CompileError(_one_line(f"{problem}\n{printed}"))
    return result, _messages(printed)


def _take_worker() -> _Worker:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return _Worker()
        if worker.is_alive:
            return worker
        worker.stop()


def _interpreter() -> str:
    if not sys.executable or getattr(sys, "frozen", False):
        raise CompileError("LLVM runs in a child process, but this program has no Python interpreter to start")
    return sys.executable


def _llvmlite_home() -> str:
    spec = find_spec("llvmlite")
    if not (spec and spec.origin and spec.submodule_search_locations):
        raise CompileError("this needs LLVM, which is not installed; get it with: pip install 'hsamd[compile]'")
    return os.path.dirname(os.path.dirname(os.path.abspath(spec.origin)))


def _messages(printed: str) -> list[str]:
    lines = (_LABEL.sub("", line).strip() for line in printed.splitlines())
    return list(dict.fromkeys(filter(None, lines)))


def _one_line(printed: str) -> str:
    """The reason for a failure, without the warnings that came before it."""
    message = "; ".join(_messages(_WARNING.sub("", printed)))
    return message if len(message) <= _MESSAGE_LENGTH else f"{message[:_MESSAGE_LENGTH]}..."


def _death(printed: str, status: int) -> CompileError:
    if "Traceback (most recent call last)" in printed:
        return CompileError(f"llvmlite failed: {printed.strip().splitlines()[-1]}; try pip install 'hsamd[compile]'")
    if _ERROR.search(printed):
        return CompileError(_one_line(printed))
    last_words = _one_line(_ASSERTION_PLACE.sub("", printed))
    how = f"signal {-status}" if status < 0 else f"status {status}"
    return Crash(f"LLVM crashed with {how}" + (f": {last_words}" if last_words else ""))


def _release_all(release: Callable[[_Worker], None]) -> None:
    _idle.clear()
    for worker in list(_started):
        release(worker)


atexit.register(_release_all, _Worker.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _release_all(_Worker.forget))
