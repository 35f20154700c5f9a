"""A file over a view of bytes, for the libraries that want a file."""

import io


class ViewFile(io.RawIOBase):
    """Like `BytesIO`, which would copy the whole view."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self.position, len(self.data))[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        chunk = bytes(self.data[self.position : None if size < 0 else self.position + size])
        self.position += len(chunk)
        return chunk
