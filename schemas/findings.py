"""What a check finds."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Finding(NamedTuple):
    severity: Severity
    rule: str
    source: str
    """For metadata as text, `file:line`."""
    kernel: str | None
    message: str
