"""A value in a table that people read, whether on a terminal or as Markdown."""

from hsamd.schemas.display import printable


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(str(value))
