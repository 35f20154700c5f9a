"""Names from a file as identifiers that C, C++, Rust and Python all accept."""

import keyword
import re
from collections.abc import Sequence

_C_AND_CPP = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield
    compl concept const const_cast consteval constexpr constinit continue contract_assert decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
    namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
    requires restrict return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void
    volatile while xor xor_eq
"""
_MACROS = "EOF NULL assert errno i386 linux offsetof stderr stdin stdout unix unreachable"
_RUST = """
    Self abstract as async await become box crate dyn final fn gen impl in let loop macro match mod move mut override
    priv pub ref self super trait type unsafe unsized use where yield
"""
_CTYPES = "from_address from_buffer from_buffer_copy from_param in_dll"
_RESERVED = frozenset([*f"{_C_AND_CPP} {_MACROS} {_RUST} {_CTYPES}".split(), *keyword.kwlist])
_FROM_STDINT = re.compile(
    r"(u?int|w?char|size|ptrdiff)\w*_t|(U?INT\w*|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)_(MIN|MAX|WIDTH|C)"
)


def identifier(name: str) -> str:
    """Empty if nothing of the name is usable. Leading and doubled underscores go, since C and Python reserve them."""
    word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    if word[:1].isdigit():
        return f"n{word}"
    return f"{word}_" if word in _RESERVED or _FROM_STDINT.fullmatch(word) else word


def distinct(words: Sequence[str]) -> list[str]:
    """The first of equal words stays, and the others take a number that gives no other word."""
    taken = set(words)
    last_number: dict[str, int] = {}
    result = []
    for word in words:
        candidate = word
        if word in last_number:
            while candidate in taken:
                last_number[word] += 1
                candidate = f"{word.rstrip('_')}_{last_number[word]}"
            taken.add(candidate)
        last_number.setdefault(word, 1)
        result.append(candidate)
    return result
