"""Keeping Python's garbage collector from searching documents and models, which have no cycles."""

import gc


class gc_paused:
    """A context for building many objects. The collector would go through each of them several times meanwhile."""

    def __enter__(self) -> None:
        self.was_enabled = gc.isenabled()
        gc.disable()

    def __exit__(self, *failure: object) -> None:
        if self.was_enabled:
            gc.enable()
