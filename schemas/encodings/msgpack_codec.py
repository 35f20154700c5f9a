"""The msgpack encoding of a V3 and later note, byte for byte as LLVM writes it."""

import struct
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import msgpack

from hsamd.schemas.encodings import MSGPACK_MAP_TAGS
from hsamd.schemas.errors import MetadataError
from hsamd.schemas.metadata.document import (
    MAX_NESTING,
    TOO_DEEP,
    Document,
    RepeatingDict,
    SharedDict,
    SharedList,
    kernels_of,
    key_order,
    once,
)
from hsamd.schemas.view_file import ViewFile

MAX_SIZE, MAX_COLLECTIONS = 128 << 20, 3_000_000
_OPTIONS = {"strict_map_key": False, "unicode_errors": "surrogateescape"}
_ARRAY_TAGS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_COLLECTION_TAGS = bytes(MSGPACK_MAP_TAGS | _ARRAY_TAGS)
_DECODING_ERRORS = (msgpack.UnpackException, ValueError, TypeError, IndexError)
_FLOAT32_RANGE = (1.1754943508222875e-38, 3.4028234663852886e38)


def _shared_map(pairs: list[tuple[Any, Any]]) -> Document:
    shared = SharedDict(pairs)
    return shared if len(shared) == len(pairs) else RepeatingDict(pairs)


def _own_map(pairs: list[tuple[Any, Any]]) -> Document:
    own = dict(pairs)
    return own if len(own) == len(pairs) else RepeatingDict(pairs)


class _ArgumentLists(dict[bytes, Any]):
    """Decoded `.args` values by their bytes. Libraries repeat a few hundred lists over many thousand kernels."""

    CAPACITY = 2 << 20
    size = 0

    def __missing__(self, packed: bytes) -> Any:
        if self.size > self.CAPACITY:
            self.clear()
            self.size = 0
        self.size += len(packed)
        value = self[packed] = msgpack.unpackb(packed, object_pairs_hook=_shared_map, list_hook=SharedList, **_OPTIONS)
        return value


_argument_lists = _ArgumentLists()


def share_arguments(document: Document) -> None:
    """Make equal argument lists one value, as `decode` does, so that all later work on them is done once."""
    shared: dict[int, tuple[Any, Any]] = {}  # By identity. Each list is kept, so that no other takes its address.
    for kernel in kernels_of(document):
        with suppress(KeyError, OverflowError, ValueError):  # What msgpack cannot hold stays as it is.
            if id(own := kernel[".args"]) not in shared:
                shared[id(own)] = own, _argument_lists[msgpack.packb(own)]
            kernel[".args"] = shared[id(own)][1]


def decode(data: bytes | memoryview) -> Document:
    """The document in a note. Equal argument lists are one shared, immutable value."""
    packed = _within_limits(data)
    unpacker = _unpacker(packed)
    document: Document = {}
    try:
        count = unpacker.read_map_header()
        for _ in range(count):
            key = unpacker.unpack()
            if key == "amdhsa.kernels" and packed[unpacker.tell()] in _ARRAY_TAGS:
                document.setdefault(key, []).extend(_decode_kernels(unpacker, packed))
            else:
                document[key] = unpacker.unpack()
    except (*_DECODING_ERRORS, AttributeError) as error:
        raise _undecodable(error, unpacker) from error
    if packed[unpacker.tell() :].strip(b"\0"):
        raise MetadataError(f"unexpected data after the msgpack document, at its byte {unpacker.tell()}")
    return document if len(document) == count else RepeatingDict(document)


def _within_limits(data: bytes | memoryview) -> bytes:
    """An empty map is one byte in a note and 64 in memory. A byte of another value may look like one, but few do."""
    if len(data) > MAX_SIZE:
        raise MetadataError(f"has {len(data):,} bytes; the limit is {MAX_SIZE >> 20} MiB")
    packed = bytes(data)
    if len(packed) > MAX_COLLECTIONS and len(packed) - len(packed.translate(None, _COLLECTION_TAGS)) > MAX_COLLECTIONS:
        raise MetadataError(f"has more than {MAX_COLLECTIONS:,} maps and lists")
    return packed


