"""The signature YAML, in which a person lists kernels with C-like parameters (docs/generate.md)."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cache, partial
from typing import Any

from hsamd.lowering.signature import validators
from hsamd.lowering.signature.c_declarations import parse_declaration, split_declarations, storage_of
from hsamd.lowering.signature.c_types import built_in_types
from hsamd.lowering.signature.extents import Extent
from hsamd.lowering.signature.model import KernelSignature, Parameter, SignatureSet
from hsamd.schemas.encodings.yaml.tree import compose, line_offset
from hsamd.schemas.encodings.yaml.values import ValueReader
from hsamd.schemas.errors import Error, MetadataError
from hsamd.schemas.metadata.document import Document, KeyPath, round_up


def shape_of(signature_class: type) -> dict[str, Any]:
    scalar_types: dict[Any, type] = {str | None: str, str: str, bool | None: bool, bool: bool}
    return {field.name: scalar_types.get(field.type, int) for field in fields(signature_class)}


_PARAMETER_SHAPE = {"declaration": str, **shape_of(Parameter)}
_KERNEL_SHAPE = shape_of(KernelSignature) | {"parameters": _PARAMETER_SHAPE, "hidden": str}
_INHERITED_KEYS = ("language", "language_version")
_ROOT_SHAPE = {"types": None, "printf": str, "code_object_version": int, "language": str, "language_version": int}


class SignatureFile:
    """A signature YAML. A format that builds on it names its further keys, and finds them in `document`.

    `more_root_keys` and `more_kernel_keys` are shapes, as `ValueReader` takes them.
    """

    def __init__(
        self, text: str, more_root_keys: Document | None = None, more_kernel_keys: Document | None = None
    ) -> None:
        self._kernel_shape = _KERNEL_SHAPE | (more_kernel_keys or {})
        shape = {"kernels": self._kernel_shape} | _ROOT_SHAPE | (more_root_keys or {})
        text = re.sub(r"(?m)^```\w*[ \t]*(?=\r?$)", "", text)  # As it is pasted from a page.
        roots = [root for root in compose(text) if getattr(root, "value", None) != ""]
        if len(roots) != 1:
            raise MetadataError(f"expected one YAML document, found {len(roots)}")
        self._root = roots[0]
        self.document: Document = ValueReader().read(self._root, shape)
        self.require_map(self.document, (), "", shape)
        self._parser_for = cache(lambda language: cache(partial(Parameter.parse, types=self._types(language))))

    @contextmanager
    def at(self, path: KeyPath, place: str = "") -> Iterator[None]:
        """Errors raised in here get the line of `path`, and then `place`."""
        try:
            yield
        except Error as error:
            raise (error.within(place) if place else error).within(self._line(path)) from None

    def signatures(self) -> SignatureSet:
        entries, formats = self.document.get("kernels"), self.document.get("printf")
        with self.at(("kernels",)):
            if not isinstance(entries, list) or not entries:
                raise validators.mismatch("kernels", "a list of entries that start with '- name:'", entries)
        kernels: dict[str, KernelSignature] = {}
        for index, entry in enumerate(entries):
            kernel = self._kernel(entry, ("kernels", index))
            if kernels.setdefault(kernel.name, kernel) is not kernel:
                raise MetadataError(f"{self._line(('kernels', index))}: a second kernel is called '{kernel.name}'")
        with self.at(("printf",)):
            if formats is not None and not isinstance(formats, list):
                raise validators.mismatch("printf", "a list of strings", formats)
            printf = None if formats is None else tuple(validators.text("a printf format", item) for item in formats)
        with self.at(("code_object_version",)):
            if (version := self.document.get("code_object_version")) is not None:
                validators.integer("code_object_version", version, 2, 6)
        return SignatureSet(tuple(kernels.values()), printf, version)

    def _kernel(self, entry: Any, path: KeyPath) -> KernelSignature:
        name: Any = entry.get("name") if isinstance(entry, dict) else None
        place = f"kernel '{name}'" if name else f"kernel {path[-1]}"
        self.require_map(entry, path, place, self._kernel_shape)
        with self.at(path, place):
            validators.text("name", name)
        stated = {key: (self.document[key], (key,)) for key in _INHERITED_KEYS if key in self.document}
        stated |= {key: (value, (*path, key)) for key, value in entry.items() if key in _KERNEL_SHAPE}
        options = {}
        for key, (value, key_path) in stated.items():
            if key not in ("name", "parameters") and value is not None:
                # A trial with this key alone gives an error the key's own line.
                with self.at(key_path):
                    KernelSignature(name, **{key: value})
                options[key] = value
        parameters = self._parameters(entry.get("parameters"), (*path, "parameters"), place, options.get("language"))
        signature = KernelSignature(name, parameters, **options)
        with self.at((*path, "reqd_workgroup_size"), place):
            signature.require_launchable()
        return signature

    def _parameters(self, stated: Any, path: KeyPath, kernel: str, language: str | None) -> list[Parameter]:
        parse = self._parser_for(language)
        entries = split_declarations(stated) if isinstance(stated, str) else [] if stated is None else stated
        with self.at(path, kernel):
            if not isinstance(entries, list):
                raise validators.mismatch("parameters", "a list of declarations such as '- float a'", stated)
        parameters = []
        for index, entry in enumerate(entries):
            place = f"{kernel}, parameter {index}"
            if isinstance(entry, dict):
                self.require_map(entry, (*path, index), place, _PARAMETER_SHAPE)
            with self.at((*path, index), place):
                parameters.append(_parameter(entry, parse))
        return parameters

    def _types(self, language: str | None) -> dict[str, Extent]:
        """The language's types and the file's own. Each of those may use the ones above it."""
        types = dict(built_in_types(language))
        definitions = self.document.get("types") or {}
        self.require_map(definitions, ("types",), "types", None)
        for name, definition in definitions.items():
            place = f"type '{name}'"
            if isinstance(definition, dict):
                self.require_map(definition, ("types", name), place, Extent._fields)
            with self.at(("types", name), place):
                types[str(name).removeprefix("struct ")] = _defined_extent(definition, types)
        return types

    def require_map(self, value: Any, path: KeyPath, place: str, keys: Collection[str] | None) -> None:
        with self.at(path, place):
            if not isinstance(value, dict):
                raise validators.mismatch("this", "a map of keys and values", value)
        for key in value:
            if keys is not None and key not in keys:
                with self.at((*path, key), place):
                    raise validators.unknown("key", key, keys)

    def _line(self, path: KeyPath) -> str:
        return f"line {1 + line_offset(self._root, path)}"


def _parameter(entry: Any, parse: Callable[[str], Parameter]) -> Parameter:
    if isinstance(entry, str):
        return parse(entry)
    if not isinstance(entry, dict):
        raise validators.mismatch("it", "a declaration such as 'float a', or a map", entry)
    stated = dict(entry)
    if "declaration" in stated:
        return replace(parse(validators.text("declaration", stated.pop("declaration"))), **stated)
    if not {"size", "align"} <= stated.keys():
        raise MetadataError("needs a declaration, or both size and align")
    return Parameter(**stated)


def _defined_extent(definition: Any, types: dict[str, Extent]) -> Extent:
    if isinstance(definition, dict):
        size = validators.integer("size", definition.get("size"))
        align = validators.alignment("align", definition.get("align"))
        if size % align:
            raise MetadataError(
                f"size {size} is not a multiple of align {align}; did you mean {round_up(size, align)}?"
            )
        return Extent(size, align)
    if isinstance(definition, list):
        members = "; ".join(validators.text("a member", member).rstrip("; ") for member in definition)
        definition = f"struct {{ {members} }}"
    declaration = parse_declaration(validators.text("its definition", definition), types)
    if declaration.type.pointee:
        raise MetadataError("a pointer type would be passed as plain bytes; write the * in the parameter")
    return storage_of(declaration, types)
