"""`scan` and `load`: opening anything that holds GPU code."""

from collections.abc import Callable, Iterable, Iterator

from hsamd.api.code_object import CodeObject, entry_for
from hsamd.io import inputs
from hsamd.io.entry import Entry
from hsamd.io.filters import Globs, KernelFilter, TargetFilter, Targets
from hsamd.io.scan import Openable, ScanPass, one_code_object
from hsamd.schemas.errors import Error, InputError


class Scan(Iterator[CodeObject]):
    """What `scan` gives. Each function that it is given to makes a pass of its own, and leaves it as it is."""

    __slots__ = ("_code_objects", "_start")

    def __init__(self, start: Callable[[Targets], ScanPass]) -> None:
        self._start = start
        self._code_objects = (entry for entry in self.entries() if isinstance(entry, CodeObject))

    def __next__(self) -> CodeObject:
        return next(self._code_objects)

    def entries(self) -> Iterator[Entry]:
        """The code objects, and bitcode and SPIR-V too."""
        with self._start(None) as scan:
            yield from scan.map(entry_for, scan.items())


Sources = Openable | Iterable[Openable] | Scan
"""One input or several. Pass a `Scan` to hear of damage and progress as they come, or to use several processes."""


def scan(
    *sources: Openable | Iterable[Openable],
    target: Targets = None,
    on_error: Callable[[Error], None] | None = None,
    on_progress: Callable[[Entry], None] | None = None,
    processes: int = 1,
) -> Scan:
    """The code objects in files, directories or bytes, lazily and from any container.

    `target` keeps those built for that processor and for the features that it states, or for any of several.
    Damage goes to `on_error`; without that, it is raised once everything sound has come out.
    Finding no GPU code at all counts as damage.

    On Linux, a function that is given the scan may fork up to `processes` children for a large input.
    """
    if not isinstance(processes, int) or processes < 1:
        raise InputError(f"processes must be 1 or more, not {processes!r}")
    listed, own = [one for given in sources for one in inputs.listed(given)], TargetFilter(target).targets
    tell = (lambda payload: on_progress(entry_for(payload))) if on_progress else None
    return Scan(lambda asked: ScanPass(listed, asked or own, on_error, tell, processes))


def start_pass(sources: Sources, target: Targets = None, kernel: Globs = None) -> ScanPass:
    started = sources._start(target) if isinstance(sources, Scan) else ScanPass(inputs.listed(sources), target)
    started.kernels = KernelFilter(kernel)
    return started


def load(source: Openable, *, target: Targets = None) -> CodeObject:
    """The one code object that a path or bytes hold. In a container, `target` can single it out."""
    if isinstance(source, CodeObject) and not target:
        return source
    return CodeObject(one_code_object(source, target))
