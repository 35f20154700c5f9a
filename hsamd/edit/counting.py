"""The register counts that a kernel's metadata should state, from its machine code."""

from functools import reduce
from operator import or_

from hsamd.codeobj.bodies import Bodies, named_registers
from hsamd.codeobj.descriptor.fields import PRELOADED
from hsamd.codeobj.descriptor.settings import counted_sgprs
from hsamd.codeobj.isa import registers
from hsamd.codeobj.kernel import CompiledKernel
from hsamd.schemas.metadata.document import Document


def counted(kernel: CompiledKernel) -> Document:
    """Nothing if some of the code that it may run is out of sight."""
    function, descriptor, target = kernel.function, kernel.descriptor, kernel.program.elf.target
    bodies = Bodies(kernel.program)
    own = bodies.read(function, bool(PRELOADED.read(descriptor))) if function and function.size and descriptor else None
    if not own:
        return {}
    run = [own.without_data(), *bodies.callees_of(own)]
    at_hand = {body.function.name for body in run}
    if any(b.calls_unknown or b.has_unknown_instruction or not at_hand.issuperset(b.calls.names.values()) for b in run):
        return {}
    operations = [own.code.decoder.decode(one) for one in {one for body in run for one in body.code.encodings}]
    if any("movrel" in one.form.mnemonic or "gpr_idx" in one.form.mnemonic for one in operations):
        return {}  # it reaches registers by an index
    used = reduce(or_, (one.reads | one.writes for one in operations))
    gpu, named = target.gpu, named_registers(run)
    reserved = {
        "reserve_vcc": int(bool(used & registers.special("vcc"))),
        "reserve_flat_scratch": int(gpu.has_architected_scratch or bool(used & registers.special("flat_scratch"))),
    }
    figures: Document = {
        ".sgpr_count": counted_sgprs({"next_free_sgpr": named.sgprs, **reserved}, target),
        ".vgpr_count": gpu.total_vgprs(named.vgprs, named.agprs),
    }
    return figures | {".agpr_count": named.agprs} if gpu.has_agprs else figures
