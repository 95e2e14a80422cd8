"""Pedigree classes, from each individual's posterior of Q.

Many loci pin down an individual's realised Q, but Mendelian segregation on a few chromosomes
spreads a class widely around its expectation. So a class is a density on Q, and its evidence is
that density's mean over the posterior, relative to the prior. Densities are products of betas in
x = Q10 and y = Q11 / (Q00 + Q11). Error rates and the classes' shares are learned from everyone.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import betaln, softmax

CLASSES = ("P0", "P1", "F1", "F2", "BC0", "BC1", "other")
_TYPICAL_CHROMOSOMES = 20
_FALSE_MIXED = (0.004, 0.01, 0.025)  # The share of a pure genome that looks mixed.
_FALSE_PURE = (0.004, 0.012, 0.035, 0.08)  # The share of a mixed genome that looks pure.
# The kinds are the six classes, then those of "other": four later backcrosses (6–9), anything
# (10), a swarm near h = ½ (11) and an old zone at any h (12).
_PSEUDOCOUNTS = np.array([0.5] * 6 + [0.2] * 7)

_EARLY, _LATE, _ALIKE = [2, 4, 5], [6, 7, 8, 9, 12], [3, 11]


def effective_chromosomes(loci: pd.DataFrame) -> float:
    """How many equal chromosomes the loci are worth; 20 where names are not chromosomes."""
    shares = loci["chrom"].value_counts(normalize=True).to_numpy()
    spans = loci.groupby("chrom")["pos"].agg(np.ptp)
    count = 1 / (shares**2).sum()
    return float(count) if count <= 50 and spans.max() >= 1e6 else _TYPICAL_CHROMOSOMES


def classify(q: np.ndarray, chromosomes: float) -> tuple[np.ndarray, dict[str, float]]:
    """`[sample, class]` probabilities from `[sample, draw, 3]` draws, and the error rates found."""
    errors = list(product(_FALSE_MIXED, _FALSE_PURE))
    shapes = [_shapes(*rates, chromosomes) for rates in errors]
    blocks = (
        _evidence(q[start : start + 32], shapes, chromosomes) for start in range(0, len(q), 32)
    )
    fits = [_share_out(evidence) for evidence in np.concatenate(list(blocks), axis=1)]
    support = softmax([score for _, score in fits])
    kinds = np.tensordot(support, [probabilities for probabilities, _ in fits], 1)
    found = dict(zip(("false_mixed", "false_pure"), support @ errors, strict=True))
    return np.column_stack([kinds[:, :6], kinds[:, 6:].sum(1)]), found


def _evidence(q: np.ndarray, shapes: list[np.ndarray], chromosomes: float) -> np.ndarray:
    """`[error rates, sample, kind]` marginal likelihoods, relative to the prior's."""
    q = np.clip(q, 1e-7, None)
    pure = q[..., 0] + q[..., 2]
    logs = np.log(np.stack([q[..., 1], pure, q[..., 2] / pure, q[..., 0] / pure], axis=1))
    prior = _log_density(logs, np.array([[0.5, 1, 0.5, 0.5]]))

    def mean(densities: np.ndarray) -> np.ndarray:
        log_ratios = np.maximum(densities - prior, -60)
        return np.exp(log_ratios).mean(-1)

    old = mean(_log_hardy_weinberg(q, chromosomes)[:, None])
    return np.array([np.hstack([mean(_log_density(logs, each)), old]) for each in shapes], float)


def _variance(chromosomes: float, meioses: int) -> float:
    """Of the mixed share of a genome of 1-Morgan chromosomes, after one or two F1 meioses."""
    decay = 2 * meioses
    return (decay - 1 + np.exp(-decay)) / (2 * decay**2 * chromosomes)


def _shapes(false_mixed: float, false_pure: float, chromosomes: float) -> np.ndarray:
    """`[kind, 4]` beta parameters of x and of y, for all kinds but the last."""

    def beta(mean: float, variance: float) -> list[float]:
        size = max(mean * (1 - mean) / variance - 1, 1)
        return [mean * size, (1 - mean) * size]

    def near_zero(mean: float) -> list[float]:
        return [1, 1 / mean - 1]

    def mirror(shape: list[float]) -> list[float]:
        return [*shape[:2], *shape[:1:-1]]

    half = (1 - false_pure + false_mixed) / 2
    noise = (false_pure**2 + false_mixed**2) / 4
    one, two = (_variance(chromosomes, meioses) + noise for meioses in (1, 2))
    parent = near_zero(false_mixed) + near_zero(false_mixed)
    backcross = beta(half, one) + near_zero(false_mixed + false_pure / 2)
    # Second and third backcrosses have these shares of the first's mean and variance.
    later = [
        beta(half * mean + false_mixed / 2, one * variance)
        + near_zero(false_mixed + false_pure * mean / 2)
        for mean, variance in ((1 / 2, 0.67), (1 / 4, 0.34))
    ]
    f1 = [*near_zero(false_pure)[::-1], 1.5, 1.5]
    f2 = beta(half, two) + beta(0.5, 2 * one)
    anything = [1, 2, 1, 1]
    swarm = beta(half - 0.02, two / 2) + beta(0.5, one)  # An F2's mean, after more meioses.
    named = [parent, mirror(parent), f1, f2, backcross, mirror(backcross)]
    return np.array([*named, *later, *map(mirror, later), anything, swarm])


def _log_density(logs: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    constant = betaln(shapes[:, 0], shapes[:, 1]) + betaln(shapes[:, 2], shapes[:, 3])
    return (shapes - 1).astype(np.float32) @ logs - constant[:, None].astype(np.float32)


def _log_hardy_weinberg(q: np.ndarray, chromosomes: float) -> np.ndarray:
    """An old zone: any h, with Q10 a little under 2h(1 − h). As a density on (x, y)."""
    h = q[..., 2] + q[..., 1] / 2
    expected = 2 * h * (1 - h)
    variance = (_variance(chromosomes, 4) + 0.002) * (2 * expected) ** 2 + 1e-4
    normal = -((q[..., 1] - 0.92 * expected) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
    homozygous = q[..., 0] + q[..., 2]
    log_homozygous = np.log(homozygous)
    return (normal + log_homozygous).astype(np.float32)


def _share_out(evidence: np.ndarray) -> tuple[np.ndarray, float]:
    """Each individual's probabilities under the others' shares, and the sum of log predictions."""
    others = np.zeros_like(evidence)
    for _ in range(30):
        shares = _PSEUDOCOUNTS + others
        # F2s and an old swarm look alike, so the age of the other hybrids divides their share.
        early, late = others[:, _EARLY].sum(1), others[:, _LATE].sum(1)
        age = late**4 / (late**4 + (1 + early) ** 4)
        age_shares = np.c_[1 - age, age]
        shares[:, _ALIKE] = shares[:, _ALIKE].sum(1, keepdims=True) * age_shares
        joint = shares / shares.sum(1, keepdims=True) * evidence
        probabilities = joint / joint.sum(1, keepdims=True)
        others = probabilities.sum(0) - probabilities
    return probabilities, np.log(joint.sum(1)).sum()
