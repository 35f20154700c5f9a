"""Inline assembly, which llvmlite can print but not encode."""

import re

from hsamd.lowering.assembler.source import Settings, assemble
from hsamd.schemas.errors import AssemblyError, CompileError, NotSupportedError

_TEMPLATE = re.compile(r'( asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*)"([^"]+)"')
_LINE_BREAK = re.compile(r"\\0[AD]")


def without_comments(printed: str) -> str:
    """A template that is only comments becomes empty. It stays a barrier, and needs no assembler."""

    def emptied(found: re.Match[str]) -> str:
        lines = (line.replace("\\09", " ").strip() for line in _LINE_BREAK.split(found[2]))
        return f'{found[1]}""' if all(not line or line.startswith((";", "//")) for line in lines) else found[0]

    return _TEMPLATE.sub(emptied, printed)


def assembled(module: str) -> bytes:
    """The relocatable object for the assembly of a whole module."""
    try:
        return assemble(module, "inline assembly", Settings(), has_lines=False)
    except (AssemblyError, NotSupportedError) as error:
        raise CompileError(f"inline assembly: {error}") from None
