"""What the listing adds to instructions: labels, and comments on calls, argument loads and source lines."""

from typing import TYPE_CHECKING

from hsamd.analysis.names import demangle, without_signature
from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.isa.code import Code, Role, searcher
from hsamd.codeobj.kernel import Function
from hsamd.disassembly.subject import Subject
from hsamd.disassembly.writer import Writer, indexes
from hsamd.schemas.display import printable

if TYPE_CHECKING:
    from hsamd.codeobj.source_lines import Frames, SourceFrame

_WITH_TARGET = searcher(Role.CALL, Role.BRANCH)
_REMEMBERED = 50_000


class Annotated(Writer):
    """A line ends with its instruction's text, and the line break belongs to the next."""

    comment_line, comment_after, label_line = "\n// %s", "  // %s", "\n%s:"

    def __init__(self, with_source: bool) -> None:
        super().__init__(with_source)
        self._jumps: dict[str, tuple[int | None, str]] = {}
        """By a branch's line: how far it goes, and the line without that operand, if a label can take its place."""

    def heading(self, subject: Subject) -> str:
        return "\n" + self.comment_line % printable(f"{subject.payload.source}: {subject.program.elf.target}")

    def look_for_damage(self, subject: Subject) -> None:
        _ = subject.arguments, subject.layout.labels, subject.program.relocations

    def _label_prefix(self, subject: Subject, function: Function) -> str:
        # Before linking, every section starts at 0.
        is_ambiguous = len(subject.program.code_ranges) > 1 and not subject.program.elf.is_linked
        return f".L{function.section}_" if is_ambiguous else ".L"

    def annotate(self, subject: Subject, function: Function, code: Code, texts: list[str]) -> dict[int, str]:
        """Changes `texts`, and gives the lines that go before an instruction, by its index."""
        calls = calls_of(subject.program, function, code)
        comments = subject.argument_loads(function, code, calls.far_jumps)
        for offset, name in calls.names.items():
            comments[offset] = readable(name)
        labels: dict[int, str] = {}
        before: dict[int, str] = {}
        for offset, name in subject.layout.labels_in(function) if subject.layout.labels else ():
            if code.starts_instruction(offset):
                name = printable(name)
                labels.setdefault(offset, name)
                before[offset] = before.get(offset, "") + self.label_line % name
        self._name_targets(subject, function, code, texts, calls.far_jumps, labels, before, comments)
        if self.with_source:
            last = ""
            for offset, frames in subject.lines(function, code).items():
                text = "".join([self.comment_line % line for line in source_text(frames)])
                if text != last:
                    before[offset] = before.get(offset, "") + (text or self.comment_line % "no source line")
                last = text
        index_of = indexes(code, before.keys() | comments.keys())
        for offset, comment in comments.items():
            texts[index_of[offset]] += self.comment_after % comment
        return {index_of[offset]: text for offset, text in before.items()}

    def _name_targets(
        self,
        subject: Subject,
        function: Function,
        code: Code,
        texts: list[str],
        far_jumps: dict[int, int],
        labels: dict[int, str],
        before: dict[int, str],
        comments: dict[int, str],
    ) -> None:
        section, address = function.section, function.address
        prefix, jumps, relocations = self._label_prefix(subject, function), self._jumps, subject.program.relocations
        if len(jumps) > _REMEMBERED:
            jumps.clear()

        def new_label(target: int) -> str | None:
            if not code.starts_instruction(target):
                return None
            label = labels[target] = f"{prefix}{address + target:x}"
            before[target] = self.label_line % label
            return label

        for offset, index in zip(code.find(_WITH_TARGET), code.indexes_of(_WITH_TARGET), strict=True):
            text = texts[index]
            if text not in jumps:
                operation = code.at(offset)
                takes_label = operation.field("simm16") is not None
                jumps[text] = operation.jump, text[: text.rindex(" ") + 1] if takes_label else ""
            jump, start = jumps[text]
            if jump is None:
                continue
            if relocations and (relocation := relocations.get((section, address + offset))):
                comments[offset] = readable(relocation[2]) or "in another section"
            elif not (label := labels.get(offset + jump) or new_label(offset + jump)):
                comments[offset] = readable(subject.layout.describe(section, address + offset + jump))
            elif start:
                texts[index] = start + label
            else:
                comments[offset] = label
        for offset, target in far_jumps.items():
            comments[offset] = labels.get(target) or new_label(target) or f"{address + target:#x}"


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
