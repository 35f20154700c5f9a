"""The listing for people: address, words and text, with labels and comments on calls, arguments and source lines."""

from collections.abc import Iterator
from functools import cache
from itertools import accumulate, compress, groupby
from typing import TYPE_CHECKING

from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.isa.code import Code
from hsamd.codeobj.isa.decoder import Decoder, Operation
from hsamd.codeobj.isa.forms import Kind
from hsamd.codeobj.kernel import Function
from hsamd.disassembly.annotated import readable, source_text
from hsamd.disassembly.layout import Stretch
from hsamd.disassembly.subject import Subject
from hsamd.disassembly.writer import Writer, around, zero_runs
from hsamd.schemas.display import printable

if TYPE_CHECKING:
    from hsamd.codeobj.source_lines import Frames

_PAGE = 0x1000
_CELLS = 3
"""Of a line: its start with the address's page, the last three digits, and the rest."""
_WORDS_WIDTH = 26
"""Three words. Few instructions have more."""
_FILLERS = {word.to_bytes(4, "little") for word in (0, 0xBF800000, 0xBF9F0000)}
"""Zeros, `s_nop 0` and `s_code_end`."""
_SHORTEST_FOLD = 3
_IS_START = b"\0" + b"\1" * 255
"""By role."""
_REMEMBERED = 50_000
_RESET, _BOLD, _FAINT, _GREEN, _YELLOW = (f"\x1b[{number}m" for number in (0, 1, 2, 32, 33))
_COLOURS = {Kind.CONTROL: 33, Kind.WAIT: 35, Kind.INVALID: 31, Kind.SALU: 34, Kind.VALU: 39, Kind.MATRIX: 1}
_MEMORY_COLOUR = 36


