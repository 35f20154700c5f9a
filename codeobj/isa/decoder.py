"""Decodes machine code. Any bytes will do: a word that is no instruction decodes as one of kind `invalid`."""

from collections import defaultdict
from functools import cache, cached_property, reduce
from operator import and_
from re import Pattern

from hsamd.codeobj.isa.constants import INTEGERS, LITERAL, LITERAL64, signed
from hsamd.codeobj.isa.forms import Flow, Form
from hsamd.codeobj.isa.operands import BadOperand
from hsamd.codeobj.isa.splitting import splitter
from hsamd.codeobj.isa.table import InstructionSet, Row, instruction_set

LONGEST = 20
_BANK_BITS = LONGEST * 8
_WITH_TARGET = (Flow.BRANCH, Flow.JUMP, Flow.CALL)
_from_bytes = int.from_bytes


class Operation:
    """What an instruction's bytes mean, wherever they stand. `reads` and `writes` are sets as in `registers.py`."""

    __slots__ = ("_jump", "encoding", "form", "reads", "word", "writes")

    def __init__(self, form: Form, encoding: bytes, word: int) -> None:
        self.form, self.encoding, self.word = form, encoding, word
        reads, writes = form.implicit_reads, form.implicit_writes
        for memo, mask in form.read:
            reads |= memo[word & mask]
        for memo, mask in form.written:
            writes |= memo[word & mask]
        self.reads, self.writes = reads, writes

    @property
    def text(self) -> str:
        text, word = "", self.word
        for before, memo, mask in self.form.shown:
            text = f"{text}{before}{memo[word & mask]}"
        return (text + self.form.text_end).rstrip()

    def field(self, name: str) -> int | None:
        """The bits of an operand, by the name that the tables give it. An offset comes with its sign."""
        slot = self.form.slots.get(name)
        if slot is None or "bits" not in slot.fields:
            return None
        bits, width = slot.fields["bits"].of(self.word), int(slot.settings.get("signed", 0))
        return signed(bits, width) if width else bits

    def registers(self, name: str) -> int:
        """Those that one operand names, if the instruction has it."""
        slot = self.form.slots.get(name)
        if slot is None or not slot.names_registers:
            return 0
        memo, mask = slot.registers
        return int(memo[self.word & mask])

    def constant(self, name: str) -> int | None:
        """The value of a source operand that is an integer or a literal. A literal comes without a sign."""
        slot = self.form.slots.get(name)
        if slot is None or "literal" not in slot.fields:
            return None
        code = slot.fields["bits"].of(self.word)
        is_literal = code in (LITERAL, LITERAL64) and len(self.encoding) > self.form.size
        return slot.fields["literal"].of(self.word) if is_literal else INTEGERS.get(code)

    @property
    def jump(self) -> int | None:
        """How many bytes after its own start the target lies, if the instruction states one."""
        try:
            return self._jump
        except AttributeError:
            self._jump: int | None = self._find_jump() if self.form.flow in _WITH_TARGET else None
            return self._jump

    def _find_jump(self) -> int | None:
        size = len(self.encoding)
        if (words := self.field("simm16")) is not None:
            return size + 4 * signed(words, 16)
        distance = self.constant("src0") if self.form.flow is Flow.JUMP else None
        return None if distance is None else size + signed(distance, 64 if size > 8 else 32)


class _Invalid(Operation):
    __slots__ = ()

    @property
    def text(self) -> str:
        if len(self.encoding) == 4:
            return f".long {self.word:#010x}"
        return ".byte " + ", ".join(f"{byte:#04x}" for byte in self.encoding)


class _Opcodes:
    """The forms that start with the same nine bits, by the bits that all of them fix. The likeliest to win is first."""

    def __init__(self, isa: InstructionSet, rows: list[Row]) -> None:
        self.isa = isa
        self.mask = reduce(and_, {row.mask for row in rows}, 0xFFFFFFFF) if rows else 0
        self.forms: dict[int, list[Form]] = {}
        self.rows = defaultdict(list)
        for row in rows:
            self.rows[row.bits & self.mask].append(row)

    def load(self, opcode: int) -> list[Form]:
        rows = sorted(self.rows.get(opcode, ()), key=lambda row: (-row.size, row.rank, -row.mask.bit_count()))
        forms = [Form(self.isa, row) for row in rows]
        if forms:
            self.forms[opcode] = forms
        return forms


class Decoder:
    def __init__(self, isa: InstructionSet) -> None:
        self.isa = isa
        self._rows = cache(isa.rows)
        self._opcodes: list[_Opcodes | None] = [None] * 512
        self._no_form = Form(isa, Row(0, 0, 4, 0, ".long", "invalid fault\n text"))

    @cached_property
    def splitter(self) -> Pattern[bytes]:
        return splitter(self.isa)

    def decode(self, code: bytes, banks: int = 0) -> Operation:
        """The instruction that `code` starts with. `banks` is what `s_set_vgpr_msb` set last."""
        word = _from_bytes(code, "little")
        opcodes = self._opcodes[word >> 23 & 511] or self._load(word >> 23 & 511)
        for form in opcodes.forms.get(word & opcodes.mask) or opcodes.load(word & opcodes.mask):
            if word & form.mask != form.bits:
                continue
            size = form.size
            for mask, bits, size_with_literal in form.literals:
                if word & mask == bits:
                    size = size_with_literal
            try:
                if size == len(code) and not banks:
                    return Operation(form, code, word)
                if size <= len(code):
                    return Operation(form, code[:size], word & (1 << 8 * size) - 1 | banks << _BANK_BITS)
            except BadOperand:
                continue
        return _Invalid(self._no_form, code[:4], word & 0xFFFFFFFF)

    def _load(self, prefix: int) -> _Opcodes:
        rows = [row for row in self._rows(prefix >> 3) if not (row.bits >> 23 ^ prefix) & row.mask >> 23 & 511]
        opcodes = self._opcodes[prefix] = _Opcodes(self.isa, rows)
        return opcodes


_decoder = cache(Decoder)


@cache
def decoder_for(gpu: str, wave: int | None = None) -> Decoder | None:
    """None if the tables do not have the GPU. GPUs with one instruction set share a decoder."""
    isa = instruction_set(gpu, wave)
    return _decoder(isa) if isa else None
