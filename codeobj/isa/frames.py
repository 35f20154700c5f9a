"""How much stack a function takes, as far as its code shows. LLVM keeps the stack pointer in s32."""

from hsamd.codeobj.isa import registers
from hsamd.codeobj.isa.code import Code
from hsamd.codeobj.isa.constants import signed
from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.isa.forms import Kind

_STACK_POINTER = registers.span("s", 32)
_SAVED_POINTERS = registers.span("s", 33, 2)
_WIDEST_ACCESS = 16


def frame_size(code: Code, is_architected: bool) -> int | None:
    """In bytes for each work-item, perhaps a few too many. None if the code does not show it.

    A function that calls others moves the stack pointer past its frame. One that does not leaves it alone, so its frame
    shows only if every access has a constant offset.
    """
    moved = touched = 0
    is_computed = False
    for operation in _with_stack_pointer(code):
        if operation.writes & _STACK_POINTER:
            if (step := _step(operation)) is None:
                return None
            moved = max(moved, step)
        elif operation.form.kind in (Kind.BUFFER, Kind.SCRATCH) and not operation.registers("vaddr"):
            touched = max(touched, (operation.field("offset") or 0) + _WIDEST_ACCESS)
        else:
            is_computed = True
    return None if is_computed and not moved else _in_bytes(moved, code, is_architected) + touched


def kernel_frame_size(code: Code, is_architected: bool) -> int | None:
    """A kernel that calls starts the stack pointer past its own frame."""
    for operation in _with_stack_pointer(code):
        if operation.writes & _STACK_POINTER and operation.form.mnemonic.startswith("s_mov"):
            start = operation.field("simm16") if "simm16" in operation.form.slots else operation.constant("src0")
            return None if start is None else _in_bytes(start, code, is_architected)
    return None


def _with_stack_pointer(code: Code) -> list[Operation]:
    operations = map(code.at, code.beyond("sgprs", 32))
    return [operation for operation in operations if (operation.reads | operation.writes) & _STACK_POINTER]


def _step(operation: Operation) -> int | None:
    """By how much it raises the stack pointer. None if that is decided as the code runs."""
    mnemonic, source = operation.form.mnemonic, operation.registers("src0")
    if mnemonic.startswith("s_addk"):
        return signed(operation.field("simm16") or 0, 16)
    if mnemonic == "s_mov_b32" and source & _SAVED_POINTERS:
        return 0
    amount = operation.constant("src1")
    if source != _STACK_POINTER or amount is None or not mnemonic.startswith(("s_add", "s_sub")):
        return None
    return signed(amount, 32) if mnemonic.startswith("s_add") else -signed(amount, 32)


def _in_bytes(distance: int, code: Code, is_architected: bool) -> int:
    """Where buffer instructions reach the stack, its pointer counts the bytes of a whole wave."""
    is_flat = is_architected or any(code.decoder.decode(one).form.kind is Kind.SCRATCH for one in set(code.encodings))
    return distance if is_flat else -(-distance // code.decoder.isa.wave)
