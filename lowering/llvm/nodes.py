"""Metadata nodes: the tuples in which OpenCL's argument information, module flags and printf formats are kept."""

from typing import NamedTuple

from hsamd.lowering.llvm.module import Module
from hsamd.lowering.llvm.tokens import Tokens, as_integer, unquoted
from hsamd.lowering.llvm.types import Scalar, Type, parse_type
from hsamd.schemas.errors import InputError


class Constant(NamedTuple):
    type: Type
    value: str
    """The first token of it."""


class Node(NamedTuple):
    """The place of a node's text. It is read on demand, since nodes form cycles and most are debug information."""

    start: int
    end: int


Operand = str | Constant | Node | None


def read_operand(module: Module, tokens: Tokens) -> Operand:
    start = tokens.position
    if tokens.accept("null"):
        return None
    if tokens.next.startswith('!"'):
        return unquoted(tokens.take())
    if statement := module.nodes.get(tokens.next):
        tokens.take()
        return Node(statement.start, statement.end)
    if tokens.next.startswith("!"):
        tokens.take()
        tokens.skip()
        return Node(start, len(module.text))
    constant = Constant(parse_type(tokens), tokens.skip())
    while tokens.next not in (",", "}"):
        tokens.skip()
    return constant


def operands_of(module: Module, node: Operand) -> list[Operand]:
    if not isinstance(node, Node):
        raise InputError("expected a metadata node")
    return module.once(node, lambda: _read_operands(module, node))


def _read_operands(module: Module, node: Node) -> list[Operand]:
    tokens = Tokens(module.text, *node)
    tokens.accept("=")
    tokens.accept("distinct")
    tokens.expect("!")
    return tokens.braced(lambda: read_operand(module, tokens))


def named_tuples(module: Module, name: str) -> list[list[Operand]] | None:
    """The operands of each node that `!name` lists, or None if the module has no such list."""
    if name not in module.named_metadata:
        return None
    tuples = []
    for statement in module.named_metadata[name]:
        with module.at(statement.start, f"!{name}"):
            tuples += [operands_of(module, node) for node in operands_of(module, Node(statement.start, statement.end))]
    return tuples


def unsigned(operand: Operand) -> int:
    if isinstance(operand, Constant) and isinstance(operand.type, Scalar):
        value = {"true": 1, "false": 0}.get(operand.value, as_integer(operand.value))
        if value is not None:
            return value % (1 << min(operand.type.bits, 64))
    raise InputError("expected an integer in its metadata")


def string(operand: Operand) -> str:
    if not isinstance(operand, str):
        raise InputError("expected a string in its metadata")
    return operand
