"""Draws of a fit's coordinates: from the sandwich estimate, or from NUTS."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from scipy.special import ndtri

from jhz.coalhmm.bootstrap import Correction
from jhz.coalhmm.objective import Genome, precision
from jhz.coalhmm.runs import PIECES, compress
from jhz.coalhmm.search import Fit
from jhz.coalhmm.space import Model
from jhz.infer import nuts
from jhz.infer.batch import unit_keys
from jhz.infer.diagnostics import Draws
from jhz.infer.target import LogDensity, Target
from jhz.io.alignment import Contig

_BLOCKS = 32
_UNCORRECTED = 0.15
"""The SD of the share of the bias that a correction leaves, however large the genome."""


def _widening(fit: Fit, genome: Genome, correction: Correction) -> tuple[np.ndarray, np.ndarray]:
    """A root of the HMM's own covariance, and a root of the sandwich's in the units of that one.

    Scores are summed in long blocks, so that whatever correlation the HMM misses is counted. No
    direction is allowed less variance than the HMM gives it. The correction adds its own errors.
    """
    model, scores = fit.optimum.model, fit.curvature.scores
    if genome.thinned() is not genome:
        scores = fit.optimum.gradients
    blocks = np.array([part.sum(0) for part in np.array_split(scores, min(_BLOCKS, len(scores)))])
    observed, sd = fit.curvature.observed, model.prior[1]
    hessian = precision(observed, genome.events, sd)
    root = np.linalg.cholesky(np.linalg.inv(hessian))
    spread = np.cov(blocks.T) * len(blocks) + correction.noise * observed * genome.events
    penalised_spread = spread + np.diag(sd**-2)
    values, vectors = np.linalg.eigh(root.T @ penalised_spread @ root)
    variance = vectors * np.maximum(values, 1) @ vectors.T * correction.stretch**2
    left = root.T @ hessian @ correction.shift * _UNCORRECTED
    values, vectors = np.linalg.eigh(variance + np.outer(left, left))
    return root, vectors * np.sqrt(values) @ vectors.T


def near_rivals(fit: Fit, correction: Correction, level: float) -> list[np.ndarray]:
    """The other peaks that a profile-likelihood interval would hold."""
    reach = (ndtri((1 + level) / 2) * correction.stretch) ** 2 / 2
    return [x for x, gap in fit.rivals if gap < reach]


def sandwich_draws(fit: Fit, genome: Genome, correction: Correction, seed: int) -> np.ndarray:
    """`[draw, coordinate]`, normal around the optimum."""
    root, widen = _widening(fit, genome, correction)
    z = np.random.default_rng(seed).normal(size=(20_000, len(root)))
    return fit.optimum.x + np.concatenate([z, -z]) @ (root @ widen).T


@cache
def _log_density(model: Model) -> LogDensity:
    def log_density(x: jax.Array, _: Any, runs: Any) -> jax.Array:
        return model.log_density(x, runs)

    return log_density


def nuts_draws(
    fit: Fit,
    contigs: Sequence[Contig],
    genome: Genome,
    correction: Correction,
    draws: int,
    seed: int,
) -> tuple[np.ndarray, Draws]:
    """`[chain, draw, coordinate]` from NUTS, widened as the sandwich is, and the raw run."""
    root, widen = _widening(fit, genome, correction)
    runs = compress(
        contigs,
        pieces=min(genome.events // 256 + 1, PIECES),
        warmup=64,
        keep_adjacent=genome.keep_adjacent,
    )
    keys = unit_keys(seed, np.array([fit.optimum.model.flow]))
    target = Target(
        _log_density(fit.optimum.model), None, fit.optimum.x[None], root[None], keys, runs
    )
    run = nuts.sample(
        target, draws=draws, warmup=min(draws, 200), min_ess=0.4 * draws, max_rhat=1.05
    )
    centre = np.median(run.values[0], axis=(0, 1))
    return centre + (run.values[0] - centre) @ (root @ widen @ np.linalg.inv(root)).T, run
