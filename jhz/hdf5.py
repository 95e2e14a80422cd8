"""A file for HDF5 to write to, which turns a full disk into an ordinary `OSError`."""

from collections.abc import Buffer
from io import FileIO
from pathlib import Path
from typing import Any


class DiskFullBuffer(FileIO):
    """A new file that never fails a write, since HDF5 may crash when one fails.

    After the first error, writes are held in memory, so call `raise_error` between large writes.
    Leaving the `with` block raises the error too.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, content: Buffer) -> int:
        start, view = self.tell(), memoryview(content).cast("B")
        try:
            while self._error is None and (written := self.tell() - start) < len(view):
                super().write(view[written:])
        except OSError as error:
            self._error = error.with_traceback(None)  # Its frames would hold HDF5's objects open.
        if self._error is not None:
            self._unwritten.append((start, bytes(view)))
            self.seek(start + len(view))
        return len(view)

    def readinto(self, buffer: Buffer) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        view[:] = self.read(len(view)).ljust(len(view), b"\0")
        for offset, content in self._unwritten:
            first, last = max(offset, start), min(offset + len(content), start + len(view))
            if first < last:
                view[first - start : last - start] = content[first - offset : last - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = self._error or error.with_traceback(None)
            return size or 0

    def raise_error(self) -> None:
        """Raise the first error of writing, if there was one."""
        if self._error is not None:
            raise self._error

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        self.raise_error()
