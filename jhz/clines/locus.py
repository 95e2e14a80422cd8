"""One locus's posterior, in the coordinates that every engine uses.

A point is x = (log10 v, logit c, z0, z1), where z is a standard normal that places the sources'
frequencies within their posterior. Where frequencies are known, x stops at logit c.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz.ancestry.markers import Markers
from jhz.ancestry.parents import Angles, angles_at, frequency
from jhz.clines.likelihood import allele_share, ancestry_share, gradient_of
from jhz.infer.batch import padded, take, unit_keys

HYPERPRIOR_SD = 2.0
_LEAST_SD = 0.003
_FEW_LOCI = 20


class Normal(NamedTuple):
    """A prior on (log10 v, logit c), which are the last axis."""

    mean: Any
    sd: Any

    def log_density(self, x: Array) -> Array:
        """Less its constant. `x[0]` and `x[1]` broadcast against `mean[..., 0]`."""
        a, b = ((x[k] - self.mean[..., k]) / self.sd[..., k] for k in (0, 1))
        return -(a * a + b * b) / 2 - jnp.log(self.sd[..., 0] * self.sd[..., 1])

    def covering(self) -> "Normal":
        """One prior, from `[..., draw, 2]` draws, under which points can serve all of them."""
        variance = np.quantile(self.sd, 0.75, axis=-2) ** 2 + self.mean.var(-2)
        sd = np.clip(np.sqrt(variance), _LEAST_SD, None)
        return Normal(self.mean.mean(-2).astype(np.float32), sd.astype(np.float32))

    def pooled(self, sizes: np.ndarray) -> "Normal":
        """The mean and SD among all loci, where the first axis is groups of these sizes.

        A small group's hierarchy is mostly its vague prior, so it is left out if there are others.
        """
        min_size = min(_FEW_LOCI, sizes.max())
        sizes = sizes * (sizes >= min_size)
        mean = np.average(self.mean, 0, sizes)
        return Normal(mean, np.sqrt(np.average(self.sd**2 + (self.mean - mean) ** 2, 0, sizes)))


class Locus(NamedTuple):
    """The hybrids' `[sample, 3]` cells, and the sources: `Angles`, or known `[2]` frequencies."""

    cells: Any
    sources: Any

    @property
    def dimension(self) -> int:
        return 4 if isinstance(self.sources, Angles) else 2

    def frequencies(self, x: Array) -> tuple[Array, Array]:
        """p0 and p1 at `[dimension, ...]` points."""
        if self.dimension == 2:
            return self.sources[..., 0], self.sources[..., 1]
        first, second = angles_at(self.sources, x[2:])
        return frequency(first), frequency(second)

    def shares(self, x: Array, logit_h: Array) -> Array:
        """The allele's frequency at `[dimension, ...]` points, broadcast against `logit_h`."""
        return allele_share(ancestry_share(gradient_of(x[0]), x[1], logit_h), *self.frequencies(x))


class Part(NamedTuple):
    """Some of a panel's loci, with all that is needed to fit them elsewhere."""

    shared: dict[str, Any]
    loci: Locus
    keys: np.ndarray
    group: np.ndarray

    def rows(self, index: np.ndarray) -> "Part":
        return Part(self.shared, *take(self[1:], index))


@dataclass(frozen=True)
class Panel:
    """The markers and hybrids that clines are fitted to.

    Attributes:
        columns: the hybrids' places among the data's samples.
        h: their indexes.
        group: each marker's group.
        hyperprior_sd: of the normal priors on the groups' SDs and means, gradient first.
    """

    markers: Markers
    columns: np.ndarray
    h: np.ndarray
    group: np.ndarray
    seed: int
    hyperprior_sd: tuple[float, float] = (HYPERPRIOR_SD, HYPERPRIOR_SD)

    def __len__(self) -> int:
        return len(self.markers)

    @property
    def shared(self) -> dict[str, Any]:
        """What all loci have in common, padded as `loci` pads."""
        h = padded(self.h.astype(np.float32), 0, 0.5)
        return {"h": h, "error_rate": self.markers.cells.error_rate}

    def loci(self, index: np.ndarray) -> Locus:
        """A batch, padded with missing samples, and before genotyping error is allowed for."""
        markers = self.markers
        cells = padded(markers.cells.block(markers.rows[index], self.columns), 1, 1)
        if markers.angles is None:
            return Locus(cells, np.stack(take(markers.moments[:2], index), axis=1))
        return Locus(cells, take(markers.angles, index))

    def part(self, index: np.ndarray) -> Part:
        return Part(self.shared, self.loci(index), self.keys(index), self.group[index])

    def keys(self, index: np.ndarray) -> np.ndarray:
        return unit_keys(self.seed, self.markers.identities[index])
