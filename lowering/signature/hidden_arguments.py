"""Which hidden arguments a kernel wants, and the slots that they get in a code object version."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from hsamd.lowering.signature import validators
from hsamd.schemas.errors import NotSupportedError
from hsamd.schemas.gpu.table import Gpu
from hsamd.schemas.metadata import hidden

PRINTF_BUFFER = "hidden_printf_buffer"
HOSTCALL_BUFFER = "hidden_hostcall_buffer"
DYNAMIC_LDS_SIZE = "hidden_dynamic_lds_size"
USUAL = frozenset(hidden.SLOTS_V5) - {PRINTF_BUFFER, DYNAMIC_LDS_SIZE}
"""What LLVM gives a kernel about whose body it knows nothing."""

_APERTURES = frozenset({"hidden_private_base", "hidden_shared_base"})
_KINDS_BY_WORD = {kind.removeprefix("hidden_"): [kind] for kind in hidden.SLOTS_V5} | {
    word: [f"hidden_{word}_{axis}" for axis in "xyz"]
    for word in ("block_count", "group_size", "remainder", "global_offset")
}


@dataclass(frozen=True)
class HiddenArguments:
    """Sets of value kinds. With none, the kernarg segment ends after the explicit arguments."""

    required: frozenset[str] = frozenset()
    """It is an error if the code object version lacks one of these."""
    optional: frozenset[str] = frozenset()
    """Listed where the version has them and the GPU needs them."""
    size: int | None = None
    """Bytes for the block, if not the version's own figure."""

    @staticmethod
    def named(words: str | Iterable[str], *, has_dynamic_lds: bool = False) -> "HiddenArguments":
        """From value kinds with or without `hidden_`. `block_count` and its like name three, and `all` the usual."""
        if isinstance(words, dict) or not isinstance(words, Iterable):
            raise validators.mismatch("hidden", "'all' or a list of names", words)
        required: set[str] = set()
        optional: frozenset[str] = frozenset()
        for word in [words] if isinstance(words, str) else words:
            name = validators.choice(
                "hidden argument", str(word).removeprefix("hidden_"), ["all", "none", *_KINDS_BY_WORD]
            )
            if name == "all":
                optional = USUAL | {DYNAMIC_LDS_SIZE} if has_dynamic_lds else USUAL
            required.update(_KINDS_BY_WORD.get(name, ()))
        return HiddenArguments(frozenset(required), optional)

    def block_size(self, version: int) -> int:
        if self.size is not None:
            return self.size
        return hidden.block_size(version) if self.required or self.optional else 0


@lru_cache(maxsize=256)
def listed_slots(wanted: HiddenArguments, gpu: Gpu, version: int) -> tuple[tuple[str, hidden.Slot], ...]:
    """The value kind and the place in the block of each hidden argument that metadata lists."""
    size, slots = wanted.block_size(version), hidden.slots(version)
    if lacking := wanted.required - slots.keys():
        raise NotSupportedError(f"{min(lacking)} needs code object V5 or later, not V{version}")
    kinds = wanted.required | (wanted.optional - _APERTURES if gpu.has_aperture_registers else wanted.optional)
    if version >= 5:
        # LLVM lists these even if the block is too small to hold them.
        return tuple((kind, slot) for kind, slot in slots.items() if size and kind in kinds)
    if PRINTF_BUFFER in kinds:
        if HOSTCALL_BUFFER in wanted.required:
            raise NotSupportedError(f"{PRINTF_BUFFER} and {HOSTCALL_BUFFER} share one slot before code object V5")
        kinds -= {HOSTCALL_BUFFER}
    taken = {slot: kind for kind, slot in slots.items() if kind in kinds}
    fitting = sorted({slot for slot in slots.values() if slot.offset + slot.size <= size})
    return tuple((taken.get(slot, "hidden_none"), slot) for slot in fitting)
