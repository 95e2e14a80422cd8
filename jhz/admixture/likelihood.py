"""Log likelihoods of a sample, given the distribution that a history predicts.

Each is pure, differentiable and normalised. None depends on how the distribution was made.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln
from jax.typing import ArrayLike
from scipy.special import comb


def multinomial_log_likelihood(probabilities: Array, histogram: ArrayLike) -> Array:
    """Of `histogram[k]` individuals with k A alleles, under `count_distribution`'s `[2L + 1]`."""
    histogram = jnp.asarray(histogram, probabilities.dtype)
    return _log_orderings(histogram) + histogram @ jnp.log(_where_seen(probabilities, histogram))


def dirichlet_multinomial_log_likelihood(
    probabilities: Array, histogram: ArrayLike, concentration: ArrayLike
) -> Array:
    """As `multinomial_log_likelihood`, where the population's own frequencies have drifted.

    They are Dirichlet(concentration × probabilities), so no sample says more than about
    `concentration` independent individuals would.
    """
    histogram = jnp.asarray(histogram, probabilities.dtype)
    pseudo = concentration * _where_seen(probabilities, histogram)
    classes = (gammaln(pseudo + histogram) - gammaln(pseudo)).sum()
    total = gammaln(concentration + histogram.sum()) - gammaln(concentration)
    return _log_orderings(histogram) + classes - total


def _log_orderings(histogram: Array) -> Array:
    return gammaln(histogram.sum() + 1) - gammaln(histogram + 1).sum()


def _where_seen(probabilities: Array, histogram: Array) -> Array:
    """An empty class adds nothing, and must not spoil the gradient if it is also impossible."""
    return jnp.where(histogram > 0, probabilities, 1)


def pair_likelihoods(weights: ArrayLike) -> Array:
    """P(an individual's markers | its two gametes have i and j A alleles among them).

    Args:
        weights: `[locus, individual, 3]`, P(data | 0, 1 or 2 copies from source A) at L unlinked
            loci. A missing cell is (1, 1, 1). With more than about 30 loci, use float64.

    Returns:
        `[individual, pair]`, over the (L + 1)(L + 2) / 2 pairs with i ≤ j.
    """
    weights = 1.0 * jnp.asarray(weights)
    n_loci, n_individuals, _ = weights.shape

    def add_locus(table: Array, w: Array) -> tuple[Array, None]:
        padded = jnp.pad(table, ((1, 0), (1, 0), (0, 0)))
        one = padded[:-1, 1:] + padded[1:, :-1]
        return w[:, 0] * table + w[:, 1] * one + w[:, 2] * padded[:-1, :-1], None

    start = jnp.zeros((n_loci + 1, n_loci + 1, n_individuals), weights.dtype).at[0, 0].set(1)
    i, j = np.triu_indices(n_loci + 1)
    ways = (comb(n_loci, i) * comb(n_loci, j)).astype(weights.dtype)
    return jax.lax.scan(add_locus, start, weights)[0][i, j].T / ways


def pair_probabilities(gametes: Array) -> Array:
    """The probabilities of `pair_likelihoods`' pairs, from `gamete_distribution`'s `[L + 1]`."""
    i, j = np.triu_indices(len(gametes))
    return gametes[i] * gametes[j] * np.where(i == j, 1, 2)


def marker_log_likelihood(gametes: Array, pairs: ArrayLike) -> Array:
    """Of unlinked markers, from `gamete_distribution` and their `pair_likelihoods`."""
    pairs = jnp.asarray(pairs)
    return jnp.log(pairs @ pair_probabilities(gametes).astype(pairs.dtype)).sum(dtype=gametes.dtype)
