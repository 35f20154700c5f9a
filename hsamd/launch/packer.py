"""Values in, kernarg bytes out."""

import struct
from collections.abc import Callable, Mapping
from copy import copy
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

from hsamd.launch.grid import NEED_A_GRID, Dimensions, Runtime, grid_values
from hsamd.launch.host_types import BOOL, SCALARS, parse_type
from hsamd.launch.layout import Field, layout_of, require_fillable, size_of
from hsamd.launch.values import encode
from hsamd.schemas.errors import Error, InputError, did_you_mean, located
from hsamd.schemas.metadata.document import name_of
from hsamd.schemas.metadata.hidden import is_hidden

if TYPE_CHECKING:
    from hsamd.schemas.metadata.models import Kernel

Types = Mapping[Any, str]
"""A type's name, such as `float`, `u32` or `int4`, by an argument's name or position."""


class Packer:
    """Packs one kernel's arguments. Build it once: types come from `types` or `.type_name`, never from a value."""

    pack: Callable[..., bytes]
    """`pack(*values, **named)`: the whole kernarg segment, from a value for each explicit argument."""

    def __init__(self, kernel: "Kernel", types: Types | None = None) -> None:
        if not hasattr(kernel, "to_document"):
            raise InputError(f"expected a Kernel, found {type(kernel).__name__}")
        self._kernel = kernel.to_document()
        self._place = f"kernel '{name_of(self._kernel)}'"
        with located(self._place):
            layout = layout_of(self._kernel)
            require_fillable(layout)
            self._explicit = sorted(field for field in layout if field.is_explicit)
            self.names = tuple(field.identifier for field in self._explicit)
            """The explicit arguments, as a host struct names them. The metadata's own names work too."""
            named = {field.name: at for at, field in reversed(list(enumerate(self._explicit))) if field.name}
            self._positions = named | {name: position for position, name in enumerate(self.names)}
            self._set_types({} if types is None else types)
        self.size = size_of(layout)
        """The length of what `pack` returns."""
        self._hidden = [field for field in layout if is_hidden(field.kind)]
        self._fast_path = _FastPath(self._explicit) if _is_in_order(self._explicit + self._hidden) else None
        needs_grid = any(field.kind.startswith(NEED_A_GRID) for field in self._hidden)
        self._use(None if needs_grid else bytes(self.size))

    def with_grid(
        self,
        *,
        workgroup_size: Dimensions,
        workgroups: Dimensions | None = None,
        work_items: Dimensions | None = None,
        global_offset: Dimensions = 0,
        dynamic_lds: int = 0,
        hidden: Mapping[str, Any] | None = None,
        runtime: Runtime | None = None,
    ) -> Self:
        """A packer that fills in the hidden arguments. HIP counts a grid in `workgroups`, and HSA in `work_items`.

        `hidden` gives those that no grid decides, such as `{"hostcall_buffer": address}`. They are otherwise 0.
        `runtime` overrides whose rules apply, as `hipExtModuleLaunchKernel` takes work-items and follows HIP's.
        """
        template = bytearray(self.size)
        with located(self._place):
            values: dict[str, Any] = grid_values(
                self._kernel, workgroups, work_items, workgroup_size, global_offset, runtime
            )
            values["hidden_dynamic_lds_size"] = dynamic_lds
            values |= self._listed_hidden(hidden or {})
            for field in self._hidden:
                if field.kind in values:
                    _store(template, field, values[field.kind])
        packer = copy(self)
        packer._use(bytes(template))
        return packer

    def _listed_hidden(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise InputError("hidden: expected a mapping from value kinds to values")
        values = {"hidden_" + str(name).removeprefix("hidden_"): value for name, value in given.items()}
        listed = [field.kind for field in self._hidden]
        if unlisted := values.keys() - listed:
            raise InputError(f"does not list {min(unlisted)}{did_you_mean(min(unlisted), listed)}")
        return values

    def _position_of(self, key: str | int) -> int:
        if isinstance(key, int) and 0 <= key < len(self.names):
            return key
        if isinstance(key, str) and key in self._positions:
            return self._positions[key]
        raise InputError(f"has no argument {key!r}{did_you_mean(str(key), list(self.names))}")

    def _set_types(self, types: Types) -> None:
        if not isinstance(types, Mapping):
            raise InputError("types: expected a mapping from names or positions to the names of types")
        for key, name in types.items():
            position = self._position_of(key)
            field, host_type = self._explicit[position], parse_type(str(name))
            if host_type is None:
                hint = did_you_mean(str(name), list(SCALARS)) or "; expected a name such as 'float', 'u32' or 'int4'"
                raise InputError(f"{field}: unknown type {name!r}{hint}")
            if not host_type.fills(field.size):
                raise InputError(f"{field}: has {field.size} bytes, which is not the size of {name}")
            self._explicit[position] = field._replace(host_type=host_type)

    def _use(self, template: bytes | None) -> None:
        """`template` is the segment without the explicit arguments, or None while the grid is missing."""

        def pack_each(*values: Any, **named: Any) -> bytes:
            try:
                arranged = self._arranged(values, named)
                if template is None:
                    raise InputError("has hidden arguments that depend on the grid; call with_grid() first")
                segment = bytearray(template)
                for field, value in zip(self._explicit, arranged, strict=True):
                    _store(segment, field, value)
            except Error as error:
                raise error.within(self._place) from None
            return bytes(segment)

        self.pack = pack_each
        if self._fast_path and template is not None:
            self.pack = self._fast_path.before(pack_each, template)

    def _arranged(self, values: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        count = len(self.names)
        if len(values) > count:
            raise InputError(f"got {len(values)} values, but takes {count}")
        given = dict(enumerate(values))
        for name, value in named.items():
            position = self._position_of(name)
            if position in given:
                raise InputError(f"{self._explicit[position]}: was given twice")
            given[position] = value
        if len(given) < count:
            missing = ", ".join(name for position, name in enumerate(self.names) if position not in given)
            raise InputError(f"got {len(given)} values, but takes {count}; missing: {missing}")
        return [given[position] for position in range(count)]


def _store(segment: bytearray, field: Field, value: Any) -> None:
    try:
        segment[field.offset : field.end] = encode(field, value)
    except Error as error:
        raise error.within(str(field) if field.is_explicit else field.kind) from None


def _is_in_order(fields: list[Field]) -> bool:
    return all(before.end <= after.offset for before, after in pairwise(fields))


class _FastPath:
    """Packs plain values by position in one call of `struct`, and leaves all else, mistakes included, to a fallback."""

    def __init__(self, fields: list[Field]) -> None:
        # `struct` would pad or cut bytes of the wrong length, and take any byte for a bool.
        self._lengths: list[tuple[int, int]] = []
        self._bools: list[int] = []
        codes, end = "<", 0
        for position, field in enumerate(fields):
            codes += f"{field.offset - end}x"
            end = field.end
            if field.host_type is None or field.host_type.length > 1:
                codes += f"{field.size}s"
                self._lengths.append((position, field.size))
            else:
                codes += field.host_type.scalar.code
                if field.host_type.scalar is BOOL:
                    self._bools.append(position)
        self._struct = struct.Struct(codes)

    def before(self, fallback: Callable[..., bytes], template: bytes) -> Callable[..., bytes]:
        pack_all, tail, lengths, bools = self._struct.pack, template[self._struct.size :], self._lengths, self._bools
        needs_checks = bool(lengths or bools)

        def pack(*values: Any, **named: Any) -> bytes:
            if not named:
                try:
                    packed = pack_all(*values)
                except (struct.error, OverflowError, TypeError):
                    pass
                else:
                    if needs_checks:
                        for position, length in lengths:
                            if len(values[position]) != length:
                                return fallback(*values)
                        for position in bools:
                            if values[position] > 1:
                                return fallback(*values)
                    return packed + tail
            return fallback(*values, **named)

        return pack
