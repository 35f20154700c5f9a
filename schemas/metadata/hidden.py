"""Where the runtime puts hidden arguments, counted from the start of their block (AMDGPUUsage)."""

from typing import NamedTuple

from hsamd.schemas.metadata.document import round_up


class Slot(NamedTuple):
    offset: int
    size: int


SLOTS_V4 = {
    "hidden_global_offset_x": Slot(0, 8),
    "hidden_global_offset_y": Slot(8, 8),
    "hidden_global_offset_z": Slot(16, 8),
    "hidden_printf_buffer": Slot(24, 8),
    "hidden_hostcall_buffer": Slot(24, 8),
    "hidden_default_queue": Slot(32, 8),
    "hidden_completion_action": Slot(40, 8),
    "hidden_multigrid_sync_arg": Slot(48, 8),
}
"""V2 to V4. An unused slot is listed as `hidden_none`."""

SLOTS_V5 = {
    "hidden_block_count_x": Slot(0, 4),
    "hidden_block_count_y": Slot(4, 4),
    "hidden_block_count_z": Slot(8, 4),
    "hidden_group_size_x": Slot(12, 2),
    "hidden_group_size_y": Slot(14, 2),
    "hidden_group_size_z": Slot(16, 2),
    "hidden_remainder_x": Slot(18, 2),
    "hidden_remainder_y": Slot(20, 2),
    "hidden_remainder_z": Slot(22, 2),
    "hidden_global_offset_x": Slot(40, 8),
    "hidden_global_offset_y": Slot(48, 8),
    "hidden_global_offset_z": Slot(56, 8),
    "hidden_grid_dims": Slot(64, 2),
    "hidden_printf_buffer": Slot(72, 8),
    "hidden_hostcall_buffer": Slot(80, 8),
    "hidden_multigrid_sync_arg": Slot(88, 8),
    "hidden_heap_v1": Slot(96, 8),
    "hidden_default_queue": Slot(104, 8),
    "hidden_completion_action": Slot(112, 8),
    "hidden_dynamic_lds_size": Slot(120, 4),
    "hidden_private_base": Slot(192, 4),
    "hidden_shared_base": Slot(196, 4),
    "hidden_queue_ptr": Slot(200, 8),
}
"""V5 and later. An unused slot is left out."""

V5_ONLY = SLOTS_V5.keys() - SLOTS_V4.keys()
BLOCK_ALIGNMENT = 8


def slots(version: int) -> dict[str, Slot]:
    return SLOTS_V5 if version >= 5 else SLOTS_V4


def block_size(version: int) -> int:
    return 256 if version >= 5 else 56


def block_start(explicit_end: int) -> int:
    return round_up(explicit_end, BLOCK_ALIGNMENT)


def is_hidden(value_kind: object) -> bool:
    return isinstance(value_kind, str) and value_kind.startswith("hidden_")


def metadata_version(code_object_version: int) -> list[int]:
    """`amdhsa.version` for a code object version. V6 did not raise it."""
    return [1, min(max(code_object_version - 3, 0), 2)]
