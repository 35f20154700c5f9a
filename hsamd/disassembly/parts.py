"""Cuts the work into parts of code objects, which any process can put into words."""

import mmap
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.walk import Item
from hsamd.codeobj.isa.decoder import decoder_for
from hsamd.disassembly.layout import Stretch, unknown_instructions
from hsamd.disassembly.subject import Subject
from hsamd.disassembly.writer import Writer
from hsamd.io.scan import ScanPass
from hsamd.io.workers import Task, in_order
from hsamd.schemas.errors import Error, and_more, remark
from hsamd.schemas.garbage_collection import gc_paused

PART_SIZE = 96 << 10
"""In bytes of code, which make some 15 times as much text."""


class _Part(NamedTuple):
    payload: Payload
    chosen: list[Stretch] | None
    """None for all the code."""
    number: int
    of: int


def code_objects(scan: ScanPass) -> Iterator[Item]:
    """Those whose instructions are known. For the others, one error for each GPU comes last."""
    unknown: dict[str, tuple[str, int]] = {}

    def why_not(payload: Payload) -> str | None:
        return None if payload.is_code_object else f"is {payload.type.value}, which has no machine code until compiled"

    for item in scan.items(why_not=why_not):
        try:
            if isinstance(item, Payload) and not decoder_for(processor := item.elf.target.processor):
                first, count = unknown.get(processor, (item.source, 0))
                unknown[processor] = first, count + 1
                continue
        except Error as error:
            yield error.within(item.source) if isinstance(item, Payload) else error
        else:
            yield item
    for processor, (first, count) in unknown.items():
        yield unknown_instructions(processor).within(first + and_more(count - 1))


def pieces(scan: ScanPass, writer: Writer, is_heard: Callable[[], bool]) -> Iterator[bytes]:
    """Once nobody listens, it only looks for damage."""
    renderer = _Renderer(writer)
    payload, reported = None, set[str]()
    for part, text, damage in in_order(renderer.render, _tasks(scan, writer.with_source), scan.processes):
        if isinstance(part, Error):
            scan.report(part)
            continue
        if part.payload is not payload:
            payload, reported = part.payload, set()
        if text:
            yield text
        for error in damage:
            if str(error) not in reported:
                reported.add(str(error))
                scan.report(error.within(part.payload.source))
        renderer.is_unheard[0] = not is_heard()


def _tasks(scan: ScanPass, with_source: bool) -> Iterator[Task[_Part | Error]]:
    without_lines, count = "", 0
    for item in code_objects(scan):
        if isinstance(item, Error):
            yield Task(item, 0, None)
            continue
        try:
            subject = Subject(item)
            chosen = subject.layout.reached_from(scan.kernels.keeps) if scan.kernels else None
            if chosen == []:
                continue
            if with_source and not subject.has_lines:
                without_lines, count = without_lines or item.source, count + 1
        except Error as error:
            yield Task(error.within(item.source), 0, None)
            continue
        if chosen:
            size = sum(stretch.function.size for stretch in chosen)
        else:
            size = sum(len(item.elf.contents(item.elf.sections[index])) for index in subject.program.code_ranges)
        parts = size // PART_SIZE + 1
        for number in range(parts):
            yield Task(_Part(item, chosen, number, parts), size // parts, item.data.obj)
    if count:
        remark_on_missing_lines(without_lines + and_more(count - 1))


def remark_on_missing_lines(source: str) -> None:
    remark(f"{source}: has no line information; compile with -g or -gline-tables-only")


class _Renderer:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.is_unheard = mmap.mmap(-1, 1)
        """Forked workers see it change."""
        self._subject: Subject | None = None
        self._starts: list[int] = []

    def render(self, part: _Part | Error) -> tuple[bytes, list[Error]]:
        if isinstance(part, Error):
            return b"", []
        if not self._subject or self._subject.payload is not part.payload:
            self._subject, self._starts = Subject(part.payload), []
        subject, texts = self._subject, []
        try:
            with gc_paused():
                stretches = self._stretches(subject, part)
                if self.is_unheard[0] and not self.writer.with_source:
                    self.writer.look_for_damage(subject)
                else:
                    texts.append("" if part.number else self.writer.heading(subject))
                    texts += [self.writer.stretch(subject, stretch) for stretch in stretches]
        except Error as error:
            subject.damage[str(error)] = error.detached()
        damage, subject.damage = list(subject.damage.values()), {}
        return "".join(texts).encode(), damage

    def _stretches(self, subject: Subject, part: _Part) -> list[Stretch]:
        stretches = part.chosen or subject.layout.stretches
        if not self._starts:
            self._starts = list(accumulate((stretch.function.size for stretch in stretches), initial=0))
        first, stop = (
            bisect_left(self._starts, self._starts[-1] * n // part.of) for n in (part.number, part.number + 1)
        )
        return stretches[first : stop if part.number + 1 < part.of else None]
