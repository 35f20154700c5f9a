"""`dump`: the metadata of every code object, as stored."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Literal, TypeVar

from hsamd.api.scan import Sources, start_pass
from hsamd.codeobj.containers.payload import Payload
from hsamd.codeobj.containers.walk import Item
from hsamd.io.filters import Globs, Targets
from hsamd.io.parallel import parallel_map
from hsamd.schemas.display import printable
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import InputError
from hsamd.schemas.metadata.document import kernels_key, kernels_of, name_of

_T = TypeVar("_T")


def iter_dump(
    sources: Sources, *, format: Literal["yaml", "json"] = "yaml", target: Targets = None, kernel: Globs = None
) -> Iterator[str]:
    """`dump`, one code object at a time."""
    return documents(sources, format, target, kernel, str)


def documents(
    sources: Sources, format: str, target: Targets, kernel: Globs, finish: Callable[[str], _T]
) -> Iterator[_T]:
    """What `finish` makes of each code object's text. It may be called in another process."""
    scan = start_pass(sources, target, kernel)
    if format not in ("yaml", "json"):
        raise InputError(f"unknown format '{format}'; expected yaml or json")
    items, count = scan.with_metadata(), 0
    ahead: list[Item] = []
    while count < 2 and (item := next(items, None)):
        ahead.append(item)
        count += isinstance(item, Payload)
    several = count > 1

    def render(code_object: Payload) -> str:
        document = code_object.read_document()
        if scan.kernels:
            kept = [k for k in kernels_of(document) if scan.kernels.keeps(name_of(k))]
            document = document | {kernels_key(document): kept}
            if not kept:
                return ""
        if format == "yaml":
            return to_yaml(document, comment=printable(code_object.source) if several else None)
        from hsamd.schemas.encodings.json_writer import to_json

        return to_json(document, one_line=several)

    with scan:
        yield from filter(None, parallel_map(scan, lambda payload: finish(render(payload)), chain(ahead, items)))


def dump(
    sources: Sources, *, format: Literal["yaml", "json"] = "yaml", target: Targets = None, kernel: Globs = None
) -> str:
    """One document for each code object. With several, YAML has a `# source` line before each; JSON is one a line."""
    return "".join(iter_dump(sources, format=format, target=target, kernel=kernel))
