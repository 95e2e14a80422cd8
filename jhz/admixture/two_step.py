"""The estimator of Buzbas and Verdu: draw class frequencies, and find the nearest (a, b, h)."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logit

from jhz.admixture import histories
from jhz.admixture.distribution import two_gametes
from jhz.admixture.posterior import Model
from jhz.infer.batch import compiled, map_chunks
from jhz.infer.optimize import minimize

PAPER_LOCI = 6
"""Above this many loci, as the paper advises, classes that were not seen get no prior mass."""
_CHUNK = 20
_STARTS = logit((np.indices((12, 12)).reshape(2, -1).T + 0.5) / 12)
_ROUNDING = 1e-4
"""The corner of each absolute difference is rounded over this share of a class's mean mass."""


def frequency_draws(histogram: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`[n, 2L + 1]` draws from Dirichlet(histogram + ½)."""
    possible = (histogram > 0) | (len(histogram) <= 2 * PAPER_LOCI + 1)
    return rng.dirichlet(histogram + possible / 2, n)


def nearest_contributions(
    frequencies: np.ndarray, *, recombination: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stationary distribution nearest, in total variation, to each row of `[n, 2L + 1]`.

    Returns:
        (a, b, h) as `[n, 3]`, the distances, and whether each search converged.
    """
    model = Model(frequencies.shape[1] // 2, recombination)
    with jax.enable_x64(True):
        table = _table(model)
        return map_chunks(
            lambda rows: _nearest(model, frequencies[rows], table), len(frequencies), _CHUNK
        )


def _contributions(x: Array) -> Array:
    named = histories.parameters("constant", jax.nn.sigmoid(x), None)
    return jnp.stack([named[name] for name in "abh"])


def _distribution(model: Model, x: Array) -> Array:
    return two_gametes(model.gametes(_contributions(x)))


@partial(compiled, static_argnums=0)
def _table(model: Model) -> Array:
    return jax.vmap(partial(_distribution, model))(_STARTS)


@partial(compiled, static_argnums=0)
def _nearest(model: Model, frequencies: Array, table: Array) -> tuple[Array, Array, Array]:
    def one(target: Array) -> tuple[Array, Array, Array]:
        def distance(x: Array) -> Array:
            corner = _ROUNDING / len(target)
            return (jnp.hypot(_distribution(model, x) - target, corner) - corner).sum() / 2

        start = jnp.asarray(_STARTS)[jnp.abs(table - target).sum(1).argmin()]
        found = minimize(distance, start, tolerance=1e-8, max_evaluations=300, max_move=1.0)
        return _contributions(found.x), found.value, found.converged

    return jax.vmap(one)(frequencies)
