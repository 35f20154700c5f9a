"""Finding the YAML in a text: a block of an assembly file, what LLVM's tools print, or a document under a title."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hsamd.schemas.errors import MetadataError

_BLOCK_START = r"^[ \t]*+\.(amdgpu_metadata|amd_amdgpu_hsa_metadata)\b.*\n"
_MARKER = r"(?:---|\.\.\.|```\w*)[ \t]*(?:#.*)?\r?$"
# Every alternative starts with its first character and looks behind only then, which lets a search skip ahead.
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?<![^\s\[{,]')(?:[^'\n]|'')*'"""
_ASSEMBLER_COMMENT = re.compile(rf"{_QUOTED}|#(?<!\S#).*|;[^\r\n]*|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_KEY_AFTER_END = re.compile(r"\.\.\.\s*^([ \t-]*\w*\.[\w.]+):\s", re.MULTILINE)
_PROSE = re.compile(r"(?:(?![ \t]*[{\[?&!]|.*:(?:\s|$)).*\n)*")


class Excerpt(NamedTuple):
    text: str
    """As long as its part of the file, with the assembler's comments blanked out."""
    start: int
    first_line: int
    in_assembly: bool


def find_documents(text: str, root_keys: str) -> list[Excerpt]:
    """Each stretch of YAML that has a key matching the pattern `root_keys`."""
    text = re.sub(r"\r(?!\n)", "\n", text)
    # Comments go first, so that a block that is commented out does not count.
    blanked = _ASSEMBLER_COMMENT.sub(_blank, text) if _find_line(_BLOCK_START, text, 0, len(text)) else ""
    blocks = list(_assembly_blocks(blanked))
    source = blanked if blocks else text
    excerpts = []
    line, counted = 1, 0
    for block_start, block_end in blocks or [(0, len(text))]:
        for start, end in _document_spans(source, block_start, block_end, root_keys):
            line, counted = line + text.count("\n", counted, start), start
            excerpts.append(Excerpt(source[start:end], start, line, bool(blocks)))
    return excerpts


def _find_line(pattern: str, text: str, start: int, end: int) -> re.Match[str] | None:
    """A search for a pattern that starts with `^`, which `re` would try at every character."""
    line = re.compile(pattern, re.MULTILINE)
    if first := line.match(text, start, end):
        return first
    before = re.compile(rf"\n(?={pattern})", re.MULTILINE).search(text, start, end)
    return before and line.match(text, before.end(), end)


def _blank(match: re.Match[str]) -> str:
    """Strings and YAML's own comments stay: they were matched so that nothing in them counts as a comment."""
    return re.sub(r"[^\r\n]", " ", match[0]) if match[0][0] in ";/" else match[0]


def _assembly_blocks(text: str) -> Iterator[tuple[int, int]]:
    position, has_macros = 0, ".macro" in text
    while opening := _find_line(_BLOCK_START, text, position, len(text)):
        closing = _find_line(rf"^[ \t]*+\.end_{opening[1]}\b", text, opening.end(), len(text))
        if closing is None:
            line = text.count("\n", 0, opening.start()) + 1
            raise MetadataError(f"line {line}: .{opening[1]} has no .end_{opening[1]}")
        if has_macros:
            _refuse_macro_parameters(text, opening.end(), closing.start())
        yield opening.end(), closing.start()
        position = closing.end()


def _refuse_macro_parameters(text: str, start: int, end: int) -> None:
    unquoted = re.sub(_QUOTED, lambda match: " " * len(match[0]), text[start:end])
    if parameter := re.search(r"(?<![%\w])\\[A-Za-z_]\w+", unquoted):
        line = text.count("\n", 0, start + parameter.start()) + 1
        raise MetadataError(
            f"line {line}: {parameter[0]} is a macro's parameter; assemble the file and read the object"
        )


def _document_spans(text: str, position: int, limit: int, root_keys: str) -> Iterator[tuple[int, int]]:
    root_key = re.compile(rf"""^([ \t]*)(?:(?:--- +)?\{{.*?)?["']?(?:{root_keys})["']?[ \t]*:""", re.MULTILINE)
    any_marker = re.compile(rf"^[ \t]*(?:AMDGPU Metadata: )?{_MARKER}\n?", re.MULTILINE)
    while key := root_key.search(text, position, limit):
        markers = list(any_marker.finditer(text, position, key.start()))
        if markers:
            start = markers[-1].end()
        else:
            prose = _PROSE.match(text, position, key.start())
            start = prose.end() if prose else position
        closing = _find_line(rf"^[ \t]{{0,{len(key[1])}}}+{_MARKER}", text, key.end(), limit)
        position = closing.start() if closing else limit
        stray = _KEY_AFTER_END.match(text, position, limit)
        if stray and not root_key.match(text, stray.start(1), limit):
            line = text.count("\n", 0, stray.start(1)) + 1
            raise MetadataError(f"line {line}: '{stray[1].strip()}' stands after the '...' that ends the document")
        yield start, position
