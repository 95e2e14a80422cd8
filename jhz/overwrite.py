"""The overwrite guard: jhz replaces a file only if its content is still what jhz wrote."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from jhz.checksums import hash_file, verify_seal
from jhz.errors import OverwriteError, listing
from jhz.folder import atomic, mend, replacing


def check_directory(directory: Path) -> None:
    """Refuse a `directory` that cannot be written, and roll back any write that was killed."""
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise OverwriteError(f"{existing} is not a folder that can be written; choose another.")
    mend(directory)


def check_overwrite(
    directory: Path,
    names: Iterable[str],
    checksums: Mapping[str, str] | None = None,
    inputs: Iterable[Path] = (),
) -> list[str]:
    """Check that files may be replaced or deleted.

    Args:
        directory: where the files are to be written.
        names: the files to be written.
        checksums: by name, from the manifest of the earlier output that the new one replaces.
        inputs: the files that the command reads.

    Returns:
        The names in `names` or `checksums` that exist.

    Raises:
        OverwriteError: if one is among `inputs`, or matches neither its checksum nor its seal.
    """
    checksums = checksums or {}
    listed = (path.name for path in directory.glob("*") if path.name in checksums)
    paths = [directory / name for name in sorted({*names, *listed})]
    paths = [path for path in paths if path.exists(follow_symlinks=False)]
    if changed := [path.name for path in paths if not _is_unchanged(path, checksums)]:
        raise _describe_conflict(directory, changed)
    for source in filter(os.path.exists, inputs):
        if any(source.samefile(path) for path in paths):
            raise OverwriteError(
                f"{source} is an input of this command, and the output would replace it; copy it "
                "elsewhere, or choose another output folder."
            )
    return [path.name for path in paths]


def _is_unchanged(path: Path, checksums: Mapping[str, str]) -> bool:
    return path.is_file() and (
        not path.stat().st_size  # An empty file has nothing to lose.
        or (path.name in checksums and hash_file(path) == checksums[path.name])
        or bool(verify_seal(path))
    )


def _describe_conflict(directory: Path, names: list[str]) -> OverwriteError:
    return OverwriteError(
        f"{directory} holds {listing(names)}, edited or not from an earlier run of this command "
        "that stored checksums. jhz replaces no such file; move or delete it, or write elsewhere."
    )


def write_files(contents: Mapping[str, bytes], directory: Path) -> None:
    """Write sealed files by name, all or none, if `check_overwrite` allows it."""
    check_directory(directory)
    with replacing(directory, lambda: check_overwrite(directory, contents)) as staging:
        for name, content in contents.items():
            (staging / name).write_bytes(content)


def write_file(content: bytes, path: Path) -> None:
    """Write one sealed file that the caller named, unless its seal shows an edit."""
    if path.is_file() and verify_seal(path) is False:
        raise _describe_conflict(path.parent, [path.name])
    with atomic(path) as staged:
        staged.write_bytes(content)
