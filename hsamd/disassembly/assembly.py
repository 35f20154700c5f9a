"""Instructions and labels as an assembler takes them."""

import re
from collections import Counter
from functools import lru_cache

from hsamd.codeobj.isa.decoder import Operation
from hsamd.codeobj.kernel import Function
from hsamd.disassembly.annotated import Annotated
from hsamd.disassembly.layout import Layout, Stretch
from hsamd.disassembly.subject import Subject
from hsamd.schemas.display import printable

_IDENTIFIER = re.compile(r"(?:[A-Za-z_]|\.[A-Za-z_])[\w.$]*", re.ASCII)
_REGISTER = re.compile(r"(?:[asv]|acc|ttmp)\d+|(?:vcc|exec|flat_scratch)(?:_lo|_hi|z)?|m0|scc|null|off")


class Assembly(Annotated):
    def describe(self, operation: Operation) -> str:
        # Padding of zeros decodes on gfx9 as an instruction that the assembler refuses.
        return f"\n  {operation.text}" if operation.word else f"\n  .zero {len(operation.encoding)}"

    def label(self, subject: Subject, name: str, function: Function, offset: int) -> str:
        is_plain = _IDENTIFIER.fullmatch(name) and not _REGISTER.fullmatch(name)
        if is_plain and name not in _repeated_names(subject.layout):
            return name
        # Escapes in a quoted name are not undone, so they would not bring the name back either.
        plain = re.sub(r"\W", "_", name, flags=re.ASCII)
        return f"_{plain}.{function.section}.{function.address + offset:x}"

    def stretch(self, subject: Subject, stretch: Stretch) -> str:
        function = stretch.function
        if stretch.is_descriptor:
            return f"\n  .zero {function.size}" + self.comment_after % f"the descriptor of {printable(function.name)}"
        names = [self.label(subject, one.name, one, 0) for one in (*stretch.others, function) if one.name]
        return (
            "\n" * bool(names)
            + "".join(self.label_line % name for name in names)
            + "".join(self._lines(subject, function))
        )

    def _lines(self, subject: Subject, function: Function) -> list[str]:
        code, lines = self.read(subject, function)
        for index, before in self.annotate(subject, function, code, lines).items():
            lines[index] = before + lines[index]
        return lines


@lru_cache(maxsize=1)
def _repeated_names(layout: Layout) -> set[str]:
    """Local symbols of objects that were linked together may have one name."""
    names = Counter(function.name for functions in layout.program.functions.values() for function in functions)
    names.update(name for _, _, name in layout.labels)
    return {name for name, count in names.items() if count > 1}
