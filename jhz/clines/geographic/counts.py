"""From each sample's genotype likelihoods to each site's allele counts."""

import numpy as np

from jhz import progress
from jhz.ancestry.sex import Ploidy

_CELLS = 2**21
_STEPS = 16


def site_counts(
    likelihoods: np.ndarray, members: list[np.ndarray], ploidy: Ploidy | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`[locus, site]` counts and sample sizes, from `[locus, sample, 3]` likelihoods.

    They are the binomial sample that stands for the data of a site's `members`: it has the same
    most likely frequency, and is as informative. For called genotypes, diploid or haploid, that
    is the plain count; shallow reads count for fewer alleles.
    """
    count, n = np.zeros((2, len(likelihoods), len(members)), np.float32)
    widest = max(likelihoods.shape[1], *(len(rows) * _nodes(len(rows)) for rows in members))
    step = max(1, _CELLS // widest)
    with progress.task("Counting alleles", len(count)) as advance:
        for start in range(0, len(count), step):
            block = slice(start, start + step)
            cells = np.array(likelihoods[block], np.float32)
            if ploidy:
                ploidy.apply(cells, start + np.arange(len(cells)), np.arange(cells.shape[1]))
            for site, rows in enumerate(members):
                rough, size = _match_moments(cells[:, rows])
                p = _most_likely(cells[:, rows], rough)
                count[block, site], n[block, site] = np.round([p * size, size], 3)
            advance(step)
    return count, n


def _nodes(samples: int) -> int:
    """Chebyshev's rule is exact for small sites, and resolves the posterior in large ones."""
    return min(samples + 2, int(6 * samples**0.5) + 8)


def _match_moments(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequency and size of the sample with the same posterior moments under Beta(½, ½)."""
    k = _nodes(cells.shape[1])
    p = np.sin((np.arange(k) + 0.5) * np.pi / (2 * k)) ** 2
    genotypes = np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2], np.float32)
    each = np.log(cells.reshape(-1, 3) @ genotypes + np.float32(1e-30))
    log = each.reshape(len(cells), -1, k).sum(1, dtype=float)
    weights = np.exp(log - log.max(1, keepdims=True))
    mean, square = (weights @ np.c_[p, p**2] / weights.sum(1, keepdims=True)).T
    total = mean * (1 - mean) / (square - mean**2) - 1
    size = np.maximum(total - 1, 0)
    return np.clip((mean * total - 0.5) / (size + 1e-9), 1e-6, 1 - 1e-6), size


def _most_likely(cells: np.ndarray, start: np.ndarray) -> np.ndarray:
    """By EM. The moments' frequency is shrunk from 0 and 1, which would hide drift."""
    ref, het, alt = np.ascontiguousarray(cells.T)
    p = start.astype(np.float32)
    for _ in range(_STEPS):
        q = 1 - p
        half, two = het * (p * q), alt * p**2
        p = ((half + two) / (ref * q**2 + 2 * half + two + np.float32(1e-30))).mean(0)
        p = p.clip(1e-7, 1 - 1e-7)
    return p
