"""Rules on how metadata is spelt in assembly or YAML, where LLVM's assembler reads it otherwise than hsamd."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hsamd.schemas.encodings.yaml import scalars
from hsamd.schemas.findings import Finding, declare
from hsamd.schemas.metadata.document import MAX_NESTING, KeyPath, is_v2

if TYPE_CHECKING:
    from hsamd.schemas.encodings.text import MetadataText

UNTAGGED_STRING = declare("untagged-string", "warning")


def check_text(text: "MetadataText") -> list[Finding]:
    # V2's reader knows each key's type, and JSON is not for the assembler.
    if is_v2(text.document) or all(part.is_json for part in text.parts):
        return []
    return [
        UNTAGGED_STRING.at(path, f"is '{string}', which {misreading}, even in quotes; write !str before it")
        for path, string in _strings(text.document, ())
        if (misreading := _misreading(string)) and _is_untagged(text, path)
    ]


def _strings(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list) and len(path) < MAX_NESTING:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(member, (*path, step))


def _misreading(string: str) -> str | None:
    if string in ("true", "false"):
        return "llvm-mc reads as a boolean"
    if string in scalars.BOOLEAN_WORDS:
        return "llvm-mc 14 to 19 read as a boolean"
    return "llvm-mc reads as a number" if scalars.reads_as_number(string) else None


def _is_untagged(text: "MetadataText", path: KeyPath) -> bool:
    from hsamd.schemas.encodings.yaml.tree import member, resolved  # Checking a code object needs no YAML parser.

    part, inner = text.locate(path)
    if part.is_json:
        return False
    node = part.root
    for step in inner:
        found = member(resolved(node), step)
        if found is None:
            return False
        node = found[1]
    return getattr(resolved(node), "tag", "") is None
