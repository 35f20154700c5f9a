"""Instructions as the rows of a JSON array. Each row comes with the comma before it."""

from itertools import compress, pairwise
from json import dumps

from hsamd.codeobj.isa.code import Code
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.kernel import Function
from hsamd.disassembly.layout import Stretch
from hsamd.disassembly.subject import Subject
from hsamd.disassembly.writer import Writer, around, indexes, zero_runs

_CELLS = 4
"""Of a row: what stands before the address, the address, the instruction, and the source line."""


class JsonRows(Writer):
    def describe(self, operation: Operation) -> str:
        return f', "bytes": "{operation.encoding.hex()}", "text": {dumps(operation.text)}'

    def stretch(self, subject: Subject, stretch: Stretch) -> str:
        if stretch.is_descriptor:
            return ""
        code, cells = self._cells(subject, stretch.function)
        for run in reversed(list(zero_runs(code))):
            del cells[_CELLS * run.start : _CELLS * run.stop]
        return "".join(cells)

    def excerpt(self, subject: Subject, function: Function, offset: int) -> str:
        code, cells = self._cells(subject, function)
        marked, shown = around(code, offset)
        rows = {index: "".join(cells[_CELLS * index : _CELLS * (index + 1)]) for index in shown}
        return "".join(f'{row[:-1]}, "marked": {dumps(index == marked)}}}' for index, row in rows.items())

    def _cells(self, subject: Subject, function: Function) -> tuple[Code, list[str]]:
        code, texts = self.read(subject, function)
        start = (
            f',\n{{"source": {dumps(subject.payload.source)}, "function": {dumps(function.name or None)}, "address": '
        )
        cells = [start, "", "", ', "file": null, "line": null}'] * len(texts)
        cells[1::_CELLS] = map(str, compress(range(function.address, function.address + function.size, 4), code.roles))
        cells[2::_CELLS] = texts
        if self.with_source:
            lines = subject.lines(function, code)
            spans = pairwise([*indexes(code, lines).values(), len(texts)])
            for frames, (first, stop) in zip(lines.values(), spans, strict=True):
                if frames:
                    end = f', "file": {dumps(frames[0].file)}, "line": {frames[0].line}}}'
                    cells[_CELLS * first + 3 : _CELLS * stop : _CELLS] = [end] * (stop - first)
        return code, cells
