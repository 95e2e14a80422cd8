"""The likelihoods of parental frequencies, hybrid index and Q, as pure JAX functions.

A cell (one locus of one individual) is three numbers on the last axis. Genotype `likelihoods`
are P(data | 0, 1 or 2 alternate alleles). Ancestry `weights` are P(data | 0, 1 or 2 copies from
source 1). A missing cell is (1, 1, 1), and a haploid cell's middle number is the mean of the other
two. Each cell may carry any constant factor.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Moments(NamedTuple):
    """Expectations of the sources' alternate allele frequencies and of their products."""

    p0: Array
    p1: Array
    p0_p0: Array
    p0_p1: Array
    p1_p1: Array

    @classmethod
    def known(cls, p0: Array, p1: Array) -> "Moments":
        """The moments of frequencies that have no uncertainty."""
        return cls(p0, p1, p0 * p0, p0 * p1, p1 * p1)


def mixture(cells: Array, share: Array) -> Array:
    """P(data) if each of two copies is of the second kind with probability `share`.

    Either `cells` are weights and `share` is the chance of source 1, or they are genotype
    likelihoods and it is an allele frequency. `share` broadcasts against `cells[..., 0]`.
    """
    rest = 1 - share
    return (cells[..., 0] * rest + 2 * cells[..., 1] * share) * rest + cells[..., 2] * share * share


def q_mixture(weights: Array, q: Array) -> Array:
    """P(data) given `q[0]`, `q[1]` and `q[2]`, which are Q00, Q10 and Q11."""
    return weights[..., 0] * q[0] + weights[..., 1] * q[1] + weights[..., 2] * q[2]


def with_error(likelihoods: ArrayLike, error_rate: ArrayLike) -> Array:
    """Allow that a cell's data came from a random genotype, so that none is impossible."""
    cells = jnp.asarray(likelihoods) * jnp.ones((), jnp.float32)  # Half precision is promoted.
    mean = (cells[..., :1] + cells[..., 1:2] + cells[..., 2:]) / 3
    return (1 - error_rate) * cells + error_rate * mean


def ancestry_weights(likelihoods: Array, moments: Moments) -> Array:
    """Weights from genotype likelihoods, averaged over the sources' frequencies.

    Each moment broadcasts against `likelihoods[..., 0]`.
    """

    def weight(first: Array, second: Array, both: Array) -> Array:
        either = first + second
        genotypes = jnp.maximum(jnp.stack([1 - either + both, either - 2 * both, both]), 0)
        return q_mixture(likelihoods, genotypes)

    p0, p1, p0_p0, p0_p1, p1_p1 = moments
    return jnp.stack([weight(p0, p0, p0_p0), weight(p0, p1, p0_p1), weight(p1, p1, p1_p1)], -1)


def frequency_log_likelihood(p: Array, likelihoods: Array) -> Array:
    """Of one source's allele frequency, from its reference samples' `[sample, 3]` cells."""
    return jnp.log(mixture(likelihoods, p)).sum(-1)


def hybrid_index_log_likelihood(h: Array, weights: Array) -> Array:
    """Of one individual's share of ancestry from source 1, from `[locus, 3]` weights."""
    return jnp.log(mixture(weights, h)).sum(-1)


def q_log_likelihood(q: Array, weights: Array) -> Array:
    """Of one individual's (Q00, Q10, Q11), from `[locus, 3]` weights."""
    return jnp.log(q_mixture(weights, q)).sum(-1)
