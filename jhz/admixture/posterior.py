"""The posterior that every engine samples: a history's prior times a sample's likelihood."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz.admixture import histories
from jhz.admixture.distribution import gamete_distribution, two_gametes
from jhz.admixture.likelihood import (
    dirichlet_multinomial_log_likelihood,
    marker_log_likelihood,
    multinomial_log_likelihood,
)
from jhz.infer.batch import compiled

BATCH = 256
"""Parameter sets in each call of a compiled kernel."""


class Counts(NamedTuple):
    """`histogram[k]` individuals have k A alleles."""

    histogram: Any


class Panels(NamedTuple):
    """A composite likelihood over panels of unlinked markers, from `linkage`.

    Attributes:
        pairs: `[panel × individual, pair]`, from `pair_likelihoods`.
        power: what the summed log likelihood is multiplied by.
        centre: with `slope` and `precision`, a quadratic in the `angles` of a / (a + b) and h,
            which is added to the log likelihood of constant inflow.
    """

    pairs: Any
    power: Any
    centre: Any = np.zeros(2)
    slope: Any = np.zeros(2)
    precision: Any = np.zeros((2, 2))


Sample = Counts | Panels


@dataclass(frozen=True)
class Model:
    """What a likelihood is compiled for. `drift` chooses the Dirichlet–multinomial."""

    n_loci: int
    recombination: bool = True
    drift: bool = False

    def gametes(self, contributions: Array, generations: Any = ()) -> Array:
        return gamete_distribution(
            contributions, self.n_loci, generations, recombination=self.recombination
        )

    def log_likelihood(self, gametes: Array, concentration: Any, sample: Sample) -> Array:
        if isinstance(sample, Panels):
            return sample.power * marker_log_likelihood(gametes, sample.pairs)
        counts = two_gametes(gametes)
        if self.drift:
            return dirichlet_multinomial_log_likelihood(counts, sample.histogram, concentration)
        return multinomial_log_likelihood(counts, sample.histogram)

    def gametes_of(self, named: dict[str, np.ndarray]) -> np.ndarray:
        """`[BATCH, L + 1]` distributions, for `BATCH` values of each parameter."""
        return np.asarray(_gametes(self, *histories.stages(named)))

    def log_likelihoods(self, named: dict[str, np.ndarray], sample: Sample) -> np.ndarray:
        """One for each of `BATCH` values of the parameters."""
        values = _log_likelihoods(self, self.gametes_of(named), named.get("concentration"), sample)
        return np.asarray(values) + _sharpening(named, jax.device_get(sample))


@partial(compiled, static_argnums=0)
def _gametes(model: Model, contributions: Array, generations: Array) -> Array:
    return jax.vmap(model.gametes)(contributions, generations)


@partial(compiled, static_argnums=0)
def _log_likelihoods(model: Model, gametes: Array, concentration: Any, sample: Sample) -> Array:
    return jax.vmap(model.log_likelihood, (0, 0, None))(gametes, concentration, sample)


def _sharpening(named: dict[str, Any], sample: Sample) -> Any:
    if isinstance(sample, Counts) or "generations" in named:
        return 0
    x = angles(named["a"] / (named["a"] + named["b"])) - sample.centre[0]
    y = angles(named["h"]) - sample.centre[1]
    (xx, xy), (_, yy) = sample.precision
    return sample.slope[0] * x + sample.slope[1] * y - (xx * x**2 + yy * y**2) / 2 - xy * x * y


def angles(shares: Any) -> Any:
    """arcsin √share, on which scale an estimate's error hardly depends on its value."""
    return shares.__array_namespace__().arcsin(shares**0.5)


def log_prior(x: Any) -> Any:
    """Of `[dimension, ...]` logits of uniform numbers."""
    xp = x.__array_namespace__()
    return (x - 2 * xp.logaddexp(0.0, x)).sum(0)


@dataclass(frozen=True)
class LogDensity:
    """A `jhz.infer` log density, over logits of `histories.parameters`' uniform numbers.

    A unit's data are a `Sample`; what is shared is a span that holds one age.
    """

    model: Model
    history: str

    def __call__(self, x: Array, sample: Sample, span: Array) -> Array:
        named = histories.parameters(self.history, jax.nn.sigmoid(x), span)
        gametes = self.model.gametes(*histories.stages(named))
        value = self.model.log_likelihood(gametes, named.get("concentration"), sample)
        return log_prior(jnp.asarray(x)) + value + _sharpening(named, sample)
