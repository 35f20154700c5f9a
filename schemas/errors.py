"""The errors that hsamd raises, and the remarks that it makes when it carries on."""

import sys
import warnings
from collections.abc import Sequence
from typing import Self


class Error(Exception):
    """The base of every error that bad input can cause."""

    def within(self, place: str) -> Self:
        """Put `place` before the message, so that it reads from the file inwards."""
        self.args = (f"{place}: {self}",)
        return self

    def detached(self) -> Self:
        """Without the frames that it came through, which would keep an entry's bytes alive."""
        self.__traceback__ = self.__cause__ = self.__context__ = None
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # A process pool pickles errors, and subclasses take other arguments than their message.
        return _restore, (type(self), self.args), self.__dict__


def _restore(kind: type[Error], args: tuple[object, ...]) -> Error:
    error = kind.__new__(kind)
    error.args = args
    return error


class located:
    """A context in which errors start with `place`. It is a class because a generator would cost four times as much."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Error):
            error.within(self.place)


class InputError(Error):
    """A file is missing, damaged, or not what was asked for."""


class OutputError(Error):
    """A result could not be written."""


class MetadataError(Error):
    """Metadata is malformed, or does not fit the code that it is meant for."""

    def __init__(self, message: str, path: tuple[object, ...] | None = None) -> None:
        super().__init__(message)
        self.path = path
        """The keys and indexes that lead to the value at fault, where there is one."""


class CheckError(MetadataError):
    """The result would have an error that `check` reports, so it was not made."""

    findings: "Sequence[object]" = ()


class TargetError(Error):
    """A target ID is malformed or names an unknown GPU."""


class LinkError(Error):
    """Objects cannot be linked into one code object."""


class AssemblyError(Error):
    """The assembler refused a text."""


class CompileError(Error):
    """LLVM refused the IR, or is not installed."""


class IrError(Error):
    """An `IrModule` is malformed."""

    diagnostics: "Sequence[object]" = ()


class NotSupportedError(Error):
    """The input is valid, but hsamd or the target cannot express it."""


class Remark(UserWarning):
    """Something to know about a result. The command line prints remarks to standard error."""


def remark(message: str) -> None:
    """The warning points at the line that called into hsamd."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("hsamd.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Remark, stacklevel=level)


def did_you_mean(word: str, known: "list[str]") -> str:
    """A hint to append to a message, or nothing when no known word is close."""
    from difflib import get_close_matches

    by_folded = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_folded, n=1, cutoff=0.8)
    return f" (did you mean '{by_folded[close[0]]}'?)" if close else ""


def and_more(count: int) -> str:
    return f" (and {count:,} more)" if count else ""
