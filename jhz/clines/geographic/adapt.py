"""Importance sampling from a rough start.

Where too few points would count, their weights are tempered, so that a poor start narrows step by
step and does not collapse on its one best point.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logit, softmax

from jhz.infer import importance
from jhz.infer.importance import Proposal

WIDEN = 1.15
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)
_POWERS = 0.4 ** np.arange(8, dtype=np.float32)


def adapt(
    log_density: Callable[[Array], Array], proposal: Proposal, key: Array, n: int, rounds: Any
) -> Proposal:
    """Move a proposal towards a density of `[dimension, point]` points. It vmaps over loci."""

    def step(index: Array, proposal: Proposal) -> Proposal:
        points, log_q = importance.draw(proposal, key + index.astype(key.dtype), n, WIDEN)
        log_weights = log_density(points) - log_q
        log_weights -= log_weights.max()
        tempered = jnp.exp(_POWERS[:, None] * log_weights)
        sizes = tempered.sum(1) ** 2 / (tempered**2).sum(1)
        power = jnp.where(sizes >= 5 * len(points), _POWERS, _POWERS[-1]).max()
        weights = jnp.exp(power * log_weights)
        return importance.refit(proposal, points, weights / weights.sum())

    return jax.lax.fori_loop(1, rounds + 1, step, proposal)


def resample(weights: np.ndarray, n: int) -> np.ndarray:
    """`[row, n]` indexes into each row of weights, by systematic resampling."""
    ladder = weights.cumsum(-1, dtype=float)
    scaled = ladder * (n / ladder[:, -1:]) + 0.5
    steps = np.floor(scaled).astype(np.int32)
    counts = np.diff(steps, prepend=0)
    return np.repeat(np.arange(counts.size), counts.ravel()).reshape(-1, n) % counts.shape[1]


class Explored(NamedTuple):
    """`[draw, dimension]` draws in random order, their effective number, and the log integral."""

    draws: np.ndarray
    ess: float
    log_evidence: float


def explore(
    log_density: Callable[[np.ndarray], Any],
    mean: np.ndarray,
    covariance: np.ndarray,
    rng: np.random.Generator,
    n: int,
    rounds: int,
) -> Explored:
    """Sample one density of `[point, up to 8]` points, which JAX need not be able to trace.

    It stops early once a third of the points count.
    """
    size = len(mean)
    even = np.outer(np.arange(n), np.sqrt(_PRIMES[:size]))  # Richtmyer's sequence.
    for _ in range(rounds):
        u = ((even + rng.random(size)) % 1).clip(1e-12)
        root = 0.6 * np.linalg.cholesky(covariance)
        points = mean + logit(u) @ root.T
        log_q = np.log(u * (1 - u)).sum(1) - np.log(np.diag(root)).sum()
        log_weights = np.nan_to_num(np.asarray(log_density(points), float) - log_q, nan=-1e300)
        tempered = softmax(_POWERS[:, None] * log_weights, axis=1)
        sizes = 1 / (tempered**2).sum(1)
        if sizes[0] > n / 3:
            break
        enough = np.flatnonzero(np.r_[sizes[:-1], np.inf] >= min(n / 8, 20 * size))[0]
        weights, keep = tempered[enough], 2 * size / (2 * size + sizes[enough])
        mean = weights @ points
        spread = (weights * (points - mean).T) @ (points - mean)
        covariance = keep * covariance + (1 - keep) * spread
    draws = rng.permutation(points[resample(tempered[:1], 4096)[0]])
    return Explored(draws, float(sizes[0]), float(np.logaddexp.reduce(log_weights) - np.log(n)))
