"""Files and folders that are named after GPUs, and so are alternatives to each other."""

import re
from functools import lru_cache

from hsamd.schemas.gpu.products import target_id_of
from hsamd.schemas.gpu.table import PROCESSORS

_NAME = re.compile(r"(?i)(gfx\d[0-9a-fx]*(?:(?:-\d)?-generic)?)|(?<![a-z0-9])(mi\d{3}[ax]?|navi\d\d)(?![a-z0-9])")


@lru_cache(maxsize=1 << 12)
def gpus_in(name: str) -> tuple[str, ...]:
    """As they are spelt: `gfx942`, a group such as `gfx120X`, or with MIOpen's count of CUs, `gfx90a68`."""
    found = (number or target_id_of(product) for number, product in _NAME.findall(name))
    return tuple(spelling.lower() for spelling in found if spelling.lower().startswith("gfx"))


@lru_cache(maxsize=1 << 14)
def is_named_for(name: str, processor: str) -> bool:
    gpu = PROCESSORS.get(processor)
    return any(
        spelling == (gpu and gpu.family) or spelling.startswith(processor) or processor.startswith(spelling.rstrip("x"))
        for spelling in gpus_in(name)
    )
