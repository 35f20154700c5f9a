"""A function's header: its parameters, its attributes and the metadata attached to it."""

from dataclasses import dataclass, field

from hsamd.lowering.llvm.module import Attributes, Function, Module, read_attribute
from hsamd.lowering.llvm.nodes import Operand, read_operand
from hsamd.lowering.llvm.tokens import CLOSING, Tokens, unquoted
from hsamd.lowering.llvm.types import Type, parse_type


@dataclass
class IrParameter:
    position: int
    type: Type
    name: str = ""
    align: int | None = None
    byref: Type | None = None
    attributes: Attributes = field(default_factory=dict)


@dataclass(eq=False)
class Header:
    parameters: list[IrParameter] = field(default_factory=list)
    attributes: Attributes = field(default_factory=dict)
    attachments: dict[str, Operand] = field(default_factory=dict)
    undefined_groups: list[str] = field(default_factory=list)


def read_header(module: Module, function: Function) -> Header:
    return module.once(module.text[function.after_name : function.header_end], lambda: _read_header(module, function))


def _read_header(module: Module, function: Function) -> Header:
    header = Header()
    tokens = Tokens(module.text, function.after_name, function.header_end)
    place = f"{'kernel' if function.is_kernel else 'function'} '{function.name}'"
    with module.at(function.after_name, place):
        tokens.expect("(")
    while not tokens.accept(")"):
        with module.at(tokens.position, f"{place}, parameter {len(header.parameters)}"):
            if not tokens.accept("..."):
                header.parameters.append(_read_parameter(tokens))
            if tokens.next != ")":
                tokens.expect(",")
    with module.at(tokens.position, place):
        _read_tail(module, tokens, header)
    return header


def _read_parameter(tokens: Tokens) -> IrParameter:
    parameter = IrParameter(tokens.position, parse_type(tokens))
    while tokens.next not in (",", "") and tokens.next not in CLOSING:
        if tokens.next.startswith("%"):
            name = tokens.take()
            parameter.name = "" if name[1:].isdigit() else unquoted(name)
            break
        if tokens.accept("align"):
            in_parentheses = tokens.accept("(")
            parameter.align = tokens.count()
            if in_parentheses:
                tokens.expect(")")
        elif tokens.accept("byref"):
            tokens.expect("(")
            parameter.byref = parse_type(tokens)
            tokens.expect(")")
        else:
            read_attribute(tokens, parameter.attributes)
    return parameter


def _read_tail(module: Module, tokens: Tokens, header: Header) -> None:
    groups = []
    while tokens.next:
        if tokens.next.startswith("#"):
            groups.append(tokens.take())
        elif tokens.next.startswith("!"):
            kind = unquoted(tokens.take())
            header.attachments[kind] = read_operand(module, tokens)
        elif tokens.next in ("section", "partition", "gc"):
            tokens.take()
            tokens.take()
        else:
            read_attribute(tokens, header.attributes)
    # As in LLVM, a group overrides what the header itself says.
    for group in groups:
        if group in module.attribute_groups:
            header.attributes |= module.attribute_groups[group]
        else:
            header.undefined_groups.append(group)
