"""An index of a module's types, globals, attribute groups and metadata. Each is read only when it is asked for."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar

from hsamd.lowering.llvm.statements import CUT_SHORT, Statement, iter_statements, line_at, without_comments
from hsamd.lowering.llvm.tokens import NAME, STRING, Tokens, unquoted
from hsamd.lowering.llvm.types import Type, TypeLayout, parse_type
from hsamd.schemas.errors import Error, InputError

Attributes = dict[str, str]
"""By name. An attribute without a value has the empty string."""

# With the sigils outside the groups, `re` can skip to the next sigil or quote, which is three times as fast.
_GLOBAL = re.compile(rf"{STRING}|@({NAME})")
_NODE_USE = re.compile(rf"{STRING}|!([0-9]+)")
_KERNEL_CONVENTION = re.compile(r"\b(?:amdgpu_kernel|spir_kernel|cc\s*(?:91|76))\b")
_T = TypeVar("_T")


class Function(NamedTuple):
    name: str
    statement: Statement
    prefix: str
    """The linkage, calling convention and return type."""
    name_token: str
    after_name: int

    @property
    def is_defined(self) -> bool:
        return self.statement.head == "define"

    @property
    def is_kernel(self) -> bool:
        return bool(_KERNEL_CONVENTION.search(self.prefix))

    @property
    def header_end(self) -> int:
        return self.statement.last_brace if self.is_defined else self.statement.end


class Module:
    def __init__(self, source: str) -> None:
        self.text = without_comments(source)
        self.triple = ""
        self.is_printed_by_llvm = source.lstrip().startswith("; ModuleID")
        self.functions: dict[str, Function] = {}
        self.variables: dict[str, Statement] = {}
        """Aliases too."""
        self.nodes: dict[str, Statement] = {}
        self.named_metadata: dict[str, list[Statement]] = {}
        self.attribute_groups: dict[str, Attributes] = {}
        self._types: dict[str, Statement] = {}
        self._known: dict[Hashable, Any] = {}
        self.memory_layout = TypeLayout(self._definition_of)
        self.value_layout = TypeLayout(self._definition_of, split_fat_pointers=True)
        for statement in iter_statements(self.text):
            try:
                self._add(statement)
            except Error as error:
                raise error.within(line_at(self.text, statement.start)) from None
        self._require_every_node()

    def once(self, key: Hashable, read: Callable[[], _T]) -> _T:
        """What `read` gave the first time. Kernels share metadata nodes, and a template's instances whole headers."""
        if key not in self._known:
            self._known[key] = read()
        known: _T = self._known[key]
        return known

    def tokens(self, statement: Statement) -> Tokens:
        """What follows the head, and the = after a name."""
        tokens = Tokens(self.text, statement.start, statement.end)
        tokens.accept("=")
        return tokens

    @contextmanager
    def at(self, position: int, place: str = "") -> Iterator[None]:
        """Errors raised in here get the line of `position`, and then `place`."""
        try:
            yield
        except Error as error:
            raise (error.within(place) if place else error).within(line_at(self.text, position)) from None

    def at_named(self, name: str) -> AbstractContextManager[None]:
        return self.at(self.named_metadata[name][0].start, f"!{name}")

    def globals_in(self, start: int, end: int) -> list[str]:
        """The name in each mention of a global."""
        return [unquoted(token) for token in _GLOBAL.findall(self.text, start, end) if token]

    def _add(self, statement: Statement) -> None:
        head = statement.head
        if head[0] == "!":
            self._require_ending(statement, "})")
            if head[1:].isdigit():
                self.nodes[head] = statement
            else:
                self.named_metadata.setdefault(unquoted(head), []).append(statement)
        elif head[0] == "@":
            self.variables[unquoted(head)] = statement
        elif head[0] == "%":
            self._types[unquoted(head)] = statement
        elif head in ("define", "declare"):
            self._add_function(statement)
        elif head == "attributes":
            self._add_attribute_group(statement)
        elif head == "source_filename":
            self.is_printed_by_llvm = True
        elif head.endswith("triple"):
            self.triple = unquoted(self.tokens(statement).take())

    def _add_function(self, statement: Statement) -> None:
        name = next((found for found in _GLOBAL.finditer(self.text, statement.start, statement.end) if found[1]), None)
        if name is None:
            raise InputError(f"a function has no @name; {CUT_SHORT}")
        function = Function(
            unquoted(name[0]), statement, self.text[statement.start : name.start()], name[0], name.end()
        )
        if function.is_defined:
            self._require_ending(statement, "}")
        if self.functions.setdefault(function.name, function) is not function:
            raise InputError(f"a second function is called '{function.name}'")

    def _add_attribute_group(self, statement: Statement) -> None:
        self._require_ending(statement, "}")
        tokens = self.tokens(statement)
        group = self.attribute_groups.setdefault(tokens.take(), {})
        tokens.expect("=")
        tokens.expect("{")
        while not tokens.accept("}"):
            read_attribute(tokens, group)

    def _require_ending(self, statement: Statement, endings: str) -> None:
        text = self.text[statement.start : statement.end].rstrip()
        if not text.endswith(tuple(endings)):
            found = text[-30:].rpartition("\n")[2].strip()
            raise InputError(f"expected '{statement.head}' to end with a bracket, found '{found}'; {CUT_SHORT}")

    def _require_every_node(self) -> None:
        """Metadata comes last in a file, so nodes that are missing show that more may be."""
        if missing := {f"!{number}" for number in set(_NODE_USE.findall(self.text)) if number} - self.nodes.keys():
            use = next(found for found in _NODE_USE.finditer(self.text) if found[0] in missing)
            raise InputError(f"{line_at(self.text, use.start())}: {use[0]} is not defined; {CUT_SHORT}")

    def _definition_of(self, name: str) -> Type:
        if name not in self._types:
            raise InputError(f"the type %{name} is not defined")
        tokens = self.tokens(self._types[name])
        tokens.expect("type")
        return parse_type(tokens)


def read_attribute(tokens: Tokens, into: Attributes) -> None:
    """Read `word`, `word(...)`, `"key"` or `"key"="value"`."""
    key = unquoted(tokens.skip())
    into[key] = unquoted(tokens.take()) if tokens.accept("=") else ""
