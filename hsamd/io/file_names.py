"""Safe and distinct file names for what is taken out of containers."""

import os
import re
from collections import Counter

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.tree import Member
from hsamd.codeobj.file_types import FileType
from hsamd.io import inputs

_SUFFIXES = {FileType.BITCODE: ".bc", FileType.SPIRV: ".spv"}
_MAX_STEM = 160


class FileNames:
    """Case is folded because some file systems do."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def path_for(self, code: Payload) -> str:
        """One that is free, or holds these bytes already."""
        stem, suffix = _stem(code), _SUFFIXES.get(code.type) or (".co" if code.elf.is_linked else ".o")
        while True:
            self._uses[(stem + suffix).lower()] += 1
            number = self._uses[(stem + suffix).lower()]
            path = os.path.join(self._folder, f"{stem}-{number}{suffix}" if number > 1 else stem + suffix)
            if path.lower() not in self._taken and (not os.path.lexists(path) or _holds(path, code.data)):
                self._taken.add(path.lower())
                return path


def _holds(path: str, data: memoryview) -> bool:
    is_alike = os.path.isfile(path) and not os.path.islink(path) and os.path.getsize(path) == len(data)
    return is_alike and bytes(inputs.read(path).data) == bytes(data)


def _stem(code: Payload) -> str:
    """`libfoo.so.3.gfx90a_xnack-` for the fourth bundle of libfoo.so. Nothing of a path survives in it."""
    lineage = list(code.node.lineage())
    *inside, library = (node.member for node in lineage[: lineage.index(code.node.library) + 1])
    name = re.sub(r"\.(co|hsaco|o|bc|spv)$", "", re.split(r"[/\\]", library.name.partition("#offset=")[0])[-1])
    stem = ".".join([name.strip("<>"), *filter(None, map(_label, reversed(inside)))])[:_MAX_STEM]
    target = str(code.target or "")[:60]
    safe = re.sub(r"[^\w.+-]+", "_", stem if stem.endswith(target) else f"{stem}.{target}", flags=re.ASCII)
    # A leading dot hides a file, a dash reads as an option, and Windows takes some names for devices.
    return re.sub(r"(?i)^(?=[.-]|$|(con|prn|aux|nul|com\d|lpt\d)(\.|$))", "_", safe)


def _label(member: Member) -> str:
    """What tells a member from its siblings, unless its target does."""
    return member.name.strip("[+]") if member.role in ("adjacent", "embedded") else (member.unit or "").split("/")[-1]
