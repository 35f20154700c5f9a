"""The words with which listings and assembly are annotated: names and source lines."""

from typing import TYPE_CHECKING

from hsamd.analysis.names import demangle, without_signature
from hsamd.schemas.display import printable

if TYPE_CHECKING:
    from hsamd.codeobj.source_lines import Frames, SourceFrame


def readable(symbol: str) -> str:
    return printable(demangle(symbol))


def source_text(frames: "Frames") -> list[str]:
    """A line for the innermost place, and one for each call that it was inlined at."""
    if len(frames) == 1:
        return [printable(f"{frames[0].file}:{frames[0].line}")]
    return [("  inlined at " if depth else "") + _place(frame) for depth, frame in enumerate(frames)]


def _place(frame: "SourceFrame") -> str:
    inside = f" in {without_signature(demangle(frame.function))}" if frame.function else ""
    return printable(f"{frame.file}:{frame.line}{inside}")
