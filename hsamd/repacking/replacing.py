"""One code object in place of another, if the host code could not tell."""

from hsamd.analysis.abi import interface_changes, interface_of
from hsamd.checks.fit.code import fault_of
from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import check_code_object
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.elf import records as r
from hsamd.schemas.errors import CheckError, InputError, and_more, located
from hsamd.schemas.metadata.dialects import as_v3
from hsamd.schemas.metadata.document import Document, kernels_of, name_of


def replacement(new: Payload, check: bool, old: Payload) -> bytes:
    with located(old.source):
        target, was = old.elf.target, _kernels(old)
    with located(new.source):
        # Code that leaves a feature open runs wherever the old code did.
        if not new.elf.target.describes(target):
            raise InputError(f"is for {new.elf.target}, but {old.source} is for {target}")
        if check:
            if fault := fault_of(new):
                raise CheckError(fault)
            _require_same_interface(old, new, was, _kernels(new))
            refuse_new_errors(check_code_object(new.elf), lambda: check_code_object(old.elf))
    return bytes(new.data)


def _kernels(code: Payload) -> dict[str, Document]:
    return {name_of(kernel): kernel for kernel in kernels_of(as_v3(code.elf.read_document() or {}))}


def _variables(code: Payload) -> set[str]:
    """Those that the host may look up by name. Each build gives clang's marker of a translation unit another."""
    elf = code.elf
    exported = {
        elf.strings(table.link)[symbol.name]
        for table in elf.sections_of_type(r.SHT_DYNSYM)
        for symbol in elf.symbols(table)
        if symbol.type == r.STT_OBJECT and symbol.shndx
    }
    return {name for name in exported if not (name.endswith(".kd") or name.startswith("__hip_cuid_"))}


def _require_same_interface(old: Payload, new: Payload, was: dict[str, Document], now: dict[str, Document]) -> None:
    for what, missing in (("kernel", was.keys() - now.keys()), ("variable", _variables(old) - _variables(new))):
        if missing:
            raise CheckError(f"lacks the {what} {min(missing)}{and_more(len(missing) - 1)}, which {old.source} has")
    for name, kernel in was.items():
        for what, before, after, gate in interface_changes(interface_of(kernel), interface_of(now[name])):
            if gate == "abi":
                raise CheckError(f"kernel {name}: {what} changes from {before or 'none'} to {after or 'none'}")
