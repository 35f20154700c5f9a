"""The spec YAML: a signature YAML whose kernels also have resources and machine code (docs/emit.md)."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hsamd.codeobj.buffers import read_file
from hsamd.codeobj.elf.records import IDENT
from hsamd.lowering.emit.spec import KernelSpec, Resources, SpecSet
from hsamd.lowering.signature import validators
from hsamd.lowering.signature.model import KernelSignature
from hsamd.lowering.signature.yaml_reader import SignatureFile, shape_of
from hsamd.schemas.errors import Error, InputError, MetadataError, located
from hsamd.schemas.gpu.target import Target
from hsamd.schemas.metadata.document import KeyPath

_RESOURCES_SHAPE = shape_of(Resources)
# Words and bytes have a key each, because BFB00000 could be either and their order in memory is opposite.
_CODE_SHAPE = {"words": str, "bytes": str, "file": str}
_SEPARATORS = re.compile(r"[\s,]+")
_WORD = re.compile(r"0x[0-9a-f]{1,8}|[0-9a-f]{8}", re.IGNORECASE)
_BYTE = re.compile(r"0x[0-9a-f]{1,2}", re.IGNORECASE)


def read_specs(text: str, folder: str) -> SpecSet:
    """Files of machine code are looked for in `folder`."""
    file = SignatureFile(text, {"target": str}, {"resources": _RESOURCES_SHAPE, "code": _CODE_SHAPE})
    signatures = file.signatures()
    target = None
    if (stated := file.document.get("target")) is not None:
        with file.at(("target",)):
            target = Target.parse(validators.text("target", stated))
            _ = target.gpu
    kernels = tuple(_kernel(file, index, signature, folder) for index, signature in enumerate(signatures.kernels))
    return SpecSet(kernels, target, signatures.code_object_version, signatures.printf, file.at)


def _kernel(file: SignatureFile, index: int, signature: KernelSignature, folder: str) -> KernelSpec:
    entry, path, place = file.document["kernels"][index], ("kernels", index), f"kernel '{signature.name}'"
    stated = {} if entry.get("resources") is None else entry["resources"]
    with file.at((*path, "resources"), place):
        if not isinstance(stated, dict):
            raise validators.mismatch("resources", "a map such as {vgprs: 8, sgprs: 16}", stated)
    file.require_map(stated, (*path, "resources"), place, _RESOURCES_SHAPE)
    stated = {key: value for key, value in stated.items() if value is not None}
    code = _code(file, entry.get("code"), (*path, "code"), place, folder)
    with _at_the_faulty_key(file, path, place):
        resources = Resources(**stated)
    with _at_the_faulty_key(file, path):
        return KernelSpec(signature, resources, code)


@contextmanager
def _at_the_faulty_key(file: SignatureFile, kernel: KeyPath, place: str = "") -> Iterator[None]:
    try:
        yield
    except MetadataError as error:
        with file.at((*kernel, *(error.path or ())), place):
            raise


def _code(file: SignatureFile, stated: Any, path: KeyPath, place: str, folder: str) -> bytes:
    with file.at(path, place):
        if not isinstance(stated, dict) or len(stated) != 1:
            raise validators.mismatch("code", "a map with one of the keys words, bytes and file", stated)
    file.require_map(stated, path, place, _CODE_SHAPE)
    ((key, value),) = stated.items()
    if key == "file":
        with file.at((*path, key), place):
            return _read_code(os.path.join(folder, validators.text(key, value)))
    decode = _words if key == "words" else _bytes
    parts = []
    try:
        for item in value if isinstance(value, list) else [value]:
            parts.append(decode(item))
    except Error:
        with file.at((*path, key, len(parts)), place):
            raise
    return b"".join(parts)


def _words(item: Any) -> bytes:
    code = bytearray()
    for token in _tokens("words", item):
        if not _WORD.fullmatch(token):
            raise validators.mismatch("words", "8 hex digits each, such as BF810000", token)
        code += int(token, 16).to_bytes(4, "little")
    return bytes(code)


def _bytes(item: Any) -> bytes:
    if isinstance(item, bytes):  # YAML's !!binary
        return item
    code = bytearray()
    for token in _tokens("bytes", item):
        try:
            code += bytes([int(token, 16)]) if _BYTE.fullmatch(token) else bytes.fromhex(token)
        except ValueError:
            raise validators.mismatch("bytes", "2 hex digits each, such as 00 00 81 bf", token) from None
    return bytes(code)


def _tokens(key: str, item: Any) -> list[str]:
    if isinstance(item, list):
        return [token for member in item for token in _tokens(key, member)]
    if not isinstance(item, str):
        raise validators.mismatch(key, "hex digits, or a list of them", item)
    return [token for token in _SEPARATORS.split(item) if token]


def _read_code(path: str) -> bytes:
    with located(path):
        code = bytes(read_file(path, may_map=False))
        if code.startswith(IDENT):
            raise InputError("is an ELF file, not raw machine code; `link` takes relocatable objects")
        if code and code.isascii():  # No instruction that ends a kernel is ASCII.
            raise InputError("is text, not raw machine code; hex digits go under 'words' or 'bytes'")
    return code
