"""Documents: metadata as plain dicts, lists and scalars, valid or not."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

from hsamd.schemas.errors import MetadataError

Document = dict[Any, Any]
KeyPath = tuple[Any, ...]
"""The keys and indexes that lead from the root of a document to a value."""

MAX_NESTING = 64
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"

_PRINTF = ("amdhsa.printf", "Printf")
_T = TypeVar("_T")


def _refuse_change(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError("this value is shared between kernels; change a copy.deepcopy() of it")


class SharedDict(dict[Any, Any]):
    """A map inside a `SharedList`. Copies of it are ordinary dicts."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class RepeatingDict(SharedDict):
    """A map that was stored with a key more than once. It has the last value."""

    __slots__ = ()


class SharedList(list[Any]):
    """An immutable list that many kernels hold. Copies of it are ordinary lists."""

    __slots__ = ("derived",)
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __init__(self, items: Iterable[Any]) -> None:
        super().__init__(items)
        self.derived: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def plain_copy(value: Any, depth: int = 0) -> Any:
    """Ordinary dicts and lists, of which none is shared."""
    if depth > MAX_NESTING:
        raise MetadataError(TOO_DEEP)
    if isinstance(value, dict):
        return {key: plain_copy(member, depth + 1) for key, member in value.items()}
    return [plain_copy(item, depth + 1) for item in value] if isinstance(value, list) else value


def once(function: Callable[..., _T], value: Any, *options: Any) -> _T:
    """`function(value, *options)`, computed one time only if the value is shared."""
    if type(value) is not SharedList:
        return function(value, *options)
    try:
        return value.derived[function, options]  # type: ignore[no-any-return]
    except KeyError:
        result = value.derived[function, options] = function(value, *options)
        return result


def is_v2(document: Document) -> bool:
    """Whether the document has the CamelCase keys of code object V2."""
    has_v3_keys = "amdhsa.kernels" in document or "amdhsa.version" in document
    return not has_v3_keys and ("Kernels" in document or "Version" in document)


def maps_in(value: Any) -> list[Document]:
    """The maps of a list. Looking at a broken document must not fail, so anything else gives none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def kernels_key(document: Document) -> str:
    return "Kernels" if is_v2(document) else "amdhsa.kernels"


def kernels_of(document: Document) -> list[Document]:
    return maps_in(document.get(kernels_key(document)))


def name_of(kernel_or_argument: Document) -> str:
    name = kernel_or_argument.get(".name", kernel_or_argument.get("Name"))
    return "" if name is None else str(name)


def merge(documents: Sequence[Document]) -> Document:
    """One document for several notes: every kernel and printf format, and other keys from the first that has them."""
    if len(documents) == 1:
        return documents[0]
    merged: Document = {}
    formats: set[str] = set()
    for document in documents:
        for key, value in document.items():
            known = merged.get(key)
            if key not in merged:
                merged[key] = list(value) if isinstance(value, list) else value
            elif isinstance(known, list) and isinstance(value, list):
                if key in ("amdhsa.kernels", "Kernels"):
                    known += value
                elif key in _PRINTF:
                    known += [entry for entry in value if repr(entry) not in formats]
            if key in _PRINTF and isinstance(value, list):
                formats.update(map(repr, value))
    return merged


def same(left: Any, right: Any, depth: int = 0) -> bool:
    """Equality that keeps 1, 1.0 and true apart, and takes NaN for itself."""
    if left is right:
        return True
    if depth > MAX_NESTING:
        raise MetadataError(TOO_DEEP)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key], depth + 1) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(same(a, b, depth + 1) for a, b in zip(left, right, strict=True))
    return type(left) is type(right) and (left == right or (left != left and right != right))


def key_order(key: Any) -> tuple[int, Any]:
    """LLVM's order of map keys: by kind, and strings bytewise."""
    if isinstance(key, str):
        return 4, key.encode(errors="surrogateescape")
    if isinstance(key, bool):
        return 2, key
    if isinstance(key, int):
        return 0, key
    if isinstance(key, float):
        return 3, key
    return (1, 0) if key is None else (5, repr(key))


def describe_path(document: Document, path: KeyPath) -> str:
    """A place as people say it: "kernel 'saxpy', argument 2 ('x'), .size"."""
    parts: list[str] = []
    node: Any = document
    for step in path:
        node = _child(node, step)
        name = name_of(node) if isinstance(node, dict) else ""
        if parts and parts[-1] in ("amdhsa.kernels", "Kernels") and isinstance(step, int):
            parts[-1] = f"kernel '{name}'" if name else f"kernel {step}"
        elif parts and parts[-1] in (".args", "Args") and isinstance(step, int):
            parts[-1] = f"argument {step} ('{name}')" if name else f"argument {step}"
        elif parts and isinstance(step, int):
            parts[-1] += f"[{step}]"
        else:
            parts.append(str(step))
    return ", ".join(parts)


def _child(node: Any, step: Any) -> Any:
    if isinstance(node, dict):
        return node.get(step)
    return node[step] if isinstance(node, list) and isinstance(step, int) and step < len(node) else None


def round_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment
