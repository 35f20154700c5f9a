"""The register counts that a kernel's metadata should state, from its machine code."""

from functools import reduce
from operator import or_

from hsamd.codeobj.bodies import Bodies, Body, named_registers
from hsamd.codeobj.descriptor.fields import PRELOADED
from hsamd.codeobj.descriptor.settings import counted_sgprs
from hsamd.codeobj.isa import registers
from hsamd.codeobj.kernel import CompiledKernel, Function, Program
from hsamd.schemas.metadata.document import Document


class RegisterCounter:
    """For the kernels of one code object."""

    def __init__(self, program: Program) -> None:
        self._bodies, self._target = Bodies(program), program.elf.target
        self._used_by_callee: dict[Function, int | None] = {}

    def counts(self, kernel: CompiledKernel, allocated: Document, *, is_about_to_be_linked: bool = False) -> Document:
        """They go no higher than the descriptor's `allocated`, so that `check` blames the instruction."""
        named = self._named(kernel, is_about_to_be_linked)
        return {key: min(count, allocated[key]) for key, count in named.items() if key in allocated}

    def _named(self, kernel: CompiledKernel, is_about_to_be_linked: bool) -> Document:
        """Nothing if some of the code that it may run is out of sight, unless the linker will count that."""
        function, descriptor, gpu = kernel.function, kernel.descriptor, self._target.gpu
        if not (function and function.size and descriptor):
            return {}
        if not (own := self._bodies.read(function, bool(PRELOADED.read(descriptor)))):
            return {}
        own, callees = own.without_data(), self._bodies.callees_of(own)
        for callee in callees:
            if callee.function not in self._used_by_callee:
                self._used_by_callee[callee.function] = _used_by(callee)
        run = [own, *callees]
        each = [_used_by(own), *(self._used_by_callee[callee.function] for callee in callees)]
        at_hand = {body.function.name for body in run}
        calls_out = not all(at_hand.issuperset(body.calls.names.values()) for body in run)
        if None in each or (calls_out and not is_about_to_be_linked):
            return {}
        used, named = reduce(or_, filter(None, each), 0), named_registers(run)
        reserved = {
            "reserve_vcc": int(bool(used & registers.special("vcc"))),
            "reserve_flat_scratch": int(gpu.has_architected_scratch or bool(used & registers.special("flat_scratch"))),
        }
        figures: Document = {
            ".sgpr_count": counted_sgprs({"next_free_sgpr": named.sgprs, **reserved}, self._target),
            ".vgpr_count": gpu.total_vgprs(named.vgprs, named.agprs),
        }
        return figures | {".agpr_count": named.agprs} if gpu.has_agprs else figures


def _used_by(body: Body) -> int | None:
    """A bit for each register. None if the code does not show them all, as when it reaches them by an index."""
    if body.calls_unknown or body.has_unknown_instruction:
        return None
    operations = list(map(body.code.decoder.decode, set(body.code.encodings)))
    if any("movrel" in one.form.mnemonic or "gpr_idx" in one.form.mnemonic for one in operations):
        return None
    return reduce(or_, (one.reads | one.writes for one in operations), 0)