class Listing(Writer):
    """A line ends with its instruction's text, and the line break belongs to the next."""

    comment_line, comment_after, label_line, name_line = "\n// %s", "  // %s", "\n%s:", "\n%s:"
    margin, mark = "\n  ", "\n=>"

    def __init__(self, with_source: bool) -> None:
        super().__init__(with_source)
        self._fillers: dict[tuple[Decoder, bytes], str] = {}
        self._without_target: dict[str, str] = {}
        """By a branch's line: the line without its last operand, if a label can take that one's place."""

    def heading(self, subject: Subject) -> str:
        return "\n" + self.comment_line % printable(f"{subject.payload.source}: {subject.program.elf.target}")

    def look_for_damage(self, subject: Subject) -> None:
        _ = subject.arguments, subject.layout.labels, subject.program.relocations

    def describe(self, operation: Operation) -> str:
        encoding = operation.encoding
        if len(encoding) == 4:
            return f"  {encoding[::-1].hex()}                    {operation.text}"
        if len(encoding) == 8:
            return f"  {encoding[3::-1].hex()} {encoding[:3:-1].hex()}           {operation.text}"
        return f"  {_words(encoding):{_WORDS_WIDTH}}  {operation.text}"

    def stretch(self, subject: Subject, stretch: Stretch) -> str:
        function = stretch.function
        if stretch.is_descriptor:
            return "\n" + self.comment_line % f"{function.address:#x}: the descriptor of {readable(function.name)}"
        names = self._names(subject, stretch)
        if not function.name and not subject.layout.labels and (padding := self._padding(subject, function)):
            return names + padding
        code, cells, before = self._cells(subject, function)
        for run in _folds(code, is_function=bool(function.name)):
            if not any(index in before for index in run[1:]):
                cells[_CELLS * run.start + 2] += self.comment_after % f"{len(run):,} times"
                cells[_CELLS * (run.start + 1) : _CELLS * run.stop] = [""] * (_CELLS * (len(run) - 1))
        for index, lines in before.items():
            cells[_CELLS * index] = lines + cells[_CELLS * index]
        return names + "".join(cells)

    def excerpt(self, subject: Subject, function: Function, offset: int) -> str:
        code, cells, before = self._cells(subject, function)
        marked, shown = around(code, offset)
        place = f"in {readable(function.name)}+{offset:#x}" if function.name else "outside every function"
        frames = subject.frames_at(function.section, function.address + sum(map(len, code.encodings[:marked])))
        text = self.comment_line % f"{function.address + offset:#x} is {place}"
        text += "".join(self.comment_line % line for line in source_text(frames))
        cells[_CELLS * marked] = self.mark + cells[_CELLS * marked].removeprefix(self.margin)
        return text + "\n" + "".join(before.get(i, "") + "".join(cells[_CELLS * i : _CELLS * (i + 1)]) for i in shown)

    def _names(self, subject: Subject, stretch: Stretch) -> str:
        function, program, text = stretch.function, subject.program, ""
        if len(program.code_ranges) > 1 and function.address == program.code_ranges[function.section].start:
            name = program.elf.section_names[program.elf.sections[function.section].name]
            text = "\n" + self.comment_line % f"section {printable(name)}"
        if function.name:
            text += "\n"
            for one in sorted((*stretch.others, function), key=lambda one: one.size > 0):
                text += self.name_line % readable(one.name) + ("" if one.size else self.comment_after % "no code")
        return text

    def _padding(self, subject: Subject, function: Function) -> str | None:
        """A short cut for one word over and over, which follows nearly every kernel."""
        data = bytes(subject.program.code_of(function))
        count = len(data) // 4
        if count < _SHORTEST_FOLD or data[:4] not in _FILLERS or data != data[:4] * count:
            return None
        decoder, word = key = subject.layout.decoder(function), data[:4]
        if key not in self._fillers:
            self._fillers[key] = self.describe(decoder.decode(word))
        start = self._page(function.address) + _page_offsets(function.address % 4)[function.address % _PAGE // 4]
        return start + self._fillers[key] + self.comment_after % f"{count:,} times"

    def _page(self, address: int) -> str:
        return f"{self.margin}{address // _PAGE:#6x}"

    def _cells(self, subject: Subject, function: Function) -> tuple[Code, list[str], dict[int, str]]:
        code, texts = self.read(subject, function)
        before = self._annotate(subject, function, code, texts)
        # Picking an address's digits from a table is several times as fast as formatting it.
        pages: list[str] = []
        digits: list[str] = []
        word, table = 0, _page_offsets(function.address % 4)
        while word < len(code.roles):
            address = function.address + 4 * word
            first = address % _PAGE // 4
            on_page = table[first : first + len(code.roles) - word]
            digits += compress(on_page, code.roles[word : word + len(on_page)])
            pages += [self._page(address)] * (len(digits) - len(pages))
            word += len(on_page)
        cells = [""] * (_CELLS * len(texts))
        cells[::_CELLS], cells[1::_CELLS], cells[2::_CELLS] = pages, digits, texts
        return code, cells, before

    def _annotate(self, subject: Subject, function: Function, code: Code, texts: list[str]) -> dict[int, str]:
        """Changes `texts`, and gives the lines that go before an instruction, by its index."""
        calls = calls_of(subject.program, function, code)
        comments = subject.argument_loads(function, code, calls.far_jumps)
        comments |= {offset: readable(name) for offset, name in calls.names.items()}
        branches = code.branches
        if relocations := subject.program.relocations:
            branches = branches.copy()
            for offset in code.branches:
                if relocation := relocations.get((function.section, function.address + offset)):
                    comments[offset] = readable(relocation[2]) or "in another section"
                    del branches[offset]
        labels, before = self._labels(subject, function, code, {*branches.values(), *calls.far_jumps.values()})
        index_at = list(accumulate(code.roles.translate(_IS_START), initial=0))  # by word
        without_target = self._without_target
        if len(without_target) > _REMEMBERED:
            without_target.clear()
        for offset, target in branches.items():
            text = texts[index := index_at[offset >> 2]]
            if text not in without_target:
                without_target[text] = text[: text.rindex(" ") + 1] if "simm16" in code.at(offset).form.slots else ""
            if target not in labels:
                comments[offset] = readable(subject.layout.describe(function.section, function.address + target))
            elif start := without_target[text]:
                texts[index] = start + labels[target]
            else:
                comments[offset] = labels[target]
        for offset, target in calls.far_jumps.items():
            comments[offset] = labels.get(target) or f"{function.address + target:#x}"
        for offset, comment in comments.items():
            texts[index_at[offset >> 2]] += self.comment_after % comment
        if self.with_source:
            self._add_source_lines(subject.lines(function, code), before)
        return {index_at[offset >> 2]: lines for offset, lines in before.items()}

    def _labels(
        self, subject: Subject, function: Function, code: Code, targets: set[int]
    ) -> tuple[dict[int, str], dict[int, str]]:
        """By offset: the name for branches to use, and the lines of all labels there."""
        program, address, labels, lines = subject.program, function.address, dict[int, str](), dict[int, str]()
        for offset, name in subject.layout.labels_in(function) if subject.layout.labels else ():
            if code.starts_instruction(offset):
                labels.setdefault(offset, printable(name))
                lines[offset] = lines.get(offset, "") + self.label_line % printable(name)
        # Before linking, every section starts at 0.
        prefix = f".L{function.section}_" if len(program.code_ranges) > 1 and not program.elf.is_linked else ".L"
        start, end = self.label_line.split("%s")
        for target in code.starts_among(targets - labels.keys()):
            label = labels[target] = prefix + hex(address + target)[2:]
            lines[target] = f"{start}{label}{end}"
        return labels, lines

    def _add_source_lines(self, frames_at: "dict[int, Frames]", before: dict[int, str]) -> None:
        last = ""
        for offset, frames in frames_at.items():
            text = "".join([self.comment_line % line for line in source_text(frames)])
            if text != last:
                before[offset] = before.get(offset, "") + (text or self.comment_line % "no source line")
            last = text


class ColouredListing(Listing):
    comment_line, comment_after = f"\n{_GREEN}// %s{_RESET}", f"  {_GREEN}// %s{_RESET}"
    label_line, name_line = f"\n{_YELLOW}%s:{_RESET}", f"\n{_BOLD}%s:{_RESET}"
    margin, mark = f"\n  {_FAINT}", f"\n{_BOLD}=>"

    def describe(self, operation: Operation) -> str:
        mnemonic, space, operands = operation.text.partition(" ")
        colour = _COLOURS.get(operation.form.kind, _MEMORY_COLOUR)
        return (
            f"  {_words(operation.encoding):{_WORDS_WIDTH}}{_RESET}  \x1b[{colour}m{mnemonic}{_RESET}{space}{operands}"
        )


def _words(encoding: bytes) -> str:
    if len(encoding) % 4:
        return encoding.hex(" ")
    return " ".join(encoding[::-1].hex(" ", 4).split()[::-1])


@cache
def _page_offsets(first: int) -> list[str]:
    return [f"{offset:03x}" for offset in range(first, _PAGE, 4)]


def _folds(code: Code, *, is_function: bool) -> Iterator[range]:
    """The indexes of padding. A function has it at its end if its symbol states no size."""
    encodings, start = code.encodings, 0
    if is_function:
        start = len(encodings)
        while start and encodings[start - 1] == encodings[-1]:
            start -= 1
        yield from (run for run in zero_runs(code) if run.stop <= start and len(run) >= _SHORTEST_FOLD)
    for encoding, run in groupby(encodings[start:]):
        count = len(list(run))
        if encoding in _FILLERS and count >= _SHORTEST_FOLD:
            yield range(start, start + count)
        start += count
