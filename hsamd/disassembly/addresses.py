"""Finds the code at an address, in the forms that a fault, a debugger or a profile gives it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hsamd.analysis.names import name_matches
from hsamd.codeobj.kernel import Function, Program
from hsamd.disassembly.layout import Stretch
from hsamd.schemas.errors import InputError

_NUMBER = r"0[xX][0-9a-fA-F]{1,32}|[0-9][0-9a-fA-F]{0,31}"
_DIFFERENCE = re.compile(rf"({_NUMBER})(?:\s*-\s*({_NUMBER}))?")
_SUM = re.compile(rf"(.*?)(?:\s*\+\s*({_NUMBER}))?", re.DOTALL)
_LARGEST_OBJECT = 1 << 32


class Address(NamedTuple):
    name: str | None
    """A function's, or a glob. Without one, `offset` is an address of the ELF file."""
    offset: int

    @staticmethod
    def parse(given: int | str) -> "Address":
        text = str(given).strip()
        if text.startswith("<") and text.endswith(">"):
            text = text[1:-1]
        if match := _DIFFERENCE.fullmatch(text):
            address = _number(match[1]) - _number(match[2])
            if address < 0:
                raise InputError(f"'{text}' is below zero; the load base goes after the PC")
            return Address(None, address)
        if isinstance(given, str) and (match := _SUM.fullmatch(text)) and re.match(r"[^\d+-]", match[1]):
            return Address(match[1], _number(match[2]))
        raise InputError(f"'{text}' is no address; expected one such as 0x1720, saxpy+0x20 or PC-BASE")

    def __str__(self) -> str:
        return f"{self.name}+{self.offset:#x}" if self.name else f"{self.offset:#x}"

    def may_be_in(self, program: Program) -> bool:
        """From the section headers alone."""
        return bool(self.name) or any(self.offset in addresses for addresses in program.code_ranges.values())

    def starts(self, stretches: list[Stretch]) -> Iterator[tuple[Function, int]]:
        """The functions that it may be in, each with the offset that it would have."""
        for function, others, is_descriptor in stretches:
            if is_descriptor:
                continue
            if not self.name:
                if 0 <= self.offset - function.address < function.size:
                    yield function, self.offset - function.address
                continue
            for one in (function, *others):
                if one.name and name_matches(one.name, self.name):
                    yield one._replace(size=min(one.size, function.size)), self.offset
                    break

    def advice(self) -> str:
        if self.name or self.offset < _LARGEST_OBJECT:
            return ""
        return f"; for the PC of a running program, take off the code object's load base: {self}-BASE"


def _number(text: str | None) -> int:
    """Digits alone are decimal, unless they start with 0 as those of `llvm-objdump` do."""
    return int(text, 10 if text.isdigit() and text[0] != "0" else 16) if text else 0
