"""Changing values in metadata text while every other character stays where it is."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hsamd.schemas.encodings.text import MetadataText, Part
from hsamd.schemas.encodings.yaml.tree import Alias, Collection, Node, member
from hsamd.schemas.encodings.yaml.writer import to_flow
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import Document, KeyPath, describe_path, is_v2, same


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def edit_text(
    source: MetadataText, changes: Mapping[KeyPath, Any], expected: Document, removed: Sequence[KeyPath] = ()
) -> str:
    """The text with `changes` made and the keys at `removed` gone, which must then read as `expected`."""
    editors = {part: _Editor(part) for part in source.parts}
    for path, value in changes.items():
        part, inner = source.locate(path)
        editors[part].set(inner, value)
    edited = _spliced(source, editors.values())
    # One key at a time, since neighbours in a map share the comma between them.
    for key in dict.fromkeys(path[-1] for path in removed):
        editors = {part: _Editor(part) for part in edited.parts}
        for path in removed:
            if path[-1] == key:
                part, inner = edited.locate(path)
                editors[part].remove(inner)
        edited = _spliced(edited, editors.values())
    if not same(edited.document, expected):
        first = next(iter([*changes, *removed]))
        raise MetadataError(
            f"line {source.line_of(first)}: {describe_path(source.document, first)}: a YAML anchor shares this value"
            " with places that should not change; write the alias out first"
        )
    return edited.text


def _spliced(source: MetadataText, editors: "Iterable[_Editor]") -> MetadataText:
    pieces: list[str] = []
    position = 0
    for splice in sorted((s for editor in editors for s in editor.splices()), key=lambda s: s[:2]):
        pieces += source.text[position : splice.start], splice.text
        position = splice.end
    return MetadataText("".join(pieces) + source.text[position:]) if pieces else source


class _Editor:
    def __init__(self, part: Part) -> None:
        self.part = part
        text = part.excerpt.text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.line_starts = [0, *(match.end() for match in re.finditer("\r\n|[\n\r\x85\u2028\u2029]", text))]
        self.replacements: list[_Splice] = []
        self.additions: dict[Collection, Document] = {}

    def set(self, path: KeyPath, value: Any) -> None:
        node = self.part.root
        for depth, step in enumerate(path):
            found = member(node, step)
            if found is None:
                # Behind an alias there is nothing to edit; `edit_text` notices if its anchor did not change too.
                if type(node) is Collection and node.is_map:
                    pending = self.additions.setdefault(node, {})
                    for inner in path[depth:-1]:
                        pending = pending.setdefault(inner, {})
                    pending[path[-1]] = value
                return
            key, node = found
        self._replace(key, node, value)

    def remove(self, path: KeyPath) -> None:
        owner = key = node = self.part.root
        for step in path:
            if (found := member(node, step)) is None:
                return
            owner, (key, node) = node, found
        if not owner.is_map:
            raise MetadataError("an argument cannot be removed from a text; delete it in an editor")
        place = next((index for index, item in enumerate(owner.items) if item is key), None)
        if place is None:
            return
        text, line_start = self.part.excerpt.text, self.line_starts[key.start_mark.line]
        start, end, rest = self._index(key.start_mark), self._end_of(node), ""
        if not owner.flow_style and len(owner.items) == 2:
            rest = "{}"
        elif not owner.flow_style and not text[line_start:start].strip():
            following = bisect_right(self.line_starts, end)
            start, end = line_start, self.line_starts[following] if following < len(self.line_starts) else len(text)
        elif place + 2 < len(owner.items):
            end = self._index(owner.items[place + 2].start_mark)
        elif place:
            start = self._end_of(owner.items[place - 1])
        self.replacements.append(_Splice(start, end, rest))

    def _replace(self, key: Node, node: Node, value: Any) -> None:
        start, end, text = self._index(node.start_mark), self._end_of(node), self._format(value)
        if type(node) is not Alias and node.anchor:
            text = f"&{node.anchor} {text}"
        is_block = type(node) is Collection and not node.flow_style
        if (is_block or start == end) and key is not node:
            start, text = self._index(key.end_mark), f": {text}"
        self.replacements.append(_Splice(start, end, text))

    def splices(self) -> list[_Splice]:
        splices = list(self.replacements)
        # Where maps end at one place, the inner one's new keys must come first.
        for node in sorted(self.additions, key=lambda node: -node.start_mark.column):
            entries = [f"{self._format(key)}: {self._format(value)}" for key, value in self.additions[node].items()]
            if not node.items:
                place, text = self._index(node.end_mark) - 1, ", ".join(entries)
            else:
                place, last_key = self._end_of(node.items[-1]), node.items[-2].start_mark
                new_line = self.newline + " " * last_key.column
                if node.flow_style:
                    before_key = self.part.excerpt.text[self.line_starts[last_key.line] : self._index(last_key)]
                    separator = "," + (" " if before_key.strip() else new_line)
                else:
                    place += len(re.split(r"[\r\n]", self.part.excerpt.text[place : place + 4096], maxsplit=1)[0])
                    separator = new_line
                text = "".join(separator + entry for entry in entries)
            splices.append(_Splice(place, place, text))
        offset = self.part.excerpt.start
        return [_Splice(start + offset, end + offset, text) for start, end, text in splices]

    def _format(self, value: Any) -> str:
        return json.dumps(value) if self.part.is_json else to_flow(value, v2=is_v2(self.part.document))

    def _index(self, mark: Any) -> int:
        return int(self.line_starts[min(mark.line, len(self.line_starts) - 1)] + mark.column)

    def _end_of(self, node: Node) -> int:
        """The parser ends a block after the comments that follow it; we end it at its last value."""
        while type(node) is Collection and not node.flow_style:
            node = node.items[-1]
        end = self._index(node.end_mark)
        return len(self.part.excerpt.text[:end].rstrip()) if getattr(node, "style", None) in ("|", ">") else end
