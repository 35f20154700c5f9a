"""The elements of constants, as NumPy arrays."""

from typing import Any

from hsamd.lowering.tosa.graph import Constant
from hsamd.schemas.errors import NotSupportedError

try:
    import numpy as np
except ImportError:
    raise NotSupportedError(
        "compiling a TOSA graph needs NumPy: pip install 'hsamd[tosa]', or for AMD GPUs 'hsamd[all]'"
    ) from None

Elements = np.ndarray[Any, np.dtype[Any]]


def decode(constant: Constant, dtype: str) -> Elements:
    """All elements in a row, or just one if they are all alike. Raises `ValueError`, with the reason."""
    elements = np.frombuffer(constant.to_bytes(), dtype)
    bits = elements.view(f"u{elements.itemsize}")
    return elements[:1] if (bits == bits[:1]).all() else elements