def _decode_kernels(unpacker: Any, packed: bytes) -> list[Any]:
    unpack, tell = unpacker.unpack, unpacker.tell
    kernels = []
    is_whole = False
    previous, arguments = b"\xc1", None  # no value starts with 0xc1
    for _ in range(unpacker.read_array_header()):
        if packed[tell()] not in MSGPACK_MAP_TAGS:
            kernels.append(unpack())
            continue
        kernel: Document = {}
        count = remaining = unpacker.read_map_header()
        while remaining:
            remaining -= 1
            key = unpack()
            if key == ".args":
                start = tell()
                unpacker.skip()
                # No value is a prefix of another, so this spots a repeat without copying or hashing it.
                if not packed.startswith(previous, start):
                    previous = packed[start : tell()]
                    arguments = _argument_lists[previous]
                kernel[key] = arguments
                break
            kernel[key] = unpack()
        kernel.update(zip(islice(unpacker, remaining), unpacker))  # noqa: B905 (a keyword would slow the hottest line)
        if len(kernel) < count:
            if not is_whole:  # Either a key is repeated or the data ran out, which `zip` hides.
                _unpacker(packed).skip()
            kernel, is_whole = RepeatingDict(kernel), True
        kernels.append(kernel)
    return kernels


def count_kernels(data: bytes | memoryview) -> int:
    """The length of `amdhsa.kernels`, from its header alone."""
    unpacker = msgpack.Unpacker(ViewFile(memoryview(data)), read_size=256, **_OPTIONS)
    try:
        for _ in range(unpacker.read_map_header()):
            if unpacker.unpack() == "amdhsa.kernels" and data[unpacker.tell()] in _ARRAY_TAGS:
                count: int = unpacker.read_array_header()
                if count > len(data):
                    raise msgpack.OutOfData
                return count
            unpacker.skip()
    except _DECODING_ERRORS as error:
        raise _undecodable(error, unpacker) from error
    return 0


def _unpacker(packed: bytes) -> Any:
    # The buffer size also bounds the lengths that the data may claim.
    unpacker = msgpack.Unpacker(max_buffer_size=2 * len(packed) + 2, object_pairs_hook=_own_map, **_OPTIONS)
    unpacker.feed(packed)
    return unpacker


def _undecodable(error: Exception, unpacker: Any) -> MetadataError:
    if isinstance(error, msgpack.OutOfData | IndexError):
        return MetadataError("the msgpack document is cut short")
    cause = TOO_DEEP if isinstance(error, msgpack.StackError) else str(error) or "not msgpack"
    return MetadataError(f"cannot decode the msgpack document near its byte {unpacker.tell()}: {cause}")


def encode(document: Document) -> bytes:
    """Sorted keys and the shortest form of every value."""
    try:
        return _encode(document, msgpack.Packer(unicode_errors="surrogateescape"), 0)
    except (OverflowError, TypeError, ValueError) as error:
        raise MetadataError(f"cannot encode as msgpack: {error}") from error


def _encode(node: Any, packer: Any, depth: int) -> bytes:
    if depth > MAX_NESTING:
        raise MetadataError(TOO_DEEP)
    if isinstance(node, dict):
        ordered = _in_order(*node) | node
        if _PLAIN.issuperset(map(type, node.values())):
            return packer.pack(ordered)  # type: ignore[no-any-return]
        pack, parts = packer.pack, [packer.pack_map_header(len(node))]
        for key, value in ordered.items():
            parts += pack(key), pack(value) if type(value) in _PLAIN else _encode(value, packer, depth + 1)
        return b"".join(parts)
    if type(node) is SharedList:
        return once(_encode_shared, node)
    if isinstance(node, list):
        return b"".join([packer.pack_array_header(len(node)), *[_encode(item, packer, depth + 1) for item in node]])
    # LLVM writes every float in range as float32. We do so unless that would change the value.
    if isinstance(node, float) and _FLOAT32_RANGE[0] <= abs(node) <= _FLOAT32_RANGE[1]:
        single = struct.pack(">f", node)
        if struct.unpack(">f", single)[0] == node:
            return b"\xca" + single
    return packer.pack(node)  # type: ignore[no-any-return]


@lru_cache(maxsize=256, typed=True)
def _in_order(*keys: Any) -> dict[Any, None]:
    """Most maps have the keys of an earlier one."""
    return dict.fromkeys(sorted(keys, key=key_order))


def _encode_shared(items: SharedList) -> bytes:
    return _encode(list(items), msgpack.Packer(unicode_errors="surrogateescape"), 0)


_PLAIN = frozenset([str, int, bool])
