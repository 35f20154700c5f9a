"""`embed` and `set_fields`: changing the metadata of a code object or a text."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hsamd.api.check import faults_in
from hsamd.api.entries import CodeObject, Entry
from hsamd.checks.refusal import refuse_new_errors
from hsamd.checks.runner import judge_code_object
from hsamd.codeobj.descriptor.fields import MIRRORED_KEYS
from hsamd.codeobj.elf.amdgpu import is_amdgpu_elf
from hsamd.codeobj.file_types import describe
from hsamd.edit import embedding
from hsamd.edit.assignments import changes_for
from hsamd.io import inputs
from hsamd.io.metadata_input import MetadataInput, MetadataSource, is_metadata_alone, read_input
from hsamd.io.scan import Openable, load, scan
from hsamd.schemas.encodings import msgpack_codec
from hsamd.schemas.encodings.yaml.edit import edit_text
from hsamd.schemas.encodings.yaml.writer import to_yaml
from hsamd.schemas.errors import Error, InputError, MetadataError, located, remark
from hsamd.schemas.metadata.document import Document, KeyPath
from hsamd.schemas.metadata.hidden import metadata_version

_IN_DESCRIPTOR = {*MIRRORED_KEYS, ".wavefront_size", ".vgpr_count", ".workgroup_processor_mode"}
_BOM = b"\xef\xbb\xbf"


def embed(code_object: Openable, metadata: MetadataSource, *, check: bool = True) -> CodeObject:
    """The code object with this metadata.

    Figures left out are taken from its old note, else from its descriptors. Descriptors follow a change of LDS,
    scratch or kernarg size. A change that would need other machine code, or that brings an error which the object
    did not have, raises `MetadataError` unless `check` is false.
    """
    original = _load_bare(code_object)
    given = read_input(metadata, prefer_v2=original.version == 2)
    return _embed(
        original, given._replace(document=_with_own_version(original, given.document)) if check else given, check
    )


def _with_own_version(code_object: CodeObject, document: Document) -> Document:
    """Metadata that was generated for another version may fit all the same, but comgr drops a note that says so."""
    stated = document.get("amdhsa.version")
    if stated in ([1, 0], [1, 1], [1, 2]) and stated != metadata_version(code_object.version or 0):
        with suppress(Error):
            own = code_object.read_document().get("amdhsa.version", stated)
            return document | {"amdhsa.version": own}
    return document


def _embed(original: CodeObject, given: MetadataInput, check: bool) -> CodeObject:
    if given.text and _is_dump_of(original, given.text.text):
        return original
    try:
        with given.located():
            changed = original._with_bytes(embedding.embed(original.elf, given.document, check=check))
            if check:
                refuse_new_errors(judge_code_object(changed.elf), lambda: judge_code_object(original.elf))
            return changed
    except InputError as error:
        raise error.within(original.source) from None


def _is_dump_of(code_object: CodeObject, text: str) -> bool:
    """YAML cannot tell a name that is stored as a number from a string, so such a note is known by its text."""
    try:
        return to_yaml(code_object.read_document()) == text
    except Error:
        return False


def _load_bare(source: Openable) -> CodeObject:
    if isinstance(source, Entry):
        return load(source)
    given = inputs.read(source)
    if not is_amdgpu_elf(given.data) and next(scan(given), None):
        raise InputError(
            f"{given.name}: is {describe(given.data)}, and code objects cannot be changed inside a container;"
            " take them out first with 'hsamd extract'"
        )
    return load(given)


def set_fields(source: Openable, fields: Mapping[str, Any], *, kernel: str | None = None, check: bool = True) -> bytes:
    """A code object or a metadata file with some fields changed. Text keeps its comments and layout.

    A key is the root's (`amdhsa.target`), a kernel's (`.vgpr_count`) or an argument's (`.args[0].name`), spelt as in
    V3, V2 or Python. A string is read as the key's type. Without `kernel`, a glob, every kernel changes.
    A change is refused as in `embed`.
    """
    raw = None if isinstance(source, Entry) else inputs.read(source)
    if raw is None or not is_metadata_alone(raw.data):
        code_object = _load_bare(raw or source)
        given = read_input(code_object)
        changed, _ = _apply(given, fields, kernel)
        return _embed(code_object, given._replace(document=changed), check).to_bytes()
    given = read_input(raw)
    changed, changes = _apply(given, fields, kernel)
    with located(given.name):
        if check:
            after = given._replace(document=changed)
            refuse_new_errors((faults_in(after), changed), lambda: (faults_in(given), given.document))
        if given.text is None:
            return msgpack_codec.encode(changed)
        text = edit_text(given.text, changes, changed)
        if ".amdhsa_kernel" in text and (keys := {path[-1] for path in changes} & _IN_DESCRIPTOR):
            remark(f"{given.name}: the .amdhsa_kernel block states {', '.join(sorted(keys))} too; change it to match")
        return (_BOM if raw.data[:3] == _BOM else b"") + text.encode(errors="surrogateescape")


def _apply(given: MetadataInput, fields: Mapping[str, Any], kernel: str | None) -> tuple[Document, dict[KeyPath, Any]]:
    with located(given.name):
        changes = changes_for(given.document, fields, kernel)
        changed = copy.copy(given.document)
        for path, value in changes.items():
            _assign(changed, path, value)
    return changed, changes


def _assign(node: Any, path: KeyPath, value: Any) -> None:
    """Copies each container on the way, since kernels may share it."""
    for step in path[:-1]:
        node[step] = copy.copy(node[step] if isinstance(node, list) else node.get(step, {}))
        node = node[step]
        if not isinstance(node, dict | list):
            raise MetadataError(f"{step} is not a map, so {path[-1]} cannot be set in it")
    node[path[-1]] = value
