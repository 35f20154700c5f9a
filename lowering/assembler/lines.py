"""The line that machine code comes from: the text is assembled once more, with a label before each statement.

The assembler's own line table would not do: it gives an included file's lines to the outer file.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.kernel import Function, Program
from hsamd.lowering.assembler.source import Settings, run_assembler, unix_lines, without_comments

_LABEL = "hsamd.line."
_LABELLED = re.compile(re.escape(_LABEL) + r"(\d+)")
_STATEMENT = re.compile(r'\s*((?:[\w.$]+:\s*)*)([^\s"]*)\s*(?:"([^"]*)")?')
_OPENING = {".macro", ".rep", ".rept", ".irp", ".irpc", ".amdhsa_kernel", ".amdgpu_metadata"}
_CLOSING = {".endm", ".endmacro", ".endr", ".end_amdhsa_kernel", ".end_amdgpu_metadata"}
"""No label can stand between these. So the code of a macro has the line that uses it, as its errors do."""
_MAX_NESTING = 50
Includer = Callable[[str], tuple[str, str] | None]
"""From the name in an `.include` to the file's path and text."""


class Line(NamedTuple):
    file: str
    number: int


class LineTable:
    """For one assembly file. It goes by function, so it serves any code object that the file was linked into."""

    def __init__(self, text: str, file: str, settings: Settings, included: Includer) -> None:
        self._included, self._seen = included, {file}
        self._lines: list[Line] = []
        self._functions: dict[str, Function] = {}
        self._labels: list[tuple[int, int, int]] = []
        """Section, address and index in `_lines`, in order."""
        if not (relocatable := run_assembler("\n".join(self._labelled(text, file, 0)), settings).relocatable):
            return
        self._program = Program(elf := AmdgpuElf(memoryview(relocatable)))
        self._functions = {one.name: one for alike in self._program.functions.values() for one in alike}
        if table := elf.symbol_table:
            names = elf.strings(table.link)
            numbered = ((one, _LABELLED.fullmatch(names[one.name])) for one in elf.symbols(table))
            self._labels = sorted((one.shndx, one.value, int(found[1])) for one, found in numbered if found)

    def _labelled(self, text: str, file: str, nesting: int) -> Iterator[str]:
        text, depth = unix_lines(text), 0
        lines = zip(text.split("\n"), without_comments(text).split("\n"), strict=True)
        for number, (line, code) in enumerate(lines, 1):
            labels, word, name = _STATEMENT.findall(code)[0]
            if word and not depth:
                yield f"{_LABEL}{len(self._lines)}:"
                self._lines.append(Line(file, number))
                found = self._included(name) if word.lower() == ".include" and nesting < _MAX_NESTING else None
                if found and found[0] not in self._seen:
                    self._seen.add(found[0])
                    yield from (labels, *self._labelled(found[1], found[0], nesting + 1))
                    continue
            depth += (word.lower() in _OPENING) - (word.lower() in _CLOSING)
            yield line if depth else code

    def line_at(self, function: str, offset: int, word: bytes) -> Line | None:
        """None unless the file has that function, and that word at that offset in it."""
        own = self._functions.get(function)
        if not own or self._program.code_of(own)[offset : offset + len(word)] != word:
            return None
        index = bisect_right(self._labels, (own.section, own.address + offset, len(self._lines)))
        return self._lines[self._labels[index - 1][2]] if index else None


def line_finder(elf: AmdgpuElf, tables: Sequence[LineTable]) -> Callable[[int], Line | None]:
    """From an address in a code object to its line, where that is certain."""
    program = Program(elf)
    functions = [max(alike, key=lambda one: one.size) for alike in program.functions.values()]
    names = Counter(function.name for function in functions)

    def find(address: int) -> Line | None:
        holders = [one for one in functions if 0 <= address - one.address < one.size]
        if len(holders) != 1 or names[holders[0].name] > 1:
            return None
        offset = address - holders[0].address
        word = bytes(program.code_of(holders[0])[offset : offset + 4])
        found = [line for table in tables if (line := table.line_at(holders[0].name, offset, word))]
        return found[0] if len(found) == 1 else None

    return find
