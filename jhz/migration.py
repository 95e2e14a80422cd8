"""Results of formats 1 and 2 have no checksums, so their files are compared with their `fit.nc`."""

from collections.abc import Callable, Iterable
from filecmp import cmp
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from jhz.checksums import hash_file, read_manifest

_BACKUPS = {"report.html": "report-0.2.0.html"}
_STAMP_KEYS = ("format_version", "analysis", "files")
# Numbers are spelled differently in format 1, and Parquet's bytes depend on the library's version.
_READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".csv": partial(pd.read_csv, low_memory=False),
    ".parquet": pd.read_parquet,
}


def lacks_checksums(manifest: dict[str, Any]) -> bool:
    """Whether this `summary.json` is of format 1 or 2."""
    return manifest.get("format_version") in (1, 2)


def find_backups(directory: Path, names: Iterable[str]) -> dict[str, str]:
    """A name under which to keep each of `names` that cannot be compared, and may be edited."""
    if not lacks_checksums(read_manifest(directory / "summary.json")):
        return {}
    return {name: _BACKUPS[name] for name in names if name in _BACKUPS}


def derive_checksums(
    directory: Path,
    manifest: dict[str, Any],
    summary: dict[str, Any],
    write_tables: Callable[[Path], None],
) -> dict[str, str]:
    """The checksum of each file that `manifest` lists, or "" for a file that has been edited.

    Args:
        directory: of the stored result.
        manifest: its `summary.json`.
        summary: the summary in its `fit.nc`.
        write_tables: writes the tables in its `fit.nc` into a directory.
    """
    paths = [path for path in directory.iterdir() if path.name in manifest.get("files", ())]
    unchanged = {"fit.nc", *_BACKUPS}
    if {key: value for key, value in manifest.items() if key not in _STAMP_KEYS} == summary:
        unchanged.add("summary.json")
    with TemporaryDirectory(prefix="jhz-") as expected:
        write_tables(Path(expected))
        unchanged |= {path.name for path in paths if _has_content(path, Path(expected, path.name))}
    return {path.name: hash_file(path) if path.name in unchanged else "" for path in paths}


def _has_content(path: Path, expected: Path) -> bool:
    read = _READERS.get(path.suffix)
    try:
        if cmp(path, expected, shallow=False):
            return True
        return read is not None and read(path).equals(read(expected))
    except (OSError, ValueError):
        return False
