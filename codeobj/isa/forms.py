"""Makes a row of the tables ready for use.

An operand depends on a few bits of its instruction. So each operand remembers its text and its registers by those
bits, and an instruction that has not been seen before costs one lookup for each operand.
"""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import cache, partial
from typing import Any

from hsamd.codeobj.isa import images, immediates, modifiers, operands
from hsamd.codeobj.isa.constants import LITERAL, LITERAL64
from hsamd.codeobj.isa.memo import Memo
from hsamd.codeobj.isa.table import InstructionSet, Row

_REGISTER_STYLES: dict[str, Callable[..., operands.Operand]] = {
    "register": operands.register,
    "vcc": operands.vcc,
    "preserved": operands.preserved,
    "exported": operands.exported,
    "image_data": images.image_data,
    "image_address": images.image_address,
}


class Kind(StrEnum):
    """The part of the GPU that an instruction is for."""

    SALU = "salu"
    VALU = "valu"
    MATRIX = "matrix"
    SMEM = "smem"
    LDS = "lds"
    GLOBAL = "global"
    SCRATCH = "scratch"
    FLAT = "flat"
    BUFFER = "buffer"
    IMAGE = "image"
    EXPORT = "export"
    WAIT = "wait"
    CONTROL = "control"
    INVALID = "invalid"


class Flow(StrEnum):
    """Where control goes after an instruction."""

    NEXT = "next"
    BRANCH = "branch"
    """To the target, or to the next instruction."""
    JUMP = "jump"
    INDIRECT = "indirect"
    """To an address in registers: a return, or a jump too far for a branch."""
    CALL = "call"
    TRAP = "trap"
    """To the trap handler, which may come back."""
    END = "end"
    FAULT = "fault"
    """Nowhere: the GPU refuses the instruction."""


class Field:
    """Bits of an instruction. `17:8+14:1>9+=256` is 8 bits from bit 17, bit 14 moved to bit 9, and 256."""

    def __init__(self, text: str) -> None:
        self.constant, self.runs = 0, []
        for part in text.split("+"):
            if part.startswith("="):
                self.constant = int(part[1:])
            else:
                start, width, *to = map(int, part.replace(">", ":").split(":"))
                self.runs.append((start, (1 << width) - 1, sum(to)))
        self.mask = self.spread(-1)

    def of(self, word: int) -> int:
        value = self.constant
        for start, ones, to in self.runs:
            value |= (word >> start & ones) << to
        return value

    def spread(self, value: int) -> int:
        return sum((value >> to & ones) << start for start, ones, to in self.runs)


Lookup = tuple[dict[int, Any], int]
"""Gives its result as `memo[word & mask]`."""


class Slot:
    """The place of one operand."""

    def __init__(self, isa: InstructionSet, line: str) -> None:
        style, *settings = line.split()
        self.style = style
        self.fields: dict[str, Field] = {}
        fixed: dict[str, int | str] = {}
        for key, _, value in (setting.partition("=") for setting in settings):
            if value.startswith("@"):
                self.fields[key] = _field(value[1:])
            else:
                fixed[key] = int(value) if value.isdigit() else value
        self.settings = fixed
        self.names_registers = style in _REGISTER_STYLES
        show = _REGISTER_STYLES.get(style) or getattr(modifiers, style, None) or getattr(immediates, style)
        self._show = partial(show, isa, **fixed)
        self.literals = self._literal_marks(isa)
        self._own_mask = self._mask_without("literal")
        self.text: Lookup = Memo(self._text), self._mask_without()
        self.registers: Lookup = (
            Memo(lambda bits: self.show(bits).registers),
            self._mask_without("literal", "stated", "negated", "absolute", "extended"),
        )

    def show(self, word: int) -> Any:
        return self._show(**{key: field.of(word) for key, field in self.fields.items()})

    def _text(self, bits: int) -> str:
        if not self.names_registers:
            return str(self.show(bits))
        if bits & ~self._own_mask and not any(bits & mask == mark for mask, mark, _ in self.literals):
            return str(self.text[0][bits & self._own_mask])  # the literal is another operand's
        return str(self.show(bits).text)

    def _mask_without(self, *keys: str) -> int:
        mask = 0
        for key, field in self.fields.items():
            mask |= 0 if key in keys else field.mask
        return mask

    def _literal_marks(self, isa: InstructionSet) -> list[tuple[int, int, int]]:
        """A mask, the bits under it that announce a literal, and that literal's size."""
        field = self.fields.get("bits")
        if not field or "literal" not in self.fields or field.constant & 256:
            return []
        codes = {LITERAL: 4, LITERAL64: 8} if "literal64" in isa.features else {LITERAL: 4}
        return [(field.spread(511), field.spread(code), size) for code, size in codes.items()]


_field = cache(Field)
_slot = cache(Slot)


class Form:
    """An instruction with its operands left open."""

    __slots__ = (
        "bits", "flow", "implicit_reads", "implicit_writes", "kind", "literals", "mask", "mnemonic", "read",
        "shown", "size", "slots", "text_end", "traits", "written",
    )  # fmt: skip

    def __init__(self, isa: InstructionSet, row: Row) -> None:
        self.mask, self.bits, self.size = row.mask, row.bits, row.size
        self.mnemonic, _, second = row.mnemonic.partition(" ")
        facts, text, *lines = row.layout.split("\n")
        kind, flow, *traits = facts.split()
        self.kind, self.flow = Kind(kind), Flow(flow)
        self.traits = frozenset(trait for trait in traits if "=" not in trait)
        implicit = dict(trait.split("=") for trait in traits if "=" in trait)
        self.implicit_reads, self.implicit_writes = (
            _implicit(isa, implicit.get(key, "")) for key in ("reads", "writes")
        )
        described = [line.split(None, 2) for line in lines]
        self.slots = {name: _slot(isa, line) for name, _, line in described}
        self.read: list[Lookup] = [self.slots[name].registers for name, access, _ in described if "r" in access]
        self.written: list[Lookup] = [self.slots[name].registers for name, access, _ in described if "w" in access]
        marks = [mark for slot in self.slots.values() for mark in slot.literals]
        self.literals = sorted(((mask, bits, row.size + size) for mask, bits, size in marks), key=lambda mark: mark[2])
        parts = re.split(r"\{(\w+)\}", self.mnemonic + text.removeprefix(" text").replace("{second}", second))
        self.shown = [(before, *self.slots[name].text) for before, name in zip(parts[::2], parts[1::2], strict=False)]
        """Each operand's lookup, after the text that stands before it."""
        self.text_end = parts[-1]


@cache
def _implicit(isa: InstructionSet, names: str) -> int:
    return sum(operands.implicit(isa, name) for name in names.split(","))
