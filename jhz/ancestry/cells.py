"""Take a data set's likelihoods a batch of loci at a time, and weigh them for ancestry."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz import disk
from jhz.ancestry import parents
from jhz.ancestry.likelihood import Moments, ancestry_weights, with_error
from jhz.ancestry.sex import Ploidy
from jhz.data import Data
from jhz.infer.batch import compiled, padded, take

CHUNK = 512
PIECE_CELLS = 2**20
"""About how many cells make one piece of work, to checkpoint or to send to a worker."""
_RUN = 1024


def pieces(index: np.ndarray, n_samples: int) -> list[np.ndarray]:
    """Cut loci into pieces of work. The cuts are the same on any machine, and so are the sums."""
    size = int(np.clip(2 ** np.floor(np.log2(PIECE_CELLS / n_samples)), CHUNK, 16 * CHUNK))
    return np.split(index, range(size, len(index), size))


class Batch(NamedTuple):
    """`[locus, sample, 3]` cells in hand. `source` is 0 or 1 for a reference, and otherwise -1."""

    cells: np.ndarray
    source: np.ndarray
    grid: np.ndarray
    error_rate: np.float32

    def rows(self, index: np.ndarray) -> "Batch":
        return self._replace(cells=self.cells.take(index, 0))

    def panel(self, side: int) -> np.ndarray:
        """The cells of one source's reference samples."""
        return self.cells.compress(self.source == side, 1)

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Each panel's `[locus, angle]` likelihood."""
        panels = (padded(self.panel(side), 1, 1) for side in (0, 1))
        first, second = (np.asarray(parents.curves(p, self.grid, self.error_rate)) for p in panels)
        return first, second

    def weights(self, moments: Moments, prior: np.ndarray | None) -> Any:
        """Ancestry weights. With a `prior`, a reference is weighed against the others alone."""
        if prior is None:
            return _weights(self.cells, moments, self.error_rate)
        parts = [self.panel(side) for side in (-1, 0, 1)]
        places = self.source.argsort(kind="stable").argsort()
        return _weights_apart(
            parts, places, moments, self.curves(), prior, self.grid, self.error_rate
        )


@compiled
def _weights(cells: Array, moments: Moments, error_rate: Array) -> Array:
    return ancestry_weights(with_error(cells, error_rate), take(moments, np.s_[:, None]))


@compiled
def _weights_apart(
    parts: list[Array],
    places: Array,
    moments: Moments,
    curves: tuple[Array, Array],
    prior: Array,
    grid: Array,
    error_rate: Array,
) -> Array:
    first = parents.moments_without_each(parts[1], *curves, prior, grid, error_rate)
    second = parents.moments_without_each(parts[2], *curves[::-1], prior.T, grid, error_rate)
    each = take(moments, np.s_[:, None]), first, Moments(*(second[k] for k in (1, 0, 4, 3, 2)))
    weights = [
        ancestry_weights(with_error(p, error_rate), m) for p, m in zip(parts, each, strict=True)
    ]
    return jnp.concatenate(weights, 1)[:, places]


@dataclass(frozen=True)
class Cells:
    """Blocks of a data set's likelihoods, with ploidy applied.

    Attributes:
        source: for each sample, 0 or 1 if it is a reference, and otherwise -1.
    """

    data: Data
    source: np.ndarray
    ploidy: Ploidy
    error_rate: np.float32

    @cached_property
    def grid(self) -> np.ndarray:
        return parents.grid(int(np.bincount(self.source + 1)[1:].max(initial=1)))

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """`[row, column, 3]`, as a new array."""
        likelihoods = self.data.likelihoods
        cells = np.empty((len(rows), len(columns), 3), likelihoods.dtype)
        for start in range(0, len(rows), _RUN):
            run = slice(start, start + _RUN)
            cells[run] = likelihoods.take(rows[run], 0).take(columns, 1)
            disk.release()
        self.ploidy.apply(cells, rows, columns)
        return cells

    def batch(self, rows: np.ndarray, *, everyone: bool = False) -> Batch:
        """Of the reference samples, or of `everyone`."""
        columns = np.flatnonzero(everyone | (self.source >= 0))
        return Batch(self.block(rows, columns), self.source[columns], self.grid, self.error_rate)

    def curves(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.batch(rows).curves()
