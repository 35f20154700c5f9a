"""What a repack is asked to do, and what it has met so far."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from hsamd.checks.fit.choice import choose, devices, is_seen, rank
from hsamd.checks.fit.code import Code
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Member
from hsamd.codeobj.pieces import Piece
from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.releases import Bound
from hsamd.schemas.gpu.target import Target

Edit = Callable[[Payload], bytes]


class Rewritten(NamedTuple):
    pieces: Sequence[Piece]
    verify: Callable[[memoryview], None]
    """Given the bytes as they were read back, it raises `Mismatch` unless they hold what they should."""


class RepackedPart(NamedTuple):
    source: str
    size: int
    reason: str


class Job:
    def __init__(
        self,
        keep: Sequence[Target] = (),
        drop: Sequence[Target] = (),
        compress: bool | None = None,
        edits: Mapping[str, Edit] | None = None,
        check: bool = True,
        on_progress: Callable[[str], None] | None = None,
    ) -> None:
        """`edits` are by source."""
        self.keep, self.drop, self.compress, self.check = keep, drop, compress, check
        self.edits = dict(edits or {})
        self.on_progress = on_progress or (lambda source: None)
        self.left_out: list[RepackedPart] = []
        self.untouched: list[RepackedPart] = []
        self.bounds: set[Bound] = set()
        """Those of the code in rewritten bundles that are or were compressed."""
        self.edited: set[str] = set()
        self.remarks: list[str] = []
        self.has_found_code = False
        self._matched: set[Target] = set()
        self._devices = [(gpu, device) for gpu in keep for device in devices(gpu)]
        for kept, dropped in product(keep, drop):
            if dropped.describes(kept):
                raise InputError(f"{kept} cannot be kept if {dropped} is dropped")

    @property
    def is_only_editing(self) -> bool:
        return not (self.keep or self.drop) and self.compress is None

    def reaches(self, source: str) -> bool:
        """Whether anything may change in this file."""
        return not self.is_only_editing or self.has_edits_in(source)

    def has_edits_in(self, source: str) -> bool:
        return any(edited.startswith(source) for edited in self.edits)

    def kept_entries(self, table: Sequence[Member]) -> list[Member]:
        """What the runtime would choose for a kept GPU in any setting and any release, and all that is not AMD's."""
        codes = {entry: Code(entry.target, entry.target, entry.id, entry.position) for entry in table if entry.size}
        self.has_found_code |= any(entry.role == "code" for entry in codes)
        chosen: set[Code] = set()
        for gpu, device in self._devices:
            choices = (choose(list(codes.values()), device, prefers_one_dash=is_old) for is_old in (False, True))
            own = set(filter(None, choices))
            # An entry that HIP passes over may be for another runtime, such as OpenMP's.
            own |= {code for code in codes.values() if not is_seen(code) and rank(code.label, device) is not None}
            if own:
                self._matched.add(gpu)
            chosen |= own
        return [entry for entry in table if codes.get(entry) in chosen or self._stays_unchosen(entry.target)]

    def keeps(self, target: Target | None) -> bool:
        """For code that is in no bundle."""
        self.has_found_code = True
        served = {gpu for gpu, device in self._devices if rank(target, device) is not None}
        self._matched |= served
        return bool(served) or self._stays_unchosen(target)

    def _stays_unchosen(self, target: Target | None) -> bool:
        """For code that no kept GPU would load."""
        if target is None:
            return True
        dropped = {gpu for gpu in self.drop if gpu.describes(target)}
        self._matched |= dropped
        return not (dropped or self.keep)

    def edit(self, payload: Payload) -> memoryview:
        self.edited.add(payload.source)
        return memoryview(self.edits[payload.source](payload))

    def require_done(self, name: str) -> None:
        """Before the output gets its name."""
        if unedited := self.edits.keys() - self.edited:
            source = min(unedited)
            holder = next((part for part in self.untouched if source.startswith(part.source)), None)
            cause = f"{holder.reason}; name this source itself to edit a copy" if holder else "it is not kept"
            raise InputError(f"{source}: cannot be changed: {cause}")
        if not self.has_found_code:
            raise InputError(f"{name}: found no AMD GPU code in it")
        for gpu in self.keep:
            if gpu not in self._matched:
                raise InputError(f"{name}: has no code for {gpu} to keep; 'hsamd coverage' shows what it serves")
        self.remarks += [f"{name}: has no code for {gpu} to drop" for gpu in self.drop if gpu not in self._matched]
