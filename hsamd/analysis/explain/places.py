"""The source lines of a function's instructions."""

from bisect import bisect_right

from hsamd.analysis.explain.results import CodePlace
from hsamd.codeobj.kernel import Function
from hsamd.codeobj.source_lines import Frames, SourceLines


class Places:
    """Code that the compiler ties to no line, as it does many spills, goes with the line before it."""

    def __init__(self, lines: SourceLines | None, function: Function) -> None:
        self._name = function.name
        self._starts: list[int] = []
        self._frames: list[Frames] = [()]
        stop = function.address + function.size
        for address, frames in lines.spans(function.section, function.address, stop) if lines else ():
            if stated := tuple(frame for frame in frames if frame.line):
                self._starts.append(address)
                self._frames.append(stated)

    def at(self, address: int) -> CodePlace:
        return CodePlace(self._name, address, self._frames[bisect_right(self._starts, address)])
