"""Reference tables: draws from the priors with their simulated spectra, in a file."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from jhz import progress
from jhz.checkpoint import FOLDER, Checkpoints, checkpoints
from jhz.errors import InputError, check_seed
from jhz.folder import atomic
from jhz.hdf5 import DiskFullBuffer
from jhz.infer.workers import spread
from jhz.overwrite import check_directory
from jhz.sfs import hierarchy
from jhz.sfs.hierarchy import Scenarios
from jhz.sfs.priors import Priors, PriorsSource, load_priors
from jhz.sfs.simulate import simulate_counts
from jhz.sfs.spectrum import FEWEST_SNPS, Design, check_haploids

FORMAT_VERSION = 1
FILE = "table.h5"
ROWS = 100_000
FEWEST_ROWS, MOST_ROWS = 1000, 20_000_000
_CHUNK_CELLS = 2**22


class Recipe(NamedTuple):
    """All that a table depends on."""

    priors: Priors
    design: Design
    pairs: int
    snps: int
    rows: int
    seed: int

    @property
    def chunk(self) -> int:
        """Rows, to bound memory."""
        return max(_CHUNK_CELLS // (self.pairs * self.design.mask.size) // 64, 1) * 64

    @property
    def bytes_a_pair(self) -> int:
        classes = self.design.classes(self.design.mask).size
        return classes * np.min_scalar_type(self.snps).itemsize + 4 * len(self.priors.free) + 6

    def spelled(self) -> dict[str, Any]:
        plain = self._asdict() | {"priors": self.priors.spelled(), "design": asdict(self.design)}
        return json.loads(json.dumps(plain))

    def check(self) -> None:
        check_seed(self.seed)
        check_haploids(self.design.haploids)
        hierarchy.check_pairs(self.priors, self.pairs)
        check_rows(self.rows)
        if not FEWEST_SNPS <= self.snps < 2**32:
            raise InputError(f"A table takes {FEWEST_SNPS} to 4 billion SNPs, not {self.snps:,}.")


def check_rows(rows: int) -> None:
    if not FEWEST_ROWS <= rows <= MOST_ROWS:
        raise InputError(f"A table takes {FEWEST_ROWS:,} to {MOST_ROWS:,} rows, not {rows:,}.")


@dataclass(frozen=True)
class Table:
    """A reference table on disk, from `make_table` or `open_table`.

    Its arrays are those of `Scenarios`, `counts` `[row, pair, class]` and `sites` `[row, pair]`.
    """

    path: Path
    recipe: Recipe

    def chunks(self, *names: str) -> Iterator[tuple[int, list[np.ndarray]]]:
        """The first row of each run of rows, and its arrays with these names."""
        with h5py.File(self.path) as file:
            for start in range(0, self.recipe.rows, size := self.recipe.chunk):
                yield start, [file[name][start : start + size] for name in names]

    def take(self, rows: np.ndarray, *names: str) -> list[np.ndarray]:
        """These arrays at some rows, which may be of any shape."""
        wanted, back = np.unique(rows, return_inverse=True)
        parts = []
        for start, arrays in self.chunks(*names):
            first, last = np.searchsorted(wanted, [start, start + len(arrays[0])])
            parts.append([array[wanted[first:last] - start] for array in arrays])
            if last == len(wanted):
                break
        return [np.concatenate(arrays)[back] for arrays in zip(*parts, strict=True)]

    def scenarios(self, rows: np.ndarray) -> Scenarios:
        return Scenarios(*self.take(rows, *Scenarios._fields))


def make_table(
    folder: str | os.PathLike[str],
    priors: PriorsSource,
    *,
    pairs: int,
    snps: int,
    haploids: tuple[int, int] = (10, 10),
    folded: bool = True,
    rows: int = ROWS,
    seed: int = 0,
    client: Any = None,
) -> Table:
    """Simulate a reference table into a folder, or open the same one if it is there already.

    An interrupted call goes on from its last finished chunk. With a dask.distributed `client`,
    the chunks are spread over its workers; the numbers are the same either way.

    Args:
        folder: where the table goes.
        priors: a TOML file, a preset's name or a mapping.
        pairs: how many pairs a row has.
        snps: how many unlinked SNPs a pair has.
        haploids: sampled from each population.
        folded: whether the spectra are.
        rows: how many draws from the priors.
        seed: one seed gives one table.
        client: a Dask client.
    """
    design = Design((int(haploids[0]), int(haploids[1])), folded)
    recipe = Recipe(load_priors(priors), design, int(pairs), int(snps), int(rows), int(seed))
    return write_table(Path(folder), recipe, client)


def write_table(
    folder: Path, recipe: Recipe, client: Any = None, kept: Checkpoints | None = None
) -> Table:
    """`make_table`, from a recipe. Finished chunks wait in `kept`, or else in the folder."""
    recipe.check()
    if (folder / FILE).exists() and not (folder / FOLDER).exists():
        return _open_matching_table(folder, recipe)
    check_directory(folder)
    with checkpoints(folder) as own:
        if not (folder / FILE).exists():  # A run may have been killed before it removed its chunks.
            _check_free_space(folder, recipe, kept or own)
            with atomic(folder / FILE, staging_parent=own.folder) as staged:
                _simulate(staged, recipe, client, kept or own)
            return Table(folder / FILE, recipe)
        return _open_matching_table(folder, recipe)


def _open_matching_table(directory: Path, recipe: Recipe) -> Table:
    table = open_table(directory)
    if differs := differences(table.recipe, recipe):
        raise InputError(
            f"{directory} holds a table that differs in {', '.join(differs)}; use another folder."
        )
    return table


def _check_free_space(directory: Path, recipe: Recipe, chunks: Checkpoints) -> None:
    """Each row is on disk twice until the table is finished: in a checkpoint and in the table."""
    size = recipe.rows * recipe.pairs * recipe.bytes_a_pair
    required = size + max(size - chunks.count_bytes(), 0)
    if required > (free := shutil.disk_usage(directory).free):
        raise InputError(
            f"The table takes {size / 1e6:,.0f} MB, and making it needs {required / 1e6:,.0f} MB "
            f"free, but {directory} has {free / 1e6:,.0f} MB."
        )


def _simulate(path: Path, recipe: Recipe, client: Any, kept: Checkpoints) -> None:
    starts = range(0, recipe.rows, recipe.chunk)
    with (
        DiskFullBuffer(path) as buffer,
        h5py.File(buffer, "w") as file,
        progress.task("Simulating the reference table", recipe.rows) as advance,
    ):
        file.attrs.update(format_version=FORMAT_VERSION, recipe=json.dumps(recipe.spelled()))
        pieces = spread(partial(simulate_rows, recipe, recipe.chunk), starts, client, kept)
        for start, piece in zip(starts, pieces, strict=True):
            for name, values in piece.items():
                array = file.require_dataset(name, (recipe.rows, *values.shape[1:]), values.dtype)
                array[start : start + len(values)] = values
            buffer.raise_error()
            advance(recipe.chunk)


def open_table(folder: str | os.PathLike[str]) -> Table:
    """The table that `make_table` left in a folder."""
    path = Path(folder) / FILE
    try:
        with h5py.File(path) as file:
            version, plain = file.attrs["format_version"], json.loads(file.attrs["recipe"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a whole reference table that jhz made.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was made by a newer jhz (format {version}); upgrade to open it.")
    design = plain["design"]
    plain["design"] = Design(tuple(design["haploids"]), design["folded"], tuple(design["masked"]))
    return Table(path, Recipe(**plain | {"priors": load_priors(plain["priors"])}))


def differences(first: Recipe, second: Recipe) -> list[str]:
    """The names of the settings in which two tables differ."""
    a, b = (recipe.spelled() for recipe in (first, second))
    for plain in (a, b):
        del plain["priors"]["post_hoc"]  # It is applied afterwards.
        plain |= plain.pop("design")
    return [name for name in a if a[name] != b[name]]


def simulate_rows(recipe: Recipe, chunk: int, start: int) -> dict[str, np.ndarray]:
    """The chunk of a table that starts at this row."""
    rng = np.random.default_rng([recipe.seed, start])
    rows = min(chunk, recipe.rows - start)
    drawn = hierarchy.draw(recipe.priors, recipe.pairs, rows, rng)
    values = recipe.priors.values(drawn.shares)
    counts, sites = simulate_counts(values, recipe.design, recipe.snps, rng)
    return drawn._asdict() | {
        "shares": drawn.shares.astype(np.float32),
        "counts": counts.astype(np.min_scalar_type(recipe.snps)),
        "sites": sites.astype(np.float32),
    }
