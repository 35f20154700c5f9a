"""Text from a user's file, made safe to show."""

_PRINTABLE_ASCII = bytes(range(32, 127))
_LONG = 100


def printable(text: str) -> str:
    """Control characters as escapes, so that a name cannot move the cursor or start a new line."""
    # A C++ name can have thousands of characters, and bytes are searched several times as fast.
    is_plain = len(text) > _LONG and text.isascii() and not text.encode().translate(None, _PRINTABLE_ASCII)
    if is_plain or text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(size: float) -> str:
    """In powers of 1,000, with three figures or so."""
    for unit, worth in (("MB", 10**6), ("kB", 10**3)):
        if size >= worth:
            return f"{size / worth:,.{0 if size >= 100 * worth else 1}f} {unit}"
    return f"{size:.0f} B"
