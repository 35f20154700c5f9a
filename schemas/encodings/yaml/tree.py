"""YAML text as a tree of nodes that remember their place, built from the C parser's events."""

from typing import Any

import yaml
from yaml import YAMLError, events

from hsamd.schemas.errors import MetadataError, NotSupportedError
from hsamd.schemas.metadata.document import MAX_NESTING, TOO_DEEP, KeyPath

MAX_ALIASED_NODES = 2_000_000


class Collection:
    """A sequence, or a map whose items alternate between key and value."""

    __slots__ = ("anchor", "end_mark", "flow_style", "height", "is_map", "items", "start_mark", "weight")

    def __init__(self, event: Any) -> None:
        self.is_map = type(event) is events.MappingStartEvent
        self.flow_style: bool = event.flow_style
        self.anchor: str | None = event.anchor
        self.start_mark = self.end_mark = event.start_mark
        self.items: list[Node] = []
        self.weight = 1
        """The number of nodes in here once aliases are expanded."""
        self.height = 1

    def pairs(self) -> "zip[tuple[Node, Node]]":
        return zip(self.items[::2], self.items[1::2], strict=True)


class Alias:
    __slots__ = ("end_mark", "start_mark", "target")

    def __init__(self, event: Any, target: "Node") -> None:
        self.start_mark, self.end_mark, self.target = event.start_mark, event.end_mark, target


Node = Any
"""A `Collection`, an `Alias`, or the parser's scalar event."""


def compose(text: str, first_line: int = 1) -> list[Node]:
    """The root of each document in a text that starts at line `first_line` of its file."""
    if not hasattr(yaml, "CBaseLoader"):
        raise NotSupportedError(
            "reading YAML needs a PyYAML that was built with libyaml, as its wheels are:"
            " pip install --force-reinstall --only-binary :all: PyYAML"
        )
    try:
        return _compose(iter(yaml.CBaseLoader(text).get_event, None), first_line)
    except UnicodeEncodeError as error:
        raise MetadataError(f"line {first_line + text.count(chr(10), 0, error.start)}: not UTF-8 text") from error
    except YAMLError as error:
        raise _syntax_error(error, text, first_line) from error


def _compose(stream: Any, first_line: int) -> list[Node]:
    roots: list[Node] = []
    items = roots
    open_collections: list[Collection] = []
    anchors: dict[str, Node] = {}
    aliased = 0
    for event in stream:
        kind = type(event)
        if kind is events.ScalarEvent:
            items.append(event)
            if event.anchor:
                anchors[event.anchor] = event
            continue
        if kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
            node: Node = Collection(event)
            items.append(node)
            open_collections.append(node)
            items = node.items
        elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
            node = open_collections.pop()
            node.end_mark = event.end_mark
            node.weight += len(node.items)
            if node.anchor:
                anchors[node.anchor] = node
            items = open_collections[-1].items if open_collections else roots
        elif kind is events.AliasEvent:
            if event.anchor not in anchors:
                raise MetadataError(f"line {first_line + event.start_mark.line}: '*{event.anchor}' has no anchor above")
            node = anchors[event.anchor]
            items.append(Alias(event, node))
            aliased += getattr(node, "weight", 1)
        else:
            continue
        if open_collections and type(node) is Collection and node is not open_collections[-1]:
            parent = open_collections[-1]
            parent.weight += node.weight
            parent.height = max(parent.height, node.height + 1)
        if len(open_collections) + getattr(node, "height", 0) > MAX_NESTING:
            raise MetadataError(f"line {first_line + event.start_mark.line}: {TOO_DEEP}")
        if aliased > MAX_ALIASED_NODES:
            line = first_line + event.start_mark.line
            raise MetadataError(f"line {line}: aliases expand to more than {MAX_ALIASED_NODES:,} values")
    return roots


def _syntax_error(error: Any, text: str, first_line: int) -> MetadataError:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        line = first_line + text.encode()[: getattr(error, "position", 0)].count(b"\n")
        return MetadataError(f"line {line}: not valid YAML: {getattr(error, 'reason', error)}")
    source_line = [*text.split("\n"), ""][mark.line :][:1] or [""]
    cause = error.problem
    if "\t" in source_line[0][: mark.column + 1]:
        cause = "a tab is used for indentation; use spaces"
    elif error.context_mark and error.context_mark.line != mark.line:
        cause += f" {error.context} that starts on line {first_line + error.context_mark.line}"
    return MetadataError(f"line {first_line + mark.line}: not valid YAML: {cause}")


def resolved(node: Node) -> Node:
    return node.target if type(node) is Alias else node


def member(node: Node, step: Any) -> tuple[Node, Node] | None:
    """The key and value that a map itself states for `step`, or a sequence's item twice."""
    if type(node) is not Collection:
        return None
    if node.is_map:
        return next(((key, value) for key, value in node.pairs() if getattr(key, "value", None) == str(step)), None)
    return (node.items[step],) * 2 if isinstance(step, int) and step < len(node.items) else None


def line_offset(root: Node, path: KeyPath) -> int:
    """Lines from the start of the text to the place, or to the nearest place above it that the text states."""
    nearest = node = root
    for step in path:
        found = member(resolved(node), step)
        if found is None:
            break
        nearest, node = found
    return int(nearest.start_mark.line)
