"""Which bytes of the kernarg segment a kernel makes use of.

Compilers merge loads across unused arguments, and the hardware preloads some. So a word counts only if the register
that it arrives in is read.
"""

from collections.abc import Iterator

from hsamd.analysis.explain.accesses import loads_of
from hsamd.analysis.explain.graph import Graph, spread
from hsamd.analysis.explain.origins import SCALAR, Origin, Origins, passes_on
from hsamd.codeobj.descriptor.fields import FIRST_PRELOADED, PRELOADED, Descriptor
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Flow, Kind
from hsamd.codeobj.isa.registers import places

_ADDRESS_IN_PACKET = range(40, 48)
"""`kernarg_address` in `hsa_kernel_dispatch_packet_t`."""
_SUBJECTS = {
    "kernargs": "the pointer to them",
    "dispatch": "the pointer to the dispatch packet, which has their address,",
}


class Untraceable(Exception):
    """Any argument may be read, for the reason given."""


def used_stretches(graph: Graph, descriptor: Descriptor, origins: dict[int, Origins]) -> list[range]:
    reads = [operation.reads & SCALAR for operation in graph.operations]
    for index in graph.reached:
        if index in graph.exits or graph.operations[index].form.mnemonic.startswith("s_movrel"):
            reads[index] = SCALAR
    # An indexed write may go to another register than the one that it names.
    writes = [0 if one.form.mnemonic.startswith("s_movrel") else one.writes & SCALAR for one in graph.operations]
    beyond = dict.fromkeys(graph.exits, SCALAR)
    live = spread(graph.with_returns(), graph.reached, reads, writes, beyond, backward=True)

    entry = graph.entries[-1]
    used = list(_preloaded(descriptor, live[entry] & ~writes[entry] | reads[entry]))
    for index in sorted(origins):
        for origin in sorted(origins[index], key=lambda origin: origin[:3]):
            if origin.source == "scratch" or not reads[index] >> origin.register & 1:
                continue
            stretches = _read_through(graph, index, origin, live[index])
            if stretches is None:
                raise Untraceable(f"{_SUBJECTS[origin.source]} {_fate(graph, index)} at {graph.address(index):#x}")
            if origin.source == "kernargs":
                used += stretches
            elif any(overlap(stretch, _ADDRESS_IN_PACKET) for stretch in stretches):
                raise Untraceable(f"their address is read from the dispatch packet at {graph.address(index):#x}")
    return used


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _preloaded(descriptor: Descriptor, live: int) -> Iterator[range]:
    first = descriptor.user_sgprs_before()
    for word in range(PRELOADED.read(descriptor)):
        if live >> first + word & 1:
            start = 4 * (FIRST_PRELOADED.read(descriptor) + word)
            yield range(start, start + 4)


def _read_through(graph: Graph, index: int, origin: Origin, live: int) -> list[range] | None:
    """What an instruction that reads a word of the pointer gets with it. None if that cannot be told."""
    operation = graph.operations[index]
    if index in graph.exits:
        return None
    if passes_on(operation):
        return []
    is_scalar = operation.form.mnemonic.startswith("s_load_") and not operation.registers("soffset")
    is_vector = operation.form.kind is Kind.GLOBAL and _is_zero(graph, index, operation.registers("vaddr"))
    base = list(places(operation.registers("sbase" if is_scalar else "saddr")))
    widths = loads_of(operation)
    if not ((is_scalar or is_vector) and widths and base[origin.word :][:1] == [origin.register]):
        return None
    if origin.word or origin.offset is None:
        return [] if origin.word else None
    start = origin.offset + (operation.field("offset") or 0)
    if is_vector:
        return [range(start, start + widths[0])]
    # Scalar loads of whole words ignore the two lowest bits of their address.
    start -= start % min(widths[0], 4)
    words = (start + 4 * word for word, place in enumerate(places(operation.writes)) if live >> place & 1)
    return [range(word, word + min(widths[0], 4)) for word in words]


def _is_zero(graph: Graph, index: int, register: int) -> bool:
    """Whether the straight code before an instruction clears a VGPR, as it does to load an argument of 16 bits."""
    while register and index not in graph.block_starts:
        index -= 1
        operation = graph.operations[index]
        if operation.writes & register:
            return _clears(operation, register)
    return False


def _clears(operation: Operation, register: int) -> bool:
    """A dual instruction has two halves, whose fields end in X and Y."""
    mnemonics = [half.split()[0] for half in operation.text.split("::")]
    return any(
        "_mov_b32" in mnemonic
        and operation.registers(f"vdst{half}") == register
        and operation.constant(f"src0{half}") == 0
        for mnemonic, half in zip(mnemonics, "XY" if mnemonics[1:] else [""], strict=True)
    )


def _fate(graph: Graph, index: int) -> str:
    operation = graph.operations[index]
    if index in graph.exits:
        return "may go to a function that is called" if operation.form.flow is Flow.CALL else "may go to other code"
    return "is indexed" if loads_of(operation) else f"goes into {operation.form.mnemonic}"
