"""`extract`: each piece of GPU code into a file of its own."""

import os
from contextlib import ExitStack

from hsamd.api.scan import Sources, start_pass
from hsamd.io import files, inputs
from hsamd.io.file_names import FileNames
from hsamd.io.filters import Targets


def extract(sources: Sources, directory: inputs.Path, *, target: Targets = None) -> list[str]:
    """Write each piece of GPU code to a file of its own in `directory`, and return the paths.

    No file is overwritten: one that is there with other contents makes the new name take a number.
    If writing fails or is interrupted, what was made is removed again. The sound entries of a damaged input stay.
    """
    names = FileNames(os.fspath(directory))
    paths: list[str] = []
    with start_pass(sources, target) as scan, ExitStack() as undo:
        for path, data in scan.map(lambda payload: (names.path_for(payload), payload.data), scan.items()):
            if not paths:
                undo.enter_context(files.directory(directory))
            if not os.path.lexists(path):
                undo.enter_context(files.provisional(path))
                files.write(path, data)
            paths.append(path)
    return paths
