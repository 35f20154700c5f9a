"""The launch plan: what a host must allocate, fill and launch to run a compiled graph. docs/tosa.md has its JSON."""

import json
import os
from base64 import b64encode
from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import Literal

from hsamd.schemas.errors import NotSupportedError

Role = Literal["input", "output", "constant", "intermediate"]
_DTYPES_OF_FORMAT_1 = ("float32", "int32", "bool")


@dataclass(frozen=True)
class PlannedBuffer:
    """Little-endian elements in row-major order, without padding. A bool is one byte."""

    name: str
    role: Role
    dtype: str
    """NumPy's name, such as `int8`, `float32` or `bool`."""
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

    def to_json(self, weights: str | os.PathLike[str] | None = None) -> str:
        """With the path of a file that holds `to_safetensors()`, the constants are left out."""
        # The lowest version that can state it, so that a host which knows only the first reads all that it can run.
        is_first = weights is None and all(buffer.dtype in _DTYPES_OF_FORMAT_1 for buffer in self.buffers)
        document = {"format_version": 1 if is_first else 2, **asdict(self)}
        if weights is None:
            document["constants"] = {name: b64encode(data).decode() for name, data in self.constants.items()}
        else:
            document |= {"constants": {}, "weights": os.path.basename(weights)}
        return json.dumps(document, indent=1) + "\n"

    def to_safetensors(self) -> bytes:
        """The constants, each with its buffer's name, type and shape."""
        require_extra("safetensors")
        import numpy as np
        from safetensors.numpy import save

        held = (buffer for buffer in self.buffers if buffer.name in self.constants)
        return save({one.name: np.frombuffer(self.constants[one.name], one.dtype).reshape(one.shape) for one in held})


def require_extra(module: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise NotSupportedError(
            f"compiling a TOSA graph needs {module}: pip install 'hsamd[tosa]', or for AMD GPUs 'hsamd[all]'"
        ) from None
