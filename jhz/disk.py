"""Arrays that grow with the loci are mapped from temporary files, so that memory stays flat."""

import mmap
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from tempfile import SpooledTemporaryFile, gettempdir
from weakref import WeakValueDictionary

import numpy as np

from jhz.errors import explain_os_errors

_HELD_BYTES = 2**20  # Less than this stays in memory.
_ALIGNMENT = 64
_maps: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


def joined(pieces: Iterable[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join each name's arrays on their first axis."""
    files, empties, lengths = {}, {}, Counter[str]()
    with ExitStack() as stack:
        for piece in pieces:
            for name, array in piece.items():
                if name not in files:
                    files[name] = stack.enter_context(SpooledTemporaryFile(_HELD_BYTES))
                    empties[name] = array[:0].copy()
                _append(
                    files[name],
                    np.ascontiguousarray(array, empties[name].dtype).reshape(-1).view("u1").data,
                )
                lengths[name] += len(array)
            release()
        content, starts = _end_to_end(list(files.values()))
    return {
        name: np.ndarray((lengths[name], *empty.shape[1:]), empty.dtype, content, start)
        for (name, empty), start in zip(empties.items(), starts, strict=True)
    }


def moved(array: np.ndarray) -> np.ndarray:
    """A copy, on disk if it is large."""
    return joined([{"array": array}])["array"]


def explain_temporary_errors() -> AbstractContextManager[None]:
    """Name the temporary directory, and TMPDIR, in an error of writing a temporary file."""
    return explain_os_errors(gettempdir(), "make room, or set TMPDIR to another folder")


def _append(file: SpooledTemporaryFile[bytes], content: bytes | memoryview) -> None:
    with explain_temporary_errors():
        file.write(content)
        file.flush()


def _end_to_end(files: list[SpooledTemporaryFile[bytes]]) -> tuple[memoryview, list[int]]:
    """The files' bytes and where each starts. One map serves all, since it holds a descriptor."""
    whole, starts = files[0], [0]
    for file in files[1:]:
        _append(whole, bytes(-whole.tell() % _ALIGNMENT))
        starts.append(whole.tell())
        file.seek(0)
        while run := file.read(_HELD_BYTES):
            _append(whole, run)
    if whole.tell() <= _HELD_BYTES:
        whole.seek(0)
        return memoryview(bytearray(whole.read())), starts
    mapping = mmap.mmap(whole.fileno(), 0)
    _maps[id(mapping)] = mapping
    return memoryview(mapping), starts


def release() -> None:
    """Hand back to the system the pages of these arrays that have been read. Nothing is lost."""
    for reference in _maps.valuerefs():
        if (mapping := reference()) is not None:
            mapping.madvise(mmap.MADV_DONTNEED)
