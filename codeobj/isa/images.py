"""The data and the address of an image instruction, whose numbers of registers follow from its other fields."""

from typing import Any, NamedTuple

from hsamd.codeobj.isa.operands import Operand, numbered
from hsamd.codeobj.isa.table import InstructionSet

# In the order of their codes: the name, the number of coordinates, and the number of gradients.
DIMENSIONS = [
    ("1D", 1, 2), ("2D", 2, 4), ("3D", 3, 6), ("CUBE", 3, 4),
    ("1D_ARRAY", 2, 2), ("2D_ARRAY", 3, 4), ("2D_MSAA", 3, 4), ("2D_MSAA_ARRAY", 4, 4),
]  # fmt: skip


class _Image(NamedTuple):
    data: int = 0
    addresses: int = 0
    """One byte for each."""
    listed: int = 0
    """How many addresses the encoding has, if they need not be neighbours."""
    data_size: int = 0
    address_size: int = 0
    """With `data_size`, what stands when the fields ask for sizes that the operation does not have."""
    data_sizes: int = 0
    address_sizes: int = 0
    """With `data_sizes`, a bit for each size that the operation has."""
    dmask: int = 0
    d16: int = 0
    tfe: int = 0
    dim: int = 0
    a16: int = 0
    extra: int = 0
    coordinates: int = 0
    level: int = 0
    gradients: int = 0
    """The width of each in bits, or 0."""
    gather: int = 0


def image_data(isa: InstructionSet, **fields: Any) -> Operand:
    image = _Image(**fields)
    return numbered("a" if image.data & 512 else "v", image.data & 255, _sizes(isa, image)[0])


def image_address(isa: InstructionSet, **fields: Any) -> Operand:
    image = _Image(**fields)
    size = _sizes(isa, image)[1]
    if not image.listed:
        return numbered("v", image.addresses, size)
    # The last address stands for all that the encoding has no room for.
    count = min(size, image.listed)
    parts = [
        numbered("v", image.addresses >> 8 * index & 255, size - index if index == count - 1 else 1)
        for index in range(count)
    ]
    named = 0
    for part in parts:
        named |= part.registers
    text = ", ".join(part.text for part in parts)
    return Operand(f"[{text}]" if count > 1 else text, named)


def _sizes(isa: InstructionSet, image: _Image) -> tuple[int, int]:
    data = 4 if image.gather else max(image.dmask.bit_count(), 1)
    if image.d16 and "unpacked-d16" not in isa.features:
        data = (data + 1) // 2
    data += image.tfe
    address = _address_size(isa, image) if isa.generation >= 10 else image.address_size
    is_cut = image.listed and address > image.address_size and "partial-nsa" not in isa.features
    exists = image.data_sizes >> data & 1 and image.address_sizes >> address & 1
    ends = [(image.data & 255) + data, 0 if image.listed else image.addresses + address]
    return (data, address) if exists and not is_cut and max(ends) <= 256 else (image.data_size, image.address_size)


def _address_size(isa: InstructionSet, image: _Image) -> int:
    _, coordinates, gradients = DIMENSIONS[image.dim]
    size = coordinates * image.coordinates + image.level
    size = image.extra + ((size + 1) // 2 if image.a16 else size)
    if image.gradients == 16 or (image.gradients and image.a16 and "g16" not in isa.features):
        size += (gradients // 2 + 1) // 2 * 2
    elif image.gradients:
        size += gradients
    return 16 if size > 12 and not image.listed and isa.generation < 12 else size
