"""Metadata from text as people write it: YAML in either dialect, JSON, or an assembly file."""

import json
import re
from functools import cached_property
from typing import Any

from hsamd.schemas.encodings.excerpts import Excerpt, find_documents
from hsamd.schemas.encodings.msgpack_codec import share_arguments
from hsamd.schemas.encodings.yaml.argument_lists import read_sharing_lists
from hsamd.schemas.encodings.yaml.tree import Node, compose, line_offset
from hsamd.schemas.encodings.yaml.values import ValueReader
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.garbage_collection import gc_paused
from hsamd.schemas.metadata.document import TOO_DEEP, Document, KeyPath, is_v2, kernels_key, kernels_of, merge, name_of
from hsamd.schemas.metadata.key_table import SHAPE

_ROOT_KEYS = r"amdhsa\.\w+|amdpal\.\w+|Kernels|Version(?=[\"']?[ \t]*:\s*[\[-])"


class NoMetadata(MetadataError):
    """The text is something else."""


class Part:
    """One document of a text."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        document = _read_json(excerpt)
        self.is_json = document is not None
        if document is None:
            reader = ValueReader(excerpt.first_line, excerpt.in_assembly)
            document = read_sharing_lists(excerpt.text, lambda text: reader.read(self._root_of(text), SHAPE))
            document = document or reader.read(self.root, SHAPE)
        if not isinstance(document, dict):
            raise MetadataError(f"line {excerpt.first_line}: expected a map with keys such as amdhsa.kernels")
        share_arguments(document)
        self.document: Document = document

    @cached_property
    def root(self) -> Node:
        # Of JSON only the places are needed, and YAML lacks its escapes for surrogates.
        return self._root_of(re.sub(r"\\u[dD]", r"\\u1", self.excerpt.text) if self.is_json else self.excerpt.text)

    def _root_of(self, text: str) -> Node:
        roots = compose(text, self.excerpt.first_line)
        if len(roots) != 1:
            raise MetadataError(f"line {self.excerpt.first_line}: expected one YAML document, found {len(roots)}")
        return roots[0]


class MetadataText:
    """The metadata in a text, and where each value stands. Several notes of one code object give their merge."""

    def __init__(self, text: str) -> None:
        self.text = text
        with gc_paused():
            self.parts = [Part(excerpt) for excerpt in find_documents(text, _ROOT_KEYS)]
        if not self.parts:
            raise NoMetadata("holds no AMDGPU metadata: found no amdhsa.kernels, amdhsa.version or Kernels key")
        self._require_one_code_object()
        self.document = merge([part.document for part in self.parts])

    def _require_one_code_object(self) -> None:
        names: set[str] = set()
        first = self.parts[0].document
        for part in self.parts:
            own = {name_of(kernel) for kernel in kernels_of(part.document)}
            processors = {str(d.get("amdhsa.target")).partition(":")[0] for d in (first, part.document)} - {"None"}
            if own & names or len(processors) > 1 or is_v2(first) != is_v2(part.document):
                raise _several_objects(part.excerpt.first_line)
            names |= own

    def locate(self, path: KeyPath) -> tuple[Part, KeyPath]:
        """The part that states a place of the merged document, and the path inside that part."""
        if len(path) > 1 and path[0] == kernels_key(self.document):
            index = path[1]
            for part in self.parts:
                kernels = part.document.get(path[0])
                count = len(kernels) if isinstance(kernels, list) else 0
                if index < count:
                    return part, (path[0], index, *path[2:])
                index -= count
        return next((part for part in self.parts if path and path[0] in part.document), self.parts[0]), path

    def line_of(self, path: KeyPath) -> int:
        part, inner = self.locate(path)
        try:
            return part.excerpt.first_line + line_offset(part.root, inner)
        except MetadataError:  # JSON that is not also YAML
            return part.excerpt.first_line


def _several_objects(line: int) -> MetadataError:
    return MetadataError(f"line {line}: the metadata of another code object starts here; give one at a time")


def _read_json(excerpt: Excerpt) -> Any:
    """JSON states its own types. None if the text is not JSON, which leaves flow-style YAML."""
    if not excerpt.text.lstrip().startswith("{"):
        return None
    try:
        return json.loads(excerpt.text, object_pairs_hook=_unique_keys)
    except RecursionError:
        raise MetadataError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and excerpt.text[error.pos] == "{":
            raise _several_objects(excerpt.first_line + error.lineno - 1) from error
        return None
    except ValueError:  # The YAML reader finds the same fault, and knows its line.
        return None


def _unique_keys(pairs: list[tuple[str, Any]]) -> Document:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("repeated key")
    return members
