"""Names for the files that back ends write."""

import re

_MAX_STEM_LENGTH = 200


def file_stem(module_name: str) -> str:
    """A harmless name for the module's one file."""
    return re.sub(r"^[.-]|[^\w.-]", "_", str(module_name), flags=re.ASCII)[:_MAX_STEM_LENGTH] or "module"
