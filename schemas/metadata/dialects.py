"""Whole documents with V2's keys or V3's. The models bring in Pydantic, so they are imported only for V2."""

from hsamd.schemas.metadata.document import Document, KeyPath, is_v2


def as_v3(document: Document, *, keep_v2_only: bool = False) -> Document:
    """The document with V3 keys. Alignments become offsets, and the few keys that V3 lacks are left out."""
    if not is_v2(document):
        return document
    from hsamd.schemas.metadata import models, v2

    return v2.upgrade_map(models.Metadata, document, keep_v2_only=keep_v2_only)


def path_in(document: Document, path: KeyPath) -> KeyPath:
    """A path of V3 keys, with the keys that the document has."""
    if not is_v2(document):
        return path
    from hsamd.schemas.metadata import models, v2

    return v2.v2_path(models.Metadata, path)
