"""A posterior predictive check of each locus's heterozygosity.

The cline assumes Hardy–Weinberg proportions at each h, and has no parameter for an excess or a
lack of heterozygotes.
"""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import ndtr

from jhz.ancestry.likelihood import mixture


def heterozygosity(cells: Array, shares: Array) -> tuple[Array, Array]:
    """Observed less expected heterozygosity, and its two-sided predictive p-value.

    `shares` are the allele's `[point, sample]` frequencies at points that stand for the posterior.
    The observed count is the sum of each genotype's posterior chance of being heterozygous, whose
    replicates are taken as normal, so that missing and shallow cells count for what they are worth.
    """
    expected = 2 * shares * (1 - shares)
    inferred = cells[:, 1] * expected / mixture(cells, shares)
    residuals = inferred - expected
    explained = (expected * (1 - expected) - inferred * (1 - inferred)).sum(1)
    variance = jnp.maximum(explained, (residuals**2).sum(1)) + 1e-3
    fewer = ndtr(residuals.sum(1) / jnp.sqrt(variance)).mean()
    more = ndtr(-residuals.sum(1) / jnp.sqrt(variance)).mean()
    seen = (cells[:, 0] != cells[:, 1]) | (cells[:, 1] != cells[:, 2])
    return residuals.sum(1).mean() / jnp.maximum(seen.sum(), 1), 2 * jnp.minimum(fewer, more)
