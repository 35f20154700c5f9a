"""Keeping a copy of a module, for `spirv-val` to look at."""

import os
import secrets
import string
from contextlib import suppress

from hsamd.schemas.errors import OutputError

_UNIQUE_LENGTH = 6
_ALPHABET = string.ascii_lowercase + string.digits


def save_for_validation(binary: bytes, prefix: str) -> None:
    while True:
        path = f"{prefix}{''.join(secrets.choice(_ALPHABET) for _ in range(_UNIQUE_LENGTH))}.spv"
        try:
            with suppress(FileExistsError):
                return _create(path, binary)
        except FileNotFoundError as error:
            raise OutputError(f"{path}: the directory '{os.path.dirname(path)}' does not exist") from error
        except (OSError, ValueError) as error:
            raise OutputError(f"{path}: {getattr(error, 'strerror', error)}") from error


def _create(path: str, contents: bytes) -> None:
    file = open(path, "xb")  # noqa: SIM115 (only a file that this call made may be removed)
    try:
        with file:
            file.write(contents)
    except BaseException:
        os.unlink(path)
        raise
