"""Whether a kernel gets LDS when it is launched, in a size that its code object does not state."""

from typing import Any

from hsamd.codeobj.kernel import CompiledKernel
from hsamd.schemas.metadata.document import maps_in

_DECLARING_KINDS = ("dynamic_shared_pointer", "hidden_dynamic_lds_size")
_WITHOUT_MEMORY = ("ds_swizzle", "ds_permute", "ds_bpermute", "ds_nop", "ds_gws", "ds_ordered")
"""They go through the LDS unit, but need no room there."""


def declares_dynamic_lds(arguments: Any) -> bool:
    return any(argument.get(".value_kind") in _DECLARING_KINDS for argument in maps_in(arguments))


def uses_undeclared_lds(kernel: CompiledKernel) -> bool:
    """For code like Triton's, of which only the instructions tell. Code that cannot be read may use it."""
    if kernel.metadata.get(".group_segment_fixed_size") or not kernel.function:
        return False
    from hsamd.codeobj.bodies import Bodies

    bodies = Bodies(kernel.program)
    if not (own := bodies.read(kernel.function)):
        return True
    return any(
        mnemonic.startswith("ds_") and not mnemonic.startswith(_WITHOUT_MEMORY)
        for body in (own, *bodies.callees_of(own))
        for mnemonic in (body.code.decoder.decode(one).form.mnemonic for one in set(body.code.encodings))
    )
