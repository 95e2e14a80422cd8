"""Change files all together or not at all, whatever interrupts and whoever else is writing."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_STAGING, _LOCK = ".jhz-writing", "lock"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Make a folder and hold it against other runs. What this made is removed if it ends empty.

    The system frees the lock of a killed process. Raises `BlockingIOError` rather than `wait`.
    """
    made = [folder, *(parent for parent in folder.parents if not parent.exists())]
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Its last holder has just removed it.
            file = (folder / _LOCK).open("a")
            try:
                _lock(file.fileno(), wait)
                if os.path.samestat(os.fstat(file.fileno()), (folder / _LOCK).stat()):
                    break
            except BaseException:
                file.close()
                raise
            file.close()
    with file:
        try:
            yield
        finally:
            (folder / _LOCK).unlink(missing_ok=True)
            with suppress(OSError):
                for path in made:
                    path.rmdir()


def _lock(descriptor: int, wait: bool) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:  # Some clusters mount their storage without locks.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise


def clear(folder: Path) -> None:
    """Empty a `locked` folder."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink()


@contextmanager
def _attribute_errors(destination: Path) -> Iterator[None]:
    """Name `destination` in an error of writing that names no file, or only a temporary one."""
    try:
        yield
    except OSError as error:
        staged = error.errno in _DISK_FULL and _is_staging_path(error.filename)
        if error.errno and (staged or not error.filename):
            raise OSError(error.errno, _explain_error(error.errno), str(destination)) from None
        raise


def _is_staging_path(filename: object) -> bool:
    return any(part.startswith(_STAGING) for part in Path(str(filename)).parts)


def _explain_error(number: int) -> str:
    hint = "; free some space or write elsewhere" if number in _DISK_FULL else ""
    return os.strerror(number) + hint


@contextmanager
def atomic(path: Path, *, flush: bool = True, staging_parent: Path | None = None) -> Iterator[Path]:
    """Yield a name to write to, which becomes `path` if the block succeeds.

    That name is in a new directory in `staging_parent`, by default the parent of `path`.
    """
    with _attribute_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=_STAGING, dir=staging_parent or path.parent) as staging:
            yield Path(staging, path.name)
            if flush:
                _flush(Path(staging, path.name))
            Path(staging, path.name).replace(path)


@contextmanager
def replacing(folder: Path, obsolete: Callable[[], Iterable[str]] = tuple) -> Iterator[Path]:
    """Yield an empty directory whose files move into `folder` if the block succeeds.

    They replace their namesakes, and the names that `obsolete` gives are removed. It is called
    just before the move, and may raise to prevent it. Writers take turns. Nothing moves until every
    file is on disk, and a move that is cut short is undone.
    """
    work = folder / _STAGING
    new, old = work / "new", work / "old"
    with _attribute_errors(folder), locked(work, wait=True):
        _undo(folder)
        try:
            new.mkdir()
            yield new
            leaving = list(obsolete())
            names = [path.name for path in new.iterdir()]
            (work / "names").write_text(json.dumps(names))
            for path in (*new.iterdir(), work / "names"):
                _flush(path)
            old.mkdir()
            for name in {*names, *leaving}:
                if (folder / name).is_file():
                    (folder / name).replace(old / name)
            for name in names:
                (new / name).replace(folder / name)
            old.rename(work / "replaced")
        finally:
            _undo(folder)


def mend(folder: Path) -> None:
    """Put back the files of a folder whose writer was killed in `replacing` them."""
    if (folder / _STAGING / "old").exists():
        with suppress(BlockingIOError), locked(folder / _STAGING, wait=False):
            _undo(folder)


def _undo(folder: Path) -> None:
    """Undo any unfinished move, in steps that may themselves be cut short."""
    work = folder / _STAGING
    if (work / "old").exists():
        if (work / "names").exists():
            for name in json.loads((work / "names").read_text()):
                if not (work / "new" / name).exists():
                    with suppress(FileNotFoundError):
                        (folder / name).replace(work / "new" / name)
            (work / "names").unlink()
        for path in list((work / "old").iterdir()):
            path.replace(folder / path.name)
    clear(work)


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
