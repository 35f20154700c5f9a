"""Rules on a code object and the place where it lies."""

from collections.abc import Iterator

from hsamd.codeobj.containers.payload import Payload
from hsamd.schemas.findings import Finding, declare

ENTRY_ID = declare("entry-id", "error")
NO_KERNELS = declare("no-kernels", "warning")


def check_entry(payload: Payload) -> Iterator[Finding]:
    label, elf = payload.node.target, payload.elf
    built_for = elf.target
    if label and not built_for.processor.startswith("unknown-"):
        opposed = [name for name, on in label.features.items() if built_for.features.get(name, on) != on]
        if label.processor != built_for.processor or opposed:
            message = f"its entry ID says {label}, but the code is for {built_for}; HIP chooses by the one"
            yield ENTRY_ID.at((), f"{message} and ROCr then refuses the other, so bundle it again")
    # In a library, many translation units have no kernel.
    if payload.node.member.role == "file" and elf.symbol_table and not (elf.kernel_symbols or elf.function_symbols()):
        message = "holds no kernel and no function; LLVM leaves out, in silence, those that need a feature which"
        yield NO_KERNELS.at((), f"{message} {built_for.processor} lacks")
