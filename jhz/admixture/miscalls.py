"""Genotyping error, estimated from the admixed sample itself.

One wrong call makes a migrant's gamete look as if it were formed in the population, so errors
that the genotype likelihoods do not admit would inflate h. Three rates are fitted, as they affect
ancestry: `KINDS`. Weights here are `[group, row, 3]`, with a row for each panel and individual.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import expit, logit

from jhz.admixture import histories
from jhz.admixture.distribution import gamete_distribution
from jhz.admixture.likelihood import pair_likelihoods, pair_probabilities
from jhz.admixture.posterior import log_prior
from jhz.infer.batch import compiled, map_chunks

KINDS = ("false_mixed", "false_pure", "false_opposite")
PRIOR_MEANS = np.array([0.01, 0.02, 0.003])
"""Of exponential priors."""
CHUNK = 64
_MOST_RATE = 0.5


def with_miscalls(weights: Array, rates: Array) -> Array:
    """Weights by true ancestry, from weights by apparent ancestry. `rates` is `[3, ...]`."""
    mixed, pure, opposite = rates.astype(weights.dtype)
    w0, w1, w2 = weights[..., 0], weights[..., 1], weights[..., 2]
    first = w0 + mixed * (w1 - w0) + opposite * (w2 - w0)
    last = w2 + mixed * (w1 - w2) + opposite * (w0 - w2)
    return jnp.stack([first, w1 + pure * ((w0 + w2) / 2 - w1), last], axis=-1)


def estimate(weights: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
    """The joint posterior mode, on logit scales, of (a / (a + b), h) and of the rates.

    The summed log likelihood of the rows is multiplied by `power`.
    """
    from jhz.infer.optimize import minimize_stepwise

    n_groups, n_rows, _ = weights.shape

    def objective(x: Array) -> tuple[float, np.ndarray]:
        u = expit(np.asarray(x))
        at, rates = _natural(u)
        basis = pair_basis(at, n_groups)
        values, scores = map_chunks(
            lambda rows: row_scores(weights[:, rows], basis, rates), n_rows, CHUNK, None
        )
        value = power * values.sum(dtype=float) + log_prior(np.asarray(x))
        slope = power * scores.sum(0, dtype=float) - np.r_[0, 0, 1 / PRIOR_MEANS]
        slope *= np.r_[1, -0.5 / u[1] ** 0.5, [_MOST_RATE] * 3] * u * (1 - u)
        return (rates / PRIOR_MEANS).sum() - value, 2 * u - 1 - slope

    start = np.r_[0, 0, logit(PRIOR_MEANS / _MOST_RATE)]
    found = minimize_stepwise(objective, start, tolerance=0.02, max_evaluations=60, max_move=1.5)
    return _natural(expit(np.asarray(found.x)))


def _natural(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.array([u[0], histories.parameters("constant", u[:2], None)["h"]]), _MOST_RATE * u[2:]


def _basis(at: Array, n_loci: int) -> Array:
    """`[3, pair]`: the pairs' probabilities, and their derivatives in a / (a + b) and in h."""

    def probabilities(at: Array) -> Array:
        share, h = at
        contributions = jnp.stack([share * (1 - h), (1 - share) * (1 - h), h])
        return pair_probabilities(gamete_distribution(contributions, n_loci))

    return jnp.vstack([probabilities(at), jax.jacfwd(probabilities)(at).T]).astype(jnp.float32)


pair_basis = compiled(_basis, static_argnums=1)


@compiled
def row_scores(weights: Array, basis: Array, rates: Array) -> tuple[Array, Array]:
    """Each row's log likelihood, and its gradient `[row, 5]` in a / (a + b), h and the rates."""
    by_row = jnp.repeat(rates[:, None], weights.shape[1], axis=1)
    pairs, pull_back = jax.vjp(lambda r: pair_likelihoods(with_miscalls(weights, r)), by_row)
    whole = basis @ pairs.T
    (by_rate,) = pull_back(basis[0] / whole[0, :, None])
    return jnp.log(whole[0]), jnp.vstack([whole[1:] / whole[0], by_rate]).T
