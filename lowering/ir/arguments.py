"""Refusing an argument of the wrong Python type where it is given, rather than failing on it much later."""

import reprlib
from types import UnionType

from hsamd.lowering.ir.locations import caller
from hsamd.schemas.errors import IrError


def require(given: object, kind: type | UnionType, what: str, expected: str) -> None:
    if not isinstance(given, kind):
        raise wrong_argument(given, what, expected)


def wrong_argument(given: object, what: str, expected: str) -> IrError:
    shown = f"the class {given.__name__}" if isinstance(given, type) else reprlib.repr(given)
    if shown.startswith("<") or "..." in shown:
        shown = f"a value of the class {type(given).__name__}"
    return IrError(f"{caller()}: {what} must be {expected}, not {shown}")
