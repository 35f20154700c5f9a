"""The hidden arguments that follow from a launch's grid (AMDGPUUsage, and HIP's hip_module.cpp)."""

from collections.abc import Sequence
from math import prod
from operator import index
from typing import Literal

from hsamd.schemas.errors import InputError
from hsamd.schemas.metadata.document import Document

Dimensions = int | Sequence[int]
Runtime = Literal["hip", "hsa"]
NEED_A_GRID = ("hidden_block_count_", "hidden_group_size_", "hidden_remainder_", "hidden_grid_dims")
"""The starts of the value kinds for which zero is no sensible default."""
_MAX_WORK_ITEMS = (1 << 32) - 1


def grid_values(
    kernel: Document,
    workgroups: Dimensions | None,
    work_items: Dimensions | None,
    workgroup_size: Dimensions,
    global_offset: Dimensions,
    runtime: Runtime | None,
) -> dict[str, int]:
    """By value kind. Raises `InputError` for a grid that the kernel cannot be launched with."""
    if (workgroups is None) == (work_items is None):
        raise InputError("give the grid either as workgroups or as work_items")
    if runtime not in (None, "hip", "hsa"):
        raise InputError(f"runtime: expected 'hip' or 'hsa', found {runtime!r}")
    is_hip = runtime == "hip" if runtime else workgroups is not None
    sizes = _numbers("workgroup_size", workgroup_size, 1)
    counts = _numbers("work_items", work_items, 1) if workgroups is None else _numbers("workgroups", workgroups, 1)
    offsets = _numbers("global_offset", global_offset, 0)
    values = {"hidden_grid_dims": 3 if is_hip else max(len(sizes), len(counts), len(offsets))}
    sizes, counts, offsets = [*sizes, 1, 1][:3], [*counts, 1, 1][:3], [*offsets, 0, 0][:3]
    _require_allowed_size(kernel, sizes)
    if is_hip and workgroups is None:
        # HIP shrinks a workgroup to the grid after it has checked the maximum, and before it checks for a remainder.
        sizes = list(map(min, sizes, counts))
        _require_allowed_size(kernel, sizes, "workgroup_size, which HIP shrinks to the grid,")
    for axis, size, count, offset in zip("xyz", sizes, counts, offsets, strict=True):
        items = count if workgroups is None else count * size
        if items > _MAX_WORK_ITEMS:
            raise InputError(f"the grid has {items:,} work-items in {axis}; a dispatch holds {_MAX_WORK_ITEMS:,}")
        # Only full workgroups are counted. Device code adds one if there is a remainder.
        full, remainder = divmod(items, size)
        if remainder and kernel.get(".uniform_work_group_size"):
            raise InputError(f"{items} work-items in {axis} are no multiple of {size}, which this kernel requires")
        values[f"hidden_block_count_{axis}"], values[f"hidden_remainder_{axis}"] = full, remainder
        values[f"hidden_group_size_{axis}"], values[f"hidden_global_offset_{axis}"] = size, offset
    return values


def _numbers(name: str, given: Dimensions | None, lowest: int) -> list[int]:
    try:
        numbers = [index(number) for number in (given if hasattr(given, "__iter__") else [given])]  # type: ignore[arg-type, union-attr]
    except TypeError:
        numbers = []
    if not 1 <= len(numbers) <= 3 or min(numbers) < lowest or max(numbers) >= 1 << 64:
        raise InputError(f"{name}: expected one to three 64-bit integers of at least {lowest}")
    return numbers


def _require_allowed_size(kernel: Document, sizes: list[int], name: str = "workgroup_size") -> None:
    required, most = kernel.get(".reqd_workgroup_size"), kernel.get(".max_flat_workgroup_size")
    if isinstance(required, list) and any(required) and required != sizes:
        raise InputError(f"{name} is {sizes}, but the kernel requires {required}")
    if isinstance(most, int) and 0 < most < prod(sizes):
        raise InputError(f"{name} has {prod(sizes)} work-items, but the kernel allows {most}")
