"""Instructions as plain values, for programs that use hsamd."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.code import Reader
from hsamd.codeobj.isa.decoder import Decoder, Operation
from hsamd.codeobj.isa.forms import Flow, Kind


class Instruction(NamedTuple):
    address: int
    encoding: bytes
    text: str
    """As `llvm-objdump` writes it."""
    mnemonic: str
    kind: Kind
    flow: Flow
    target: int | None
    """The address that it branches to or calls, if the instruction states one."""
    reads: tuple[str, ...]
    """Each register on its own, such as `s4`, `v0` or `vcc_lo`, whether the text names it or not."""
    writes: tuple[str, ...]


def instructions(decoder: Decoder, code: bytes, address: int = 0) -> Iterator[Instruction]:
    for _, encoding, text, mnemonic, kind, flow, jump, reads, writes in _reader(decoder).described(code)[1]:
        target = None if jump is None else address + jump
        # A named tuple's own constructor is Python code, and three times as slow.
        yield tuple.__new__(Instruction, (address, encoding, text, mnemonic, kind, flow, target, reads, writes))
        address += len(encoding)


def _at_zero(operation: Operation) -> Instruction:
    form, text = operation.form, operation.text
    used = registers.names(operation.reads), registers.names(operation.writes)
    return Instruction(0, operation.encoding, text, text.partition(" ")[0], form.kind, form.flow, operation.jump, *used)


@cache
def _reader(decoder: Decoder) -> Reader[Instruction]:
    return Reader(decoder, _at_zero)
