"""Markers along chromosomes, used without counting linked loci as independent.

Loci on different chromosomes are unlinked whatever the genetic map, so a *panel* of one marker
from each chromosome has an exact likelihood. The log likelihoods of many panels are averaged,
which is consistent but credits the data with only one panel's information. How much they
really hold is then measured from the scatter of scores (Godambe's sandwich).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy.linalg import eigh

from jhz.admixture import miscalls
from jhz.admixture.distribution import EXACT_LOCI
from jhz.admixture.likelihood import pair_likelihoods
from jhz.admixture.posterior import Panels, angles
from jhz.infer.batch import compiled, map_chunks

MOST_GROUPS = EXACT_LOCI
"""More chromosomes or scaffolds than this are pooled with their neighbours in the file."""
_ROWS = 6400
"""Panels × individuals, within the limits below."""
_PANELS = (4, 64)
_ERROR_ROWS = 1600
_CAUTION = 4
"""Imagined individuals for whom panels add nothing, so that a few real ones are not overrated."""


def choose_panels(chrom: np.ndarray, information: np.ndarray, n_individuals: int) -> np.ndarray:
    """`[panel, group]` indexes of loci: each group's most informative, reused if it has few."""
    group = pd.factorize(chrom)[0]
    if group.max() >= MOST_GROUPS:
        mass = np.bincount(group, information + 1e-9)
        group = ((mass.cumsum() - mass / 2) / mass.sum() * MOST_GROUPS).astype(int)[group]
    best_first = np.argsort(-information.round(3), kind="stable")
    members = [best_first[group[best_first] == index] for index in np.unique(group)]
    n_panels = min(np.clip(_ROWS // n_individuals, *_PANELS), max(map(len, members)))
    return np.stack([np.resize(loci, n_panels) for loci in members], axis=1)


def composite(weights: np.ndarray) -> tuple[Panels, dict[str, float]]:
    """The likelihood of `[panel, group, individual, 3]` weights, and the error rates in it."""
    n_panels, n_groups, n, _ = weights.shape
    some = weights[:: -(-n_panels * n // _ERROR_ROWS)]
    # Panels share their individuals but not their errors, so they count for more than one.
    worth = len(some) ** 0.5
    at, rates = miscalls.estimate(_rows(some), worth / len(some))
    rows, basis = _rows(weights), miscalls.pair_basis(at, n_groups)

    def tabulate(index: np.ndarray) -> tuple[Any, ...]:
        arguments = rows[:, index], basis, rates
        return miscalls.row_scores(*arguments)[1], *_pairs_and_shifts(*arguments)

    scores, pairs, shifts = map_chunks(tabulate, n_panels * n, miscalls.CHUNK, "Weighing panels")
    variance = at * (1 - at)
    per_angle = 2 * np.sqrt(variance)
    scores = scores.reshape(n_panels, n, -1) * np.r_[per_angle, miscalls.PRIOR_MEANS]
    shifts = shifts.reshape(n_panels, n, n_groups, 2).mean(0, dtype=float) * per_angle
    power, slope, precision = _sandwich(scores, shifts, rates / miscalls.PRIOR_MEANS, worth)
    panels = Panels(pairs, np.float64(power / n_panels), angles(at), slope, precision)
    return panels, dict(zip(miscalls.KINDS, rates, strict=True))


def _sandwich(
    scores: np.ndarray, shifts: np.ndarray, rates: np.ndarray, worth: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Give the averaged likelihood the peak and the curvature that all the panels earn.

    `scores[panel, individual]` are in two angles, then in the error `rates`, each in units of about
    its prior's SD. The prior is weakened by `worth`. Returns a power for the likelihood, and the
    slope and precision of a quadratic to add, which allow for uncertainty in the rates.
    """
    n_panels, _, size = scores.shape
    flat, mean, prior = scores.reshape(-1, size), scores.mean(0), np.eye(size) / worth
    # Each panel is a true likelihood, so the variance of its score is its curvature.
    information = flat.T @ flat / n_panels
    curvature, total = information + prior, mean.sum(0)
    influence, own = np.linalg.inv(curvature)[:2], curvature[:2, :2]
    # With little of one ancestry, the few individuals that carry it decide the variance.
    squares = (mean @ influence.T) ** 2 + 1e-30
    deciding = (squares.sum(0) ** 2 / (squares**2).sum(0)).min()
    variance = (deciding * mean.T @ mean + _CAUTION * information) / (deciding + _CAUTION)
    variance += prior / worth
    variance[:2, :2] += _shared_variance(shifts)
    earned = np.linalg.inv(influence @ variance @ influence.T)
    power = min(eigh(earned, own, eigvals_only=True)[0], 1)
    change = np.maximum(np.linalg.solve(curvature, total)[2:], -rates)  # No rate is negative.
    step = np.linalg.solve(own, total[:2] - curvature[:2, 2:] @ change)
    return power, earned @ step - power * total[:2], earned - power * own


def _shared_variance(shifts: np.ndarray) -> np.ndarray:
    """The part of the score's variance that individuals share, by a jackknife over chromosomes.

    It comes from errors in the source frequencies, and from drift or selection at single loci.
    `shifts[individual, group]` is what leaving out a group does to an individual's score.
    """
    totals = shifts.sum(0) - shifts.sum(0).mean(0)
    own = (shifts - shifts.mean(1, keepdims=True)).reshape(-1, 2)
    values, vectors = np.linalg.eigh(totals.T @ totals - own.T @ own)
    return vectors * np.maximum(values, 0) @ vectors.T


def _rows(weights: np.ndarray) -> np.ndarray:
    """`[group, panel × individual, 3]`, scaled so that a product over groups stays in range."""
    scaled = np.asarray(weights, np.float32) / weights.max(-1, keepdims=True)
    return scaled.swapaxes(0, 1).reshape(weights.shape[1], -1, 3)


@compiled
def _pairs_and_shifts(weights: Array, basis: Array, rates: Array) -> tuple[Array, Array]:
    """Each row's pair likelihoods, and its score's change `[row, group, 2]` without a group."""
    pairs, pull_back = jax.vjp(pair_likelihoods, miscalls.with_miscalls(weights, rates))
    whole = (pairs @ basis.T)[:, None]
    # The likelihood is linear in a locus's weights, so its gradient sums to the value at (1, 1, 1).
    without = jax.lax.map(lambda row: pull_back(row + jnp.zeros_like(pairs))[0].sum(-1), basis).T
    shifts = without[..., 1:] / without[..., :1] - whole[..., 1:] / whole[..., :1]
    return pairs / pairs.max(1, keepdims=True), shifts
