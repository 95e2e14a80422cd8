"""The logit-logistic genomic cline (Fitzpatrick 2013) and its likelihood, as pure JAX functions.

Parameters are on the scales of their priors: `log_gradient` is log10 v and `logit_center` is
logit c. Cells are as in `jhz.ancestry.likelihood`. Parameters broadcast against `h`, the last
axis, so `[locus, 1]` parameters and `[locus, sample, 3]` cells give one value a locus.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from jhz.ancestry.likelihood import mixture

_PURE = 1e25  # Stands for the infinite logit of a pure individual.


def logit_index(h: Array) -> Array:
    """logit h, kept finite, with a finite gradient, at 0 and 1."""
    inside = (h > 0) & (h < 1)
    safe = jnp.where(inside, h, 0.5)
    return jnp.where(inside, jnp.log(safe) - jnp.log1p(-safe), _PURE * (2 * h - 1))


def gradient_of(log_gradient: Array) -> Array:
    """v, which is a step long before it would overflow."""
    return jnp.exp(math.log(10) * jnp.minimum(log_gradient, 8))


def ancestry_share(gradient: Array, logit_center: Array, logit_h: Array) -> Array:
    """φ, from parameters that are already transformed."""
    return jax.nn.sigmoid(gradient * (logit_h - logit_center))


def allele_share(phi: Array, p0: Array, p1: Array) -> Array:
    """The chance of the alternate allele, where that of source 1's ancestry is `phi`."""
    return p0 + (p1 - p0) * phi


def cline(log_gradient: Array, logit_center: Array, h: Array) -> Array:
    """φ, the chance that a copy of the locus is from source 1: logit φ = v (logit h − logit c)."""
    return ancestry_share(gradient_of(log_gradient), logit_center, logit_index(h))


def cline_log_likelihood(
    log_gradient: Array, logit_center: Array, h: Array, weights: Array
) -> Array:
    """Of one locus's cline, from `[sample, 3]` ancestry weights or local ancestry."""
    return jnp.log(mixture(weights, cline(log_gradient, logit_center, h))).sum(-1)


def genotype_log_likelihood(
    log_gradient: Array, logit_center: Array, p0: Array, p1: Array, h: Array, likelihoods: Array
) -> Array:
    """Of one locus's cline and the sources' frequencies, from `[sample, 3]` genotype cells."""
    share = allele_share(cline(log_gradient, logit_center, h), p0, p1)
    return jnp.log(mixture(likelihoods, share)).sum(-1)
