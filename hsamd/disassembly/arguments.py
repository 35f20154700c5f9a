"""Names the arguments that a load from the kernarg segment reads."""

from hsamd.codeobj.isa.pointers import KernargLoad
from hsamd.schemas.display import printable
from hsamd.schemas.metadata.document import maps_in, name_of


class ArgumentNames(dict[KernargLoad, str]):
    """For one list of arguments, which need not be valid."""

    def __init__(self, arguments: object) -> None:
        self._arguments = []
        for index, argument in enumerate(maps_in(arguments)):
            offset, size, kind = argument.get(".offset"), argument.get(".size"), str(argument.get(".value_kind", "?"))
            if isinstance(offset, int) and isinstance(size, int):
                name = name_of(argument) or (kind if kind.startswith("hidden_") else f"arg {index} ({kind})")
                self._arguments.append((offset, offset + size, printable(name)))

    def __missing__(self, load: KernargLoad) -> str:
        names = [
            f"{name}+{load.start - start}" if load.start > start else name
            for start, stop, name in self._arguments
            if start < load.start + load.size and load.start < stop
        ]
        text = self[load] = ", ".join(names) or f"kernarg{load.start:+#x}"
        return text
