"""The constant arrays behind the distribution of counts. They depend on the number of loci only."""

from functools import lru_cache

import numpy as np
from scipy.special import comb, gammaln, xlog1py, xlogy

_BLOCK = 64
"""Grid intervals that one block of `binomial_blocks` is centred on."""


@lru_cache(maxsize=8)
def meiosis(n_loci: int) -> np.ndarray:
    """`[i, j, k]`: P(a gamete has k A alleles | its parent's two haplotypes have i and j).

    Loci are exchangeable, so the number at which the parent is homozygous for A is
    hypergeometric. The gamete has all of those, and each heterozygous locus's A by a fair coin.
    """
    i, j, k, both = np.ix_(*[np.arange(n_loci + 1)] * 4)
    overlap = comb(i, both) * comb(n_loci - i, j - both) / comb(n_loci, j)
    unshared = i + j - 2 * both
    mixed = np.maximum(unshared, 0)
    return (overlap * comb(mixed, k - both) / 2.0**mixed).sum(-1)


@lru_cache(maxsize=2)
def binomial_blocks(n_loci: int, grid: int) -> tuple[np.ndarray, np.ndarray]:
    """The band of the matrix Binomial(count; n_loci, point / grid) that is above rounding error.

    Returns:
        The grid points `[block, window]` that each block of consecutive counts draws on, and the
        probabilities `[block, count, window]`. Counts past `n_loci` pad the last block.
    """
    reach = int(4.2 * grid / np.sqrt(n_loci))  # 8.4 standard deviations at their widest.
    size = -(-(n_loci + 1) * _BLOCK // grid)
    counts = np.minimum(np.arange(-(-(n_loci + 1) // size) * size), n_loci).reshape(-1, size)
    window = min(size * grid // n_loci + 2 * reach + 1, grid + 1)
    first = np.clip(counts[:, 0] * grid // n_loci - reach, 0, grid + 1 - window)
    points = first[:, None] + np.arange(window)
    k, x = counts[:, :, None], points[:, None, :] / grid
    ways = gammaln(n_loci + 1) - gammaln(k + 1) - gammaln(n_loci - k + 1)
    return points, np.exp(ways + xlogy(k, x) + xlog1py(n_loci - k, -x))
