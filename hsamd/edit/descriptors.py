"""Changing the settings of a code object's kernel descriptors."""

from hsamd.codeobj.descriptor import changes
from hsamd.codeobj.descriptor.decoding import stored_settings
from hsamd.codeobj.descriptor.fields import Descriptor
from hsamd.codeobj.descriptor.settings import PREFIX, Values
from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.kernel import Program
from hsamd.edit.settings import Follower, refuse_unsafe
from hsamd.io.filters import KernelFilter
from hsamd.schemas.errors import InputError, MetadataError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import name_of


def set_in_descriptors(elf: AmdgpuElf, asked: Values, picked: KernelFilter, follower: Follower, check: bool) -> bytes:
    """The object's bytes, with its old note. `follower` learns what must change in that."""
    program, image, matches, target = Program(elf), bytearray(elf.data), picked.keeps, elf.target
    positions: dict[str, list[int]] = {}
    for position, listed in follower.kernels.items():
        positions.setdefault(str(listed.get(program.symbol_key)), []).append(position)
    results: dict[Descriptor, tuple[Descriptor, Values, Values]] = {}
    for kernel in program.kernels_by_symbol():
        own = positions.get(str(kernel.symbol_name), [])
        if not (matches(kernel.name) or any(matches(name_of(follower.kernels[position])) for position in own)):
            continue
        with located(f"kernel '{kernel.name}'"):
            if not (stored := kernel.stored):
                raise InputError("its descriptor is not in the file")
            shared = stored.descriptor._replace(entry_offset=0)
            if shared not in results:
                results[shared] = _changed(shared, asked, target, check)
            descriptor, old, new = results[shared]
            stored.replace(image, descriptor)
            for position in own:
                follower.follow(position, asked, new, target, elf.version or 0)
        for name, value in asked.items():
            if new[name] != value:
                message = f"{PREFIX}{name} reads back as {new[name]}, since a descriptor cannot tell {value} from that"
                follower.consequences.add(name, kernel.name, message)
        for name in ("user_sgpr_count", "next_free_vgpr", "next_free_sgpr"):
            if name not in asked and new[name] != old[name]:
                follower.consequences.add_change(kernel.name, PREFIX + name, old[name], new[name])
    if not results:
        raise MetadataError(f"no kernel matches {picked}" if picked else "has no kernels")
    return bytes(image)


def _changed(descriptor: Descriptor, asked: Values, target: Target, check: bool) -> tuple[Descriptor, Values, Values]:
    """The new descriptor, and the settings before and after."""
    old = stored_settings(descriptor, target)
    changed = changes.rewritten(descriptor, old, changes.with_settings(old, asked, target), target)
    new = stored_settings(changed, target)
    if check:
        refuse_unsafe(old, new, target)
    return changed, old, new
