"""The executable sections as assembly, with a label for every distance."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby

from hsamd.codeobj.calls import calls_of
from hsamd.codeobj.descriptor.fields import ENTRY_ALIGNMENT
from hsamd.codeobj.isa.code import Code, Reader
from hsamd.codeobj.isa.decoder import Decoder, Operation
from hsamd.codeobj.kernel import Function, Place
from hsamd.disassembly.annotated import source_text
from hsamd.disassembly.labels import Labels
from hsamd.disassembly.reassembly import faithful
from hsamd.disassembly.references import LONG_JUMP, Reference, references, refusal, why_unmovable
from hsamd.disassembly.subject import Subject

_NOP = "  s_nop 0"
"""What `.p2align` fills code with."""
_FILLERS = {"  s_code_end": 0xBF9F0000, _NOP: 0xBF800000, "  .long 0x00000000": 0}
_FEWEST_FILLED = 8


class CodeText:
    """Constructing it names all that the code refers to."""

    def __init__(self, subject: Subject, labels: Labels, with_source: bool) -> None:
        self.program, self.labels = subject.program, labels
        self._operations: dict[int, dict[int, Operation]] = defaultdict(dict)
        self._operands: dict[int, str] = {}
        self._comments: dict[int, str] = {}
        self._sources: dict[int, list[str]] = {}
        self._inside_sums: set[int] = set()
        readers: dict[Decoder, Reader[Operation]] = {}
        read = []
        for function, *_ in subject.layout.stretches:
            decoder = subject.layout.decoder(function)
            reader = readers.setdefault(decoder, Reader(decoder, lambda operation: operation))
            code, operations = reader.described(bytes(self.program.code_of(function)))
            addresses = accumulate(map(len, code.encodings), initial=function.address)
            self._operations[function.section].update(zip(addresses, operations, strict=False))
            read.append((function, code))
        self._lines = self._spell()
        sums = [(function, one) for function, code in read for one in references(code, function.address)]
        self._inside_sums.update(address for _, one in sums for address in range(one.pc, one.end, 4))
        for function, reference in sums:
            self._name_sum(function.section, reference)
        for function, code in read:
            self._name_branches(function, code)
            self._comment(subject, function, code, with_source)

    def _spell(self) -> dict[Operation, str]:
        """The line of each distinct instruction."""
        first = {one: address for found in self._operations.values() for address, one in reversed(found.items())}
        unmovable = [(address, one.text, why) for one, address in first.items() if (why := why_unmovable(one))]
        if unmovable:
            address, text, why = min(unmovable)
            raise refusal(address, f"'{text}' {why}")
        good = faithful(self.program, first)
        return {one: f"  {text}" if (text := one.text, one.encoding) in good else _as_words(one) for one in first}

    def target(self, user: int, address: int, *, is_jump: bool) -> Place:
        """The place that the instruction or pointer at `user` leads to."""
        section = self.labels.section_at(address)
        if section is None or (is_jump and section not in self.program.code_ranges):
            raise refusal(user, f"the target {address:#x} is outside the object's code" + " and data" * (not is_jump))
        if section in self.program.code_ranges:
            if address not in self._operations[section] and address != self.program.code_ranges[section].stop:
                raise refusal(user, f"the target {address:#x} is inside an instruction")
            if address in self._inside_sums:
                raise refusal(user, f"the target {address:#x} is inside the instructions that work out an address")
            # It may be the start of a table of jumps, whose strides an edit would change.
            if not is_jump and (section, address) not in self.program.functions:
                raise refusal(user, f"the address {address:#x} is taken, which is code but no function's start")
        return section, address

    def _name_sum(self, section: int, reference: Reference) -> None:
        place = self.target(reference.start, reference.target, is_jump=reference.only_jumps)
        if place[0] != section and list(reference.literals.values()) == ["rel32@lo"]:
            raise refusal(reference.start, "the distance to another section has no literal for its upper half")
        symbol, plus, offset = self.labels.name(place).partition("+")
        pc = self.labels.name((section, reference.pc), local_only=True)
        for address, kind in reference.literals.items():
            # A relocation counts from its literal. The usual `+4` would break if code came between.
            self._set_operand(section, address, f"{symbol}@{kind}{plus}{offset}+(.+4-{pc})")

    def _name_branches(self, function: Function, code: Code) -> None:
        for offset, target in code.branches.items():
            address = function.address + offset
            place = self.target(address, function.address + target, is_jump=True)
            if place[0] != function.section:
                raise refusal(address, "a branch leads to another section")
            label, is_long = self.labels.name(place, local_only=True), len(code.at(offset).encoding) == LONG_JUMP
            self._set_operand(function.section, address, f"{label}-(.+{LONG_JUMP})" if is_long else label)

    def _set_operand(self, section: int, address: int, operand: str) -> None:
        operation = self._operations[section][address]
        # A small literal comes back as an inline constant, but a symbol in its place does not.
        if operation.jump is not None and self._lines[operation].startswith("  .long"):
            raise refusal(address, f"'{operation.text}' does not assemble to the same bytes")
        self._operands[address] = f"  {operation.text.rpartition(' ')[0]} {operand}"

    def _comment(self, subject: Subject, function: Function, code: Code, with_source: bool) -> None:
        far_jumps = calls_of(self.program, function, code).far_jumps
        for offset, names in subject.argument_loads(function, code, far_jumps).items():
            self._comments[function.address + offset] = f"  // {names}"
        last: list[str] = []
        for offset, frames in subject.lines(function, code).items() if with_source else ():
            if (lines := [f"// {line}" for line in source_text(frames)]) != last:
                self._sources[function.address + offset] = last = lines

    def mark(self, address: int) -> None:
        self._comments[address] = f"{self._comments.get(address, '')}  // <- {address:#x}"

    def lines(self, section: int) -> Iterator[str]:
        operations, end = self._operations[section], self.program.code_ranges[section].stop
        entries = self._entries(section)
        marked = self.labels.addresses(section) | entries.keys()
        if stray := marked - operations.keys() - {end}:
            raise refusal(min(stray), "a symbol or a kernel starts or ends where no instruction does")
        run: list[str] = []
        for address in (*operations, end):
            if address in marked:
                place, ending = (section, address), self.labels.after((section, address))
                if address in entries and not ending:
                    _drop_padding(run)
                yield from (*_filled(run), *ending, *entries.get(address, ()), *self.labels.before(place))
                run = []
            if address != end:
                run += self._sources.get(address, ())
                line = self._operands.get(address) or self._lines[operations[address]]
                run.append(line + self._comments.get(address, ""))
        yield from _filled(run)

    def _entries(self, section: int) -> dict[int, list[str]]:
        """The lines that keep each of a kernel's entries where the GPU expects it."""
        entries = {}
        for kernel in self.labels.kernels:
            if (entry := kernel.entry) and entry[0] == section:
                if entry[1] % ENTRY_ALIGNMENT:
                    raise refusal(entry[1], f"a kernel does not start at a multiple of {ENTRY_ALIGNMENT} bytes")
                entries[entry[1]] = ["", ".p2align 8"]
                second = entry[1] + ENTRY_ALIGNMENT
                if kernel.descriptor and kernel.descriptor.kernarg_preload and second in self._operations[section]:
                    # `.org` fails if the code before it has outgrown its room.
                    where = f".org {self.labels.name(entry)}+{ENTRY_ALIGNMENT}"
                    entries[second] = [".p2align 8", f"{where}  // the entry with preloaded arguments"]
        return entries


def _as_words(operation: Operation) -> str:
    data = operation.encoding
    if len(data) % 4:
        return f"  {operation.text}"
    words = ", ".join(f"{int.from_bytes(data[at : at + 4], 'little'):#010x}" for at in range(0, len(data), 4))
    return f"  .long {words}" + f"  // {operation.text}" * bool(operation.word)


def _drop_padding(run: list[str]) -> None:
    for _ in range(ENTRY_ALIGNMENT // 4 - 1):
        if run[-1:] == [_NOP]:
            run.pop()


def _filled(run: list[str]) -> Iterator[str]:
    for line, group in groupby(run):
        same = list(group)
        if len(same) >= _FEWEST_FILLED and line in _FILLERS:
            yield f"  .fill {len(same)}, 4, {_FILLERS[line]:#x}" + f"  // {line.strip()}" * bool(_FILLERS[line])
        else:
            yield from same
