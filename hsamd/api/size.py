"""`size`: where the bytes of GPU code go."""

from functools import partial
from typing import get_args

from hsamd.analysis.sizes import Grouping, Sizes, add_up, measure
from hsamd.api.scan import Sources, start_pass
from hsamd.io.filters import Targets
from hsamd.io.parallel import parallel_map
from hsamd.schemas.errors import InputError


def size(sources: Sources, *, by: Grouping = "target", target: Targets = None) -> Sizes:
    """The sizes of the GPU code by target, library, template or kernel, and what `repack` would roughly save."""
    if by not in get_args(Grouping):
        raise InputError(f"cannot group by '{by}'; expected one of {', '.join(get_args(Grouping))}")
    with start_pass(sources, target) as scan:
        sizes = add_up(parallel_map(scan, partial(measure, by), scan.items()))
    # Keeping one GPU saves the code of all the others, which a filter hides.
    return sizes._replace(saved_by_keeping={}) if scan.targets else sizes
