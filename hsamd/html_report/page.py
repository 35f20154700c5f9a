"""Joining the page's files and its data into one HTML file that needs nothing else."""

import html
import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

from hsamd import __version__

_SCRIPTS = (
    *("elements.js", "address.js", "names.js", "search.js", "csv.js", "overview.js", "treemap.js"),
    *("explanation.js", "detail.js", "table.js", "main.js"),
)
"""They become one module, in this order, and so share their names."""


def assemble(title: str, data: dict[str, Any]) -> str:
    style, script = _read("page.css"), "\n".join(map(_read, _SCRIPTS))
    return Template(_read("page.html")).substitute(
        title=html.escape(title),
        version=__version__,
        style=style,
        style_hash=_permit(style),
        script=script,
        script_hash=_permit(script),
        # Only a "<" can end a script element, or change how its end is found.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )


def _read(name: str) -> str:
    return files("hsamd.html_report").joinpath(name).read_text(encoding="utf-8")


def _permit(text: str) -> str:
    """What lets this text, and no other, past the page's Content Security Policy."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
