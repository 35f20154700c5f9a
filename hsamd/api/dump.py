"""`dump`: the metadata of every code object, as stored."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

from hsamd.api.entries import CodeObject
from hsamd.io.parallel import spread
from hsamd.io.scan import Sources, as_scan
from hsamd.schemas.display import printable
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import InputError, located, no_kernel_matches
from hsamd.schemas.metadata.document import kernels_key, kernels_of, name_of


def iter_dump(
    sources: Sources, *, format: Literal["yaml", "json"] = "yaml", target: str | None = None, kernel: str | None = None
) -> Iterator[str]:
    """`dump`, one code object at a time."""
    scan = as_scan(sources, target)
    if format not in ("yaml", "json"):
        raise InputError(f"unknown format '{format}'; expected yaml or json")
    if kernel is not None:
        from hsamd.analysis.names import name_filter

        matches = name_filter(kernel)
    code_objects = scan.with_metadata()
    first_two: list[CodeObject] = []
    failure = None
    try:
        first_two.extend(islice(code_objects, 2))
    except InputError as error:  # What was sound still comes out first.
        failure = error
    several = len(first_two) > 1

    def render(code_object: CodeObject) -> str:
        document = code_object.read_document()
        if kernel is not None:
            kept = [k for k in kernels_of(document) if matches(name_of(k))]
            document = document | {kernels_key(document): kept}
            if not kept:
                return ""
        with located(code_object.source):
            if format == "yaml":
                return to_yaml(document, comment=printable(code_object.source) if several else None)
            from hsamd.schemas.encodings.json_writer import to_json

            return to_json(document, one_line=several)

    is_empty = True
    for text in filter(None, spread(scan, render, chain(first_two, code_objects))):
        is_empty = False
        yield text
    if failure:
        raise failure
    scan.raise_unreported()
    if is_empty and first_two and not scan.errors:
        raise no_kernel_matches(kernel)


def dump(
    sources: Sources, *, format: Literal["yaml", "json"] = "yaml", target: str | None = None, kernel: str | None = None
) -> str:
    """One document for each code object. With several, YAML has a `# source` line before each; JSON is one a line."""
    return "".join(iter_dump(sources, format=format, target=target, kernel=kernel))
