"""An explanation as one screen of text."""

import textwrap
from collections.abc import Iterator, Sequence

from hsamd.analysis.explain import wording
from hsamd.analysis.explain.limits import causes_among
from hsamd.analysis.explain.results import Explanation
from hsamd.analysis.names import shorten
from hsamd.cli.rows import keep_end
from hsamd.schemas.display import counted, printable

_LABEL, _AXIS, _NARROWEST = 12, 7, 40
_PLOT_HEIGHT, _MOST_SITES, _MOST_LOOPS, _DEEPEST_DRAWN = 5, 6, 8, 3
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BOLD, _FAINT, _RED, _YELLOW, _CYAN = 1, 2, 31, 33, 36


class Screen:
    def __init__(self, explanation: Explanation, width: int, colour: bool) -> None:
        self.explanation, self.width, self.colour = explanation, max(width, _NARROWEST), colour
        self.columns = max(min(self.width - _AXIS, explanation.size), 1)
        largest = sorted(explanation.loops, key=lambda loop: -loop.instructions)[:_MOST_LOOPS]
        self.loops = sorted(largest, key=lambda loop: loop.number)

    def text(self) -> str:
        parts = self._title(), self._occupancy(), self._plot(), self._scratch(), self._loops(), self._rest()
        return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts) + "\n"

    def _paint(self, text: str, style: int) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and text.strip() else text

    def _section(self, heading: str, text: str) -> Iterator[str]:
        for number, line in enumerate(textwrap.wrap(printable(text), self.width - _LABEL, break_on_hyphens=False)):
            yield self._paint(f"{'' if number else heading:{_LABEL}}", _BOLD) + line

    def _table(self, aligns: str, rows: Sequence[Sequence[object]]) -> Iterator[str]:
        """The first row has the headings. A column aligned by `^` loses its start if there is no room."""
        cells = [[printable(str(cell)) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        if "^" in aligns:
            others = sum(widths) - widths[aligns.index("^")] + 2 * len(widths)
            widths[aligns.index("^")] = min(widths[aligns.index("^")], max(self.width - others, 14))
        for row in cells:
            fitted = (
                cell if len(cell) <= width else keep_end(cell, width) for cell, width in zip(row, widths, strict=True)
            )
            line = "".join(map("  {:{}{}}".format, fitted, aligns.replace("^", "<"), widths)).rstrip()
            yield self._paint(line, _FAINT) if row is cells[0] else line

    def _title(self) -> Iterator[str]:
        row = self.explanation.kernel
        yield self._paint(shorten(printable(row.demangled), 2 * self.width), _BOLD)
        facts = [row.configuration, row.target, f"wave{row.wavefront_size}" if row.wavefront_size else None]
        facts += [f"{counted(self.explanation.size, 'byte')} of code", row.source]
        yield self._paint(printable(" · ".join(filter(None, facts))), _FAINT)

    def _occupancy(self) -> Iterator[str]:
        explanation = self.explanation
        row = explanation.kernel
        text = wording.occupancy_text(
            row.occupancy, explanation.max_waves, explanation.limits, row.occupancy_is_upper_bound
        )
        yield from self._section("Occupancy", text)
        amounts = [wording.amount_text(limit) for limit in explanation.limits]
        for limit, amount in zip(explanation.limits, amounts, strict=True):
            bar = "■" * limit.waves + "·" * ((explanation.max_waves or 0) - limit.waves)
            name = wording.RESOURCES[limit.resource].removesuffix(" size")
            line = f"  {name:10}{amount:{max(map(len, amounts))}}  {bar} {limit.waves:2}"
            yield self._paint(line + " ◀", _YELLOW) if limit in causes_among(explanation.limits) else line
        if explanation.next_wave:
            yield from self._section("Next wave" if row.occupancy else "To launch", f"takes {explanation.next_wave}")

    def _column(self, address: int) -> int | None:
        """None for an address in a function that the kernel calls."""
        offset, size = address - self.explanation.address, self.explanation.size
        return offset * self.columns // size if 0 <= offset < size else None

    def _plot(self) -> Iterator[str]:
        explanation = self.explanation
        yield from self._section("Live VGPRs", wording.peak_text(explanation))
        if not explanation.peak.total:
            return
        heights = [0] * self.columns
        ends = [*(one.address for one in explanation.live[1:]), explanation.address + explanation.size]
        for one, end in zip(explanation.live, ends, strict=True):
            for column in range(self._column(one.address) or 0, (self._column(end - 1) or 0) + 1):
                heights[column] = max(heights[column], one.total)
        top = wording.plot_top(explanation)
        eighths = [-(-height * 8 * _PLOT_HEIGHT // top) for height in heights]
        for level in reversed(range(_PLOT_HEIGHT)):
            label = f"{top} ┤" if level == _PLOT_HEIGHT - 1 else "│" if level else "0 ┤"
            bars = "".join(_EIGHTHS[min(max(height - 8 * level, 0), 8)] for height in eighths)
            yield self._paint(f"{label:>{_AXIS}}", _FAINT) + self._paint(bars.rstrip(), _CYAN)
        first, last = f"{explanation.address:#x}", f"{explanation.address + explanation.size:#x}"
        peak = self._column(explanation.peak.address) or 0
        yield self._paint(f"{'peak':>{_AXIS - 1}} ", _FAINT) + " " * peak + "▲"
        yield from self._loop_marks()
        yield from self._scratch_marks()
        yield self._paint(" " * _AXIS + first + last.rjust(max(self.columns - len(first), len(last) + 1)), _FAINT)

    def _loop_marks(self) -> Iterator[str]:
        for depth in range(1, _DEEPEST_DRAWN + 1):
            marks = [" "] * self.columns
            for loop in self.loops:
                first, last = self._column(loop.start), self._column(loop.end - 1)
                if loop.depth == depth and first is not None and last is not None:
                    room, number = last + 1 - first, str(loop.number)
                    mark = f"└{number:─^{room - 2}}┘" if room >= len(number) + 2 else number.ljust(room, "─")
                    marks[first : last + 1] = mark if len(mark) == room else "─" * room
            if line := "".join(marks).rstrip():
                yield self._paint(f"{'loops' * (depth == 1):>{_AXIS - 1}} ", _FAINT) + line

    def _scratch_marks(self) -> Iterator[str]:
        sites = wording.costliest(self.explanation)
        for label in ("stores", "loads"):
            columns = {self._column(address) for site in sites for address in getattr(site, label)}
            if line := "".join("•" if column in columns else " " for column in range(self.columns)).rstrip():
                yield self._paint(f"{label:>{_AXIS - 1}} ", _FAINT) + self._paint(line, _RED)

    def _scratch(self) -> Iterator[str]:
        explanation = self.explanation
        yield from self._section(wording.scratch_heading(explanation), wording.scratch_text(explanation))
        sites = wording.worst_first(explanation)
        rows: list[Sequence[object]] = [("where", "stores", "loads", "in loop", "kind")]
        for site in sites[:_MOST_SITES]:
            where = wording.place_text(site.place, explanation)
            rows.append(
                (
                    where,
                    len(site.stores),
                    len(site.loads),
                    f"#{site.loop}" if site.loop else "-",
                    wording.storage_text(site),
                )
            )
        yield from self._table("^>>><", rows) if sites else ()
        yield from self._more(len(sites) - _MOST_SITES, "other place")

    def _loops(self) -> Iterator[str]:
        explanation = self.explanation
        yield from self._section("Loops", f"{len(explanation.loops) or 'none'}")
        rows: list[Sequence[object]] = [("loop", "where", "total", *wording.MIX[1:])]
        for loop in self.loops:
            number = " " * min(loop.depth - 1, _DEEPEST_DRAWN) + str(loop.number)
            mix = (getattr(loop, name) or "-" for name in wording.MIX)
            rows.append((number, wording.place_text(loop.place, explanation), *mix))
        if self.loops:
            heading, *lines = self._table("<^>>>>>>", rows)
            yield heading
            for loop, line in zip(self.loops, lines, strict=True):
                yield line
                loads = f"loads: {wording.loads_text(loop)}" if loop.loads else ""
                yield from (" " * 8 + self._paint(part, _CYAN) for part in textwrap.wrap(loads, self.width - 8))
        yield from self._more(len(explanation.loops) - _MOST_LOOPS, "smaller loop")

    def _more(self, count: int, noun: str) -> Iterator[str]:
        if count > 0:
            yield self._paint(f"  and {counted(count, noun)}; --format json has all", _FAINT)

    def _rest(self) -> Iterator[str]:
        yield from self._section("Arguments", wording.arguments_text(self.explanation))
        for number, caveat in enumerate(self.explanation.caveats):
            yield from self._section("" if number else "Left out", caveat)
