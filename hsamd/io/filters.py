"""What `target` and `kernel` select. A filter remembers which of its parts have matched, so that none is lost."""

from collections.abc import Iterable
from functools import lru_cache

from hsamd.schemas.errors import InputError
from hsamd.schemas.gpu.target import Target

Targets = str | Target | Iterable[str | Target] | None
"""IDs or product names. A string may have several, with commas between."""
Globs = str | Iterable[str] | None


def words_in(given: object) -> list[str]:
    """The distinct words of a string with commas, or of several such strings."""
    return list(dict.fromkeys(word.strip() for one in _as_several(given) for word in str(one).split(",")))


def _as_several(given: object) -> Iterable[object]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Target)
    return given if is_several else [] if given is None else [given]  # type: ignore[return-value]


class TargetFilter:
    """Without targets, it keeps everything."""

    def __init__(self, targets: Targets = None) -> None:
        self.targets = tuple(dict.fromkeys(map(Target.parse, words_in(targets))))
        self.matched: set[Target] = set()

    def __bool__(self) -> bool:
        return bool(self.targets)

    def __str__(self) -> str:
        return " or ".join(map(str, self.targets))

    def keeps(self, built_for: Target | None) -> bool:
        matching = [target for target in self.targets if built_for and target.describes(built_for)]
        self.matched.update(matching)
        return bool(matching) or not self.targets

    def keeps_metadata_for(self, stated: Target | None) -> bool:
        """Metadata that states no target is taken to be for any."""
        self.matched.update(() if stated else self.targets)
        return not stated or self.keeps(stated)

    def unmatched(self) -> list[str]:
        return [f"found no code for {target}" for target in self.targets if target not in self.matched]


class KernelFilter:
    """Without globs, it keeps everything."""

    def __init__(self, globs: Globs = None) -> None:
        self.globs = tuple(_as_several(globs))
        for glob in self.globs:
            if not isinstance(glob, str):
                raise InputError(f"a kernel is picked by a name or a glob, not by a {type(glob).__name__}")
        self.matched: set[object] = set()
        self.keeps = lru_cache(maxsize=1 << 14)(self._keeps) if self.globs else lambda name: True

    def __bool__(self) -> bool:
        return bool(self.globs)

    def __str__(self) -> str:
        return " or ".join(f"'{glob}'" for glob in self.globs)

    def _keeps(self, name: str) -> bool:
        from hsamd.analysis.names import name_matches

        matching = [glob for glob in self.globs if name_matches(name, str(glob))]
        self.matched.update(matching)
        return bool(matching)

    def unmatched(self) -> list[str]:
        return [f"no kernel matches '{glob}'" for glob in self.globs if glob not in self.matched]
