"""Reads the generated tables. docs/decoder.md describes their format.

A table has thousands of forms and a program uses a few hundred, so every part is parsed only when it is first needed.
"""

import pkgutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from typing import NamedTuple


class RegisterClass(NamedTuple):
    """The registers that an operand may name."""

    name: str
    starts: dict[str, range]
    """By register file."""
    special: frozenset[str]


class Row(NamedTuple):
    """One form: the instructions whose bits under `mask` are `bits`."""

    mask: int
    bits: int
    size: int
    rank: int
    mnemonic: str
    layout: str


class InstructionSet:
    """What one GPU understands in one wave size."""

    def __init__(self, table: str, generation: int, gpu: str, wave: int, features: frozenset[str]) -> None:
        self.table, self.generation, self.gpu, self.wave, self.features = table, generation, gpu, wave, features
        head, *sections = _read(table).split("\n\n== ")
        self._head = head
        self._sections = {int(section[:6], 2): section for section in sections}

    def __repr__(self) -> str:
        return f"<InstructionSet {self.gpu} wave{self.wave}>"

    def rows(self, prefix: int) -> list[Row]:
        """The forms whose first word starts with these six bits."""
        rows = []
        for block in self._sections.get(prefix, "").split("\n\nlayout ")[1:]:
            listed, _, layout = block.partition("\n is ")
            heading, *lines = listed.split("\n")
            rank, size, mask = heading.split()
            shared = int(size), int(rank)
            for line in self._own(lines):
                bits, _, mnemonic = line.partition(" ")
                rows.append(Row(int(mask, 16), int(bits, 16), *shared, mnemonic, layout))
        return rows

    @cached_property
    def shortest_sizes(self) -> list[int]:
        """For each value of an instruction's fourth byte, the fewest words that it can have, or 0."""
        return [int(digit) for digit in next(self._facts("sizes"))]

    @cached_property
    def names(self) -> dict[str, dict[int, str]]:
        """Of hardware registers, messages, export targets and buffer formats."""
        names: dict[str, dict[int, str]] = defaultdict(dict)
        for line in self._facts("name"):
            kind, value, name = line.split(" ", 2)
            names[kind][int(value)] = name
        return names

    def register_class(self, key: str) -> RegisterClass:
        name, *members = next(self._facts(f"class {key}")).split()
        starts = {}
        for member in members:
            file, _, extent = member.partition(":")
            if extent:
                last, step = extent.split("/")
                starts[file] = range(0, int(last) + 1, int(step))
        return RegisterClass(name, starts, frozenset(member for member in members if ":" not in member))

    def _facts(self, start: str) -> Iterator[str]:
        return self._own([rest.partition("\n")[0] for rest in self._head.split(f"\n{start} ")[1:]])

    def _own(self, lines: list[str]) -> Iterator[str]:
        us = {self.gpu, f"{self.gpu}/{self.wave}"}
        for line in lines:
            text, _, audience = line.partition(" @ ")
            if not audience or not us.isdisjoint(audience.split()):
                yield text


def instruction_set(gpu: str, wave: int | None = None) -> InstructionSet | None:
    """None if the tables do not have the GPU. A wave size that the GPU lacks gives way to its usual one."""
    if gpu not in _gpus():
        return None
    table, generation, like, waves, *features = _gpus()[gpu]
    sizes = [int(size) for size in waves.split(",")]
    return _load(table, int(generation), like, wave if wave and wave in sizes else sizes[0], frozenset(features))


def decodable_gpus() -> Collection[str]:
    return _gpus().keys()


_load = cache(InstructionSet)


@cache
def _gpus() -> dict[str, list[str]]:
    rows = [line.split() for line in _read("gpus").splitlines() if not line.startswith("#")]
    return {name: facts for name, *facts in rows}


@cache
def _read(table: str) -> str:
    return (pkgutil.get_data(__package__ or "", f"tables/{table}.txt") or b"").decode().replace("\r", "").rstrip()
