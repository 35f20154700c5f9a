"""The launch plan: what a host must allocate, fill and launch to run a compiled graph. docs/tosa.md has its JSON."""

import json
from base64 import b64encode
from dataclasses import asdict, dataclass, field
from typing import Literal

FORMAT_VERSION = 1
Role = Literal["input", "output", "constant", "intermediate"]


@dataclass(frozen=True)
class PlannedBuffer:
    """Little-endian elements in row-major order, without padding. A bool is one byte."""

    name: str
    role: Role
    dtype: str
    """`float32`, `int32` or `bool`, as in NumPy."""
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True)
class PlannedArgument:
    buffer: str
    """The buffer's name, which is also the argument's."""
    access: Literal["read_only", "write_only"]
    binding: int
    kernarg_offset: int
    """Where an AMDGPU kernel expects the buffer's 8-byte address."""


@dataclass(frozen=True)
class PlannedKernel:
    name: str
    file: str
    entry_point: str
    grid: tuple[int, int, int]
    """In workgroups."""
    workgroup_size: tuple[int, int, int]
    arguments: tuple[PlannedArgument, ...]
    operators: tuple[str, ...]
    """The TOSA operators that it computes."""


@dataclass(frozen=True)
class LaunchPlan:
    name: str
    target: str
    buffers: tuple[PlannedBuffer, ...]
    """Inputs and outputs are in the order of the function's arguments and results."""
    kernels: tuple[PlannedKernel, ...]
    """Each must have finished before the next one starts."""
    constants: dict[str, bytes] = field(repr=False)
    """The contents of each constant buffer, by its name."""

    def to_json(self) -> str:
        constants = {name: b64encode(data).decode() for name, data in self.constants.items()}
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self), "constants": constants}, indent=1) + "\n"
