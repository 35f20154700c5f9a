"""What Triton keeps beside a code object: `k.hsaco` has its LDS and options in `k.json`, and its IR in `k.ttir`.

All of a Triton kernel's LDS is dynamic, so the code object states none (triton/compiler/compiler.py, 3.9).
"""

import re
from math import prod
from typing import Any, NamedTuple

from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.file_types import decode_text
from hsamd.codeobj.siblings import read_siblings, sibling_name
from hsamd.schemas.errors import InputError, located
from hsamd.schemas.metadata.document import Document, name_of

_OPTIONS: dict[str, tuple[str, object]] = {
    "num_warps": ("warps", None),
    "num_stages": ("stages", None),
    "waves_per_eu": ("waves_per_eu", 0),
    "matrix_instr_nonkdim": ("nonkdim", 0),
    "kpack": ("kpack", 1),
    "num_ctas": ("ctas", 1),
    "wgp_cu_mode": ("mode", "wgp"),
}
"""Those that people tune. Each has its word in a label, and the value that goes without saying."""
_DOT = re.compile(rb": tensor<(?:\d{1,9}x)?(\d{1,9})x(\d{1,9})x[a-z]\w*> \* tensor<(?:\d{1,9}x){1,2}?(\d{1,9})x[a-z]")
_PARAMETERS = re.compile(rb"tt\.func public @[^(\n]*\((.*)")
_PARAMETER = re.compile(r"%([\w.$-]+): (!tt\.ptr<)?(\w+)?", re.ASCII)
_ADDED_ARGUMENTS = ("global_scratch", "profile_scratch")
"""The launcher passes these after a kernel's own (triton/backends/amd/driver.c, 3.9)."""
_SHAPE = re.compile(rb"tensor<((?:\d{1,9}x){1,8})")


class TritonFiles(NamedTuple):
    lds: int | None = None
    """None without the JSON file."""
    configuration: str | None = None
    """Such as `tile=64x64x32 warps=4 stages=2`."""
    parameters: tuple[str, ...] = ()
    """The names of those that are passed at launch, if each is one argument of the kernel."""

    def argument_names(self, count: int) -> tuple[str, ...]:
        """For a kernel with so many explicit arguments. Empty if they do not match the parameters."""
        names = (*self.parameters, *_ADDED_ARGUMENTS)
        return names if self.parameters and len(names) == count else ()


NO_FILES = TritonFiles()


def is_named_as_tritons(code_object: Payload) -> bool:
    """`k.amdgcn` is the assembly of `k.hsaco`."""
    member = code_object.node.member
    return member.role == "file" and member.name.lower().endswith((".hsaco", ".amdgcn"))


def triton_files(code_object: Payload, kernels: list[Document]) -> TritonFiles:
    """Raises if the JSON file is damaged, or is for another kernel."""
    if (lds := code_object.node.member.dynamic_lds) is not None:  # AOTriton's archives state it.
        return TritonFiles(lds)
    if len(kernels) != 1 or not is_named_as_tritons(code_object):
        return NO_FILES
    stored, ir = read_siblings(code_object.node, (".json", ".ttir"))
    with located(sibling_name(code_object.node, ".json")):
        options = _options(stored, name_of(kernels[0]), code_object.elf.target.processor)
    signature = _PARAMETERS.search(ir)
    parameters = _PARAMETER.findall(signature[1].decode(errors="replace")) if signature else []
    pointees = dict.fromkeys(type_name for _, is_pointer, type_name in parameters if is_pointer and type_name)
    words = [f"tile={tile}"] if (tile := _tile(ir)) else []
    for key, (word, usual) in _OPTIONS.items():
        if isinstance(value := options.get(key), int | str) and value != usual:
            words.append(f"{word}={value}")
    if pointees:
        words.append(f"types={'+'.join(pointees)}")
    # A type of Triton's own, such as a tensor descriptor, may become several arguments.
    names = tuple(name for name, _, _ in parameters) if all(type_name for *_, type_name in parameters) else ()
    return TritonFiles(options.get("shared"), " ".join(words) or None, names)


def names_triton(code_object: Payload) -> bool:
    """Whether its debug information does, as it does unless that was turned off."""
    elf = code_object.elf
    strings = (elf.contents(one) for one in elf.sections if elf.section_names[one.name] == ".debug_str")
    return any(b"\0triton\0" in b"\0" + bytes(contents) for contents in strings)


def _options(stored: bytes, name: str, gpu: str) -> dict[str, Any]:
    """Nothing for an empty file or for other JSON, such as `hsamd dump k.hsaco > k.json` leaves."""
    import json

    try:
        options = json.loads(decode_text(memoryview(stored))) if stored else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"cut short or damaged, so the kernel's LDS is not known: {error}") from None
    if not (isinstance(options, dict) and {"shared", "num_warps"} & options.keys()):
        return {}
    if type(options.get("shared")) is not int or not 0 <= options["shared"] < 1 << 31:
        raise InputError("damaged: expected 'shared' to be the kernel's LDS, as a number of bytes")
    if options.get("name", name) != name:
        raise InputError(f"is for the kernel '{options['name']}', not '{name}'")
    target = options.get("target")
    arch = target.get("arch") if isinstance(target, dict) else options.get("arch")
    if isinstance(arch, str) and re.split("[:-]", arch)[0] != re.split("[:-]", gpu)[0]:
        raise InputError(f"is for {arch}, but the code is for {gpu}")
    return options


def _tile(ir: bytes) -> str:
    """No file has the constexpr values. The shapes that they led to stand in: M, N and K of a dot, else the largest."""
    if dot := _DOT.search(ir):
        return b"x".join(dot.group(1, 3, 2)).decode()
    shapes = {tuple(map(int, shape.split(b"x")[:-1])) for shape in set(_SHAPE.findall(ir))}
    return "x".join(map(str, max(shapes, key=lambda shape: (prod(shape), shape), default=())))
