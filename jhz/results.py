"""What every fit returns: tables, a summary and arrays, and how they are stored."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

import jhz
from jhz import migration, netcdf
from jhz.checksums import read_manifest, write_manifest
from jhz.errors import InputError
from jhz.folder import atomic, replacing
from jhz.overwrite import check_directory, check_overwrite
from jhz.tables import FORMAT_VERSION, write_csv
from jhz.versions import versions

if TYPE_CHECKING:
    import xarray as xr


def probabilities(level: float) -> np.ndarray:
    """The quantiles behind an estimate: the median, then the ends of the equal-tailed interval."""
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.95, not {level}.")
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2])


def estimate(name: str, quantiles: np.ndarray) -> dict[str, Any]:
    """`name`, `name_lo` and `name_hi`, from `[..., 3]` quantiles at `probabilities(level)`."""
    values = np.moveaxis(np.asarray(quantiles, np.float64), -1, 0)
    return dict(zip((name, f"{name}_lo", f"{name}_hi"), values, strict=True))


def quantiles(draws: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """`[..., cut]` quantiles of `[..., chain, draw]` draws, which may be stratified."""
    ordered = np.sort(draws.reshape(*draws.shape[:-2], -1))
    place = np.clip(cuts * ordered.shape[-1] - 0.5, 0, ordered.shape[-1] - 1)
    below, above = (ordered[..., end(place).astype(int)] for end in (np.floor, np.ceil))
    return below + place % 1 * (above - below)


def summarise(draws: dict[str, np.ndarray], cuts: np.ndarray) -> dict[str, Any]:
    """The `estimate` of each of several `[..., chain, draw]` arrays."""
    parts = (estimate(name, quantiles(values, cuts)) for name, values in draws.items())
    return {column: values for part in parts for column, values in part.items()}


def beside(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """`table` and more columns. Nothing is copied, so those that are on disk stay there."""
    return pd.DataFrame(dict(table.items()) | columns, copy=False)


def described(argument: Any) -> str | None:
    """What `settings` records of an optional file, table or array."""
    if isinstance(argument, str | os.PathLike):
        return os.fspath(argument)
    return None if argument is None else "given"


def by_chain(draws: dict[str, np.ndarray], unit: str, labels: Any) -> "xr.Dataset":
    """`[unit, chain, draw]` arrays, laid out as ArviZ expects."""
    import xarray as xr

    axes = ("chain", "draw", unit)
    variables = {name: (axes, np.moveaxis(values, 0, -1)) for name, values in draws.items()}
    _, chains, count = next(iter(draws.values())).shape
    coordinates = np.arange(chains), np.arange(count), np.asarray(labels)
    return xr.Dataset(variables, dict(zip(axes, coordinates, strict=True)))


@dataclass(kw_only=True, repr=False)
class Result:
    """A finished analysis.

    A subclass is a dataclass exported from `jhz`, whose further fields are data frames, xarray
    datasets or None. Each is stored as a group of the field's name; those in `TABLES` are also
    written as CSV.

    Attributes:
        summary: estimates for the whole data set, `counts`, `settings`, `notes` and `versions`.
        posterior: draws by `chain` and `draw`, where they were kept.
    """

    ANALYSIS: ClassVar[str]
    """Results of one analysis may replace each other in a folder."""
    SUPERSEDES: ClassVar[tuple[str, ...]] = ()
    """Other analyses whose results this one includes, and so may replace."""
    TABLES: ClassVar[tuple[str, ...]]
    EXTRAS: ClassVar[tuple[str, ...]] = ()
    """The files that `write_extras` may write."""

    summary: dict[str, Any]
    posterior: "xr.Dataset | None" = None

    def __post_init__(self) -> None:
        plain = json.dumps({**self.summary}, default=lambda value: value.tolist())
        self.summary = json.loads(plain, parse_constant=lambda _: None)
        self.summary.setdefault("versions", versions())

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            if isinstance(value, netcdf.Unread):
                setattr(self, name, value := value.read())
            return value

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in vars(self)}

    def __repr__(self) -> str:
        tables = (f"{name}: {len(table):,} rows" for name, table in self._tables().items())
        return f"{type(self).__name__}({', '.join(tables)})"

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in self.TABLES if (table := getattr(self, name)) is not None}

    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The root's attributes, and the tables and datasets."""
        attrs = {"format_version": FORMAT_VERSION, "result": type(self).__name__}
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        attrs["summary"] = json.dumps(parts.pop("summary"))
        return attrs, {name: part for name, part in parts.items() if part is not None}

    def to_datatree(self) -> "xr.DataTree":
        """The whole result as a tree, which ArviZ reads."""
        import xarray as xr

        attrs, parts = self._stored()
        groups = {name: netcdf.to_group(name, part) for name, part in parts.items()}
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs)} | groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the whole result as netCDF, for `jhz.load`. A failure keeps the earlier file."""
        with atomic(Path(path)) as staged:
            netcdf.write(staged, *self._stored())

    def write(
        self,
        folder: str | os.PathLike[str],
        more: Mapping[str, Callable[[Self, Path], Any]] | None = None,
    ) -> list[str]:
        """Write the tables, `summary.json` and `fit.nc`, all or none. Returns the file names.

        `more` maps the names of further files to functions that write them from this result.

        Raises:
            InputError: if that would replace anything but an unedited result of this analysis.
        """
        directory, more = Path(folder), more or {}
        backups: list[str] = []

        def list_replaced() -> list[str]:
            replaced = self.check_folder(directory, *more)
            for name, backup in migration.find_backups(directory, replaced).items():
                shutil.copy2(directory / name, staging / backup)
                backups.append(backup)
            return replaced

        check_directory(directory)
        with replacing(directory, list_replaced) as staging:
            for name, writer in more.items():
                writer(self, staging / name)
            self._write_tables(staging)
            self.save(staging / "fit.nc")
            files = sorted([path.name for path in staging.iterdir()] + ["summary.json"])
            stamp = {"format_version": FORMAT_VERSION, "analysis": self.ANALYSIS, "files": files}
            write_manifest(staging / "summary.json", stamp | self.summary)
        return files + backups

    def _write_tables(self, directory: Path) -> None:
        for name, table in self._tables().items():
            write_csv(table, directory / f"{name}.csv")
        self.write_extras(directory)

    def write_extras(self, folder: Path) -> None:
        """Add any files that are not CSV tables."""

    @classmethod
    def check_folder(
        cls, folder: str | os.PathLike[str], *more: str, inputs: Iterable[Path] = ()
    ) -> list[str]:
        """The files of an earlier result that writing here replaces. Refuses to harm any other.

        `more` names further files to be written, and `inputs` are files that the analysis reads.
        """
        check_directory(directory := Path(folder))
        tables = (f"{name}.csv" for name in cls.TABLES)
        names = [*tables, "summary.json", "fit.nc", *cls.EXTRAS, *more]
        manifest, checksums = read_manifest(directory / "summary.json"), {}
        if manifest.get("analysis") in (cls.ANALYSIS, *cls.SUPERSEDES):
            checksums = manifest.get("checksums", {})
            if migration.lacks_checksums(manifest):
                with suppress(InputError, TypeError):  # Without its fit.nc, no file is verified.
                    stored = load(directory)
                    checksums = migration.derive_checksums(
                        directory, manifest, stored.summary, stored._write_tables
                    )
                names += migration.find_backups(directory, checksums).values()
        return check_overwrite(directory, names, checksums, inputs)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved result: a netCDF file, or a folder that holds `fit.nc`.

    Each table of a large file is read when it is first used, from the file as it is now.
    """
    path = Path(path) / "fit.nc" if Path(path).is_dir() else Path(path)
    try:
        attrs, parts = netcdf.read(path)
        stored, name = attrs["format_version"], attrs["result"]
    except (OSError, KeyError, ValueError) as error:
        cause = "is not a result that jhz saved" if path.exists() else "does not exist"
        raise InputError(f"{path} {cause}.") from error
    kind = getattr(jhz, name, None)
    if stored > FORMAT_VERSION or not (isinstance(kind, type) and issubclass(kind, Result)):
        raise InputError(f"{path} was saved by a newer jhz (format {stored}); upgrade to open it.")
    return kind(summary=json.loads(attrs["summary"]), **parts)
