"""Absolute limits on the figures of kernels, such as `occupancy>=2`."""

import operator
import re
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from hsamd.analysis.resources import KernelRow
from hsamd.schemas.errors import InputError, did_you_mean

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_TEXT = ("source", "target", "name", "demangled", "limiter", "configuration")
_COLUMNS = [*(name for name in KernelRow._fields if name not in _TEXT), "spills", "waves"]
_WORDS = {"no": 0, "false": 0, "yes": 1, "true": 1}


class Requirement(NamedTuple):
    column: str
    comparison: str
    limit: int

    def __str__(self) -> str:
        return f"{self.column}{self.comparison}{self.limit}"

    @staticmethod
    def parse(text: str) -> "Requirement":
        match = re.fullmatch(r"\s*(\w+)\s*(<=|>=|==?|<|>|!=)\s*([0-9]{1,20}|no|yes|false|true)\s*", str(text).lower())
        if not match:
            hint = "a column, one of < <= == != >= >, and a whole number, in quotes for the shell"
            raise InputError(f"'{text}' is no requirement; expected one like 'occupancy>=2': {hint}")
        column, comparison, limit = match.groups()
        if column not in _COLUMNS:
            hint = did_you_mean(column, _COLUMNS) or f"; there are {', '.join(_COLUMNS)}"
            raise InputError(f"'{text}': there is no figure '{column}'{hint}")
        return Requirement(column, "==" if comparison == "=" else comparison, int(_WORDS.get(limit, limit)))

    def why_unmet(self, row: KernelRow) -> str | None:
        """It is met only if it holds for every value that the figure may have."""
        column = "occupancy" if self.column == "waves" else self.column
        value = total_spills(row) if column == "spills" else getattr(row, column)
        if value is None:
            return f"{self.column} is not known"
        least, most, words = value, value, str(int(value))
        if row.occupancy_is_upper_bound and column == "occupancy":
            least, words = 0, f"at most {value}, since it takes dynamic LDS, whose size --dynamic-lds can give"
        elif row.occupancy_is_upper_bound and column == "lds":
            most, words = inf, f"{value} and dynamic LDS, whose size --dynamic-lds can give"
        elif row.dynamic_stack and column == "scratch":
            most, words = inf, f"{value} and a dynamic stack"
        if self.comparison == "!=":
            is_met = not least <= self.limit <= most
        else:
            compare = _COMPARISONS[self.comparison]
            is_met = compare(least, self.limit) and compare(most, self.limit)
        return None if is_met else f"{self.column} is {words}"


class Breach(NamedTuple):
    row: KernelRow
    requirement: str
    message: str
    """Such as "occupancy is 1"."""


def total_spills(row: KernelRow) -> int | None:
    if row.vgpr_spills is None and row.sgpr_spills is None:
        return None
    return (row.vgpr_spills or 0) + (row.sgpr_spills or 0)


def breaches(rows: Iterable[KernelRow], requirements: list[Requirement], dynamic_lds: int | None) -> Iterator[Breach]:
    for row in rows:
        launched = row._replace(lds=row.lds + dynamic_lds) if dynamic_lds and row.lds is not None else row
        for requirement in requirements:
            if message := requirement.why_unmet(launched):
                yield Breach(row, str(requirement), message)
