"""What followed from an edit without being asked for."""

from hsamd.schemas.errors import and_more, remark


class Consequences:
    """One remark for each topic, however many kernels it concerns. They wait until the edit is accepted."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str | None, str]] = {}
        self._kernels: dict[str, int] = {}
        self._differs: set[str] = set()

    def add(self, topic: str, kernel: str | None, message: str) -> None:
        if self._first.setdefault(topic, (kernel, message))[1] != message:
            self._differs.add(topic)
        self._kernels[topic] = self._kernels.get(topic, 0) + 1

    def add_change(self, kernel: str, name: str, before: object, after: object) -> None:
        """For a metadata key or a descriptor's directive."""
        origin = "" if before is None else f" from {spelt(before)}"
        self.add(name, kernel, f"{name} changed too,{origin} to {spelt(after)}")

    def tell(self) -> None:
        for topic, (kernel, message) in self._first.items():
            others = self._kernels[topic] - 1
            if kernel is None:
                remark(message)
            elif topic in self._differs:
                remark(f"kernel '{kernel}': {message} (and the like in {others:,} more)")
            else:
                remark(f"kernel '{kernel}'{and_more(others)}: {message}")


def spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
