"""The elements of a flatbuffer's constants: little-endian, with two i4 in a byte, and padded at the end."""

from hsamd.lowering.tosa.element_types import element_info, number_from
from hsamd.lowering.tosa.graph import SMALL_CONSTANT, Constant, TensorType, element_count


class Elements(Constant):
    type: TensorType

    def __init__(self, of: TensorType, data: memoryview) -> None:
        """Raises `ValueError` unless the data fits the type."""
        self._info, count = element_info(of.element.name), element_count(of.shape)
        if count is None:
            raise ValueError(f"a constant's sizes must be known, but it is a {of}")
        size = -(-count * self._info.bits // 8)
        if len(data) < size:
            raise ValueError(f"it has {len(data):,} bytes, and a {of} takes {size:,}")
        self.type, self._count, self._data = of, count, data[:size]

    def integers(self, *, of_any_size: bool = False) -> list[int] | None:
        if not self.type.element.name.startswith("i") or (self._count > SMALL_CONSTANT and not of_any_size):
            return None
        data, width = self.to_bytes(), self._info.size
        return [int(number_from(data[at : at + width], self._info)) for at in range(0, len(data), width)]

    def first_number(self) -> float | None:
        return number_from(self._data, self._info) if self._count else None

    def to_bytes(self) -> bytes:
        data = bytes(self._data)
        if self._info.bits == 4:
            return bytes(half for byte in data for half in (byte & 0xF, byte >> 4))[: self._count]
        return data
