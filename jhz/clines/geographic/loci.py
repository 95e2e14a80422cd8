"""Each locus's posterior under the default model, averaged over the hierarchy's."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from jhz.clines.geographic import prior
from jhz.clines.geographic.adapt import resample
from jhz.clines.geographic.hierarchy import Hierarchy
from jhz.clines.geographic.points import LANES, Loci, Points, Weigher, sample
from jhz.infer.batch import map_chunks, mix_keys, put, take

MIN_ESS = 100
CERTAIN = 0.95
"""A locus or trait is flat unless a cline in one direction is at least this probable."""
LEAST_CHANGE = 0.02
"""In frequency along the transect, for a cline to count as one."""


class Posterior(NamedTuple):
    """What is kept of each locus. All but `cline_probability` is conditional on its being one."""

    quantiles: Any  # [locus, 7, 3]: a point's axes, then centre and log width less the typical
    cline_probability: Any
    outlier_probability: Any
    ess: Any


def posteriors(
    x: np.ndarray, loci: Loci, hierarchy: Hierarchy, probabilities: np.ndarray, copies: int
) -> Posterior:
    """Every locus's. Those that may be clines and have too few effective points are redone."""
    draws = hierarchy.draws[: np.clip(16384 // len(loci.n), 8, 256)]

    def fit(loci: Loci, rounds: int, copies: int, title: str) -> Posterior:
        def chunk(index: np.ndarray) -> Posterior:
            drawn, _ = sample(x, take(loci, index), hierarchy.guide, rounds, copies)
            return _summarise(drawn, hierarchy.mode, draws, probabilities)

        return map_chunks(chunk, len(loci.n), LANES // copies, title)

    found = fit(loci, 4 if copies == 1 else 8, copies, "Fitting clines")
    for attempt, more in enumerate((2, 16)):
        poor = np.flatnonzero((found.ess < MIN_ESS) & (found.cline_probability > 0.5))
        if len(poor):
            again = take(loci, poor)
            again = again._replace(keys=mix_keys(again.keys, 50 + attempt))
            put(found, poor, fit(again, 10, min(more * copies, LANES), "Refining clines"))
    return found


def _summarise(
    drawn: list[Points], mode: np.ndarray, draws: np.ndarray, probabilities: np.ndarray
) -> Posterior:
    axes = [prior.CENTER, prior.WIDTH]
    offset = (draws[:, axes] - mode[axes]).T
    powers = (np.r_[np.ones((1, len(draws))), offset, offset**2] / len(draws)).astype(np.float32)
    weigher, sums = Weigher(drawn, mode), np.zeros((), np.float32)
    for start in range(0, len(draws), 16):
        block = slice(start, start + 16)
        typical, outlier, _ = weigher.weigh(mode, draws[block])[0]
        sums = sums + np.concatenate([powers[:, block] @ typical, powers[:, block] @ outlier], -1)
    weights = np.asarray(sums)[:, 0].astype(float)
    clinal = weights.sum(1)

    n = weights.shape[1] // 2
    index = resample(weights, n)[:, None]
    points = np.concatenate([drawn[prior.TYPICAL].points, drawn[prior.OUTLIER].points], -1)
    points, moments = (np.take_along_axis(np.asarray(a), index, 2) for a in (points, sums))

    # Given a point, the typical centre and width are near normal, with these moments.
    shift, square = np.split(moments[:, 1:] / moments[:, :1], 2, axis=1)
    scores = ndtri((np.arange(n) * 0.6180339887 + 0.5 / n) % 1)
    variance = square - shift**2
    usual = mode[axes, None] + shift + np.sqrt(np.maximum(variance, 0)) * scores
    ranked = np.sort(np.concatenate([points, points[:, :2] - usual], 1, dtype=np.float32))

    steepness = 4 * np.exp(-points[:, 1])
    change = expit((0.5 - points[:, 0]) * steepness) - expit((-0.5 - points[:, 0]) * steepness)
    change *= expit(points[:, 3]) - expit(points[:, 2])
    direction = np.maximum((change > LEAST_CHANGE).mean(1), (change < -LEAST_CHANGE).mean(1))
    return Posterior(
        ranked[..., (probabilities * n).astype(int)],
        np.minimum(clinal * direction, 1),
        weights[:, n:].sum(1) / clinal,
        clinal**2 / (weights**2).sum(1),
    )
