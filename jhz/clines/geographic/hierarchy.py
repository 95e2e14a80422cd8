"""Learn the hierarchy from a sample of loci, by reweighting their importance points."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from jhz import progress
from jhz.clines.geographic import prior
from jhz.clines.geographic.adapt import explore
from jhz.clines.geographic.points import LANES, Loci, Points, Weigher, sample
from jhz.clines.geographic.prior import MAIN
from jhz.clines.geographic.starts import center_sd, rough_clines
from jhz.infer.batch import mix_keys, take, threaded

MOST_LOCI = 1024
_MOST_ROUNDS = 8
_KEPT = (128, 32, 16)  # Points of each kind, for each copy of a locus.
_MEANS = [prior.CENTER, prior.WIDTH, prior.DRIFT]
_SPREADS = [prior.CENTER_SD, prior.WIDTH_SD, prior.DRIFT_SD]


class Hierarchy(NamedTuple):
    """Its posterior.

    Attributes:
        mode: all its parameters at their mode.
        draws: `[draw, MAIN]` equally weighted draws of the main ones, in random order.
        guide: a wider hierarchy, whose loci's posteriors cover those under any of the draws.
        ess: the effective number of points behind the draws.
    """

    mode: np.ndarray
    draws: np.ndarray
    guide: np.ndarray
    ess: float


def learn(x: np.ndarray, loci: Loci, copies: int, seed: int) -> Hierarchy:
    """Alternate between drawing each locus's points and refitting the hierarchy to them."""
    # Keys are hashes of names, so this is a random sample, and the same in any order of loci.
    loci = take(loci, np.lexsort(loci.keys.T)[:MOST_LOCI])
    total, size = len(loci.n), LANES // copies
    indexes = np.arange(-(-total // size) * size).reshape(-1, size)
    parts = [take(loci, np.minimum(index, total - 1)) for index in indexes]

    mean, sd = prior.hyperprior(x)
    mode = _start(x, loci, mean)
    start_sd = np.r_[np.exp(mode[prior.CENTER_SD]), sd[1:MAIN]]
    guide = _guide(mode, np.diag(start_sd**2) / 2)
    proposals: Any = [None] * len(parts)
    with progress.task("Learning from all loci", _MOST_ROUNDS) as advance:
        for turn in range(_MOST_ROUNDS):

            def redraw(i: int, turn: int = turn, guide: Any = guide, last: Any = proposals) -> Any:
                part = parts[i]._replace(keys=mix_keys(parts[i].keys, 100 + turn))
                drawn, adapted = sample(x, part, guide, 2 if turn else 4, copies, last[i])
                return Weigher(drawn, guide).thinned(guide, [n * copies for n in _KEPT]), adapted

            chunks, proposals = zip(*threaded(redraw, range(len(parts))), strict=True)
            kept = [
                Points(*(np.concatenate(field)[:total] for field in zip(*kind, strict=True)))
                for kind in zip(*chunks, strict=True)
            ]
            earlier, (mode, covariance) = mode, _climb(Weigher(kept, mode), mode, total, mean, sd)
            guide = _guide(mode, covariance)
            advance(1)
            slack = np.sqrt(np.diag(covariance))
            slack[_MEANS] += 0.1 * np.exp(mode[_SPREADS])
            slack[_SPREADS] += 0.1
            if turn >= 2 and (np.abs(mode - earlier)[:MAIN] < slack)[_MEANS + _SPREADS].all():
                break
    weigher = Weigher(kept, mode)

    def log_density(mains: np.ndarray) -> np.ndarray:
        parts = threaded(
            lambda some: weigher.weigh(mode, some)[1].sum(0), mains.reshape(-1, 16, MAIN)
        )
        return np.concatenate(list(parts)) - 0.5 * (((mains - mean[:MAIN]) / sd[:MAIN]) ** 2).sum(1)

    n = 256 if total > 64 else 1024
    draws, ess, _ = explore(log_density, mode[:MAIN], covariance, np.random.default_rng(seed), n, 3)
    return Hierarchy(mode, draws, _guide(mode, np.cov(draws.T)), ess)


def _start(x: np.ndarray, loci: Loci, mean: np.ndarray) -> np.ndarray:
    """The prior's mean, moved to the rough clines of the loci that change most."""
    rough = rough_clines(x, loci.count / np.maximum(loci.n, 1e-9), loci.n / (1 + 0.05 * loci.n))
    ends = rough[:, 2:].clip(0, 1)
    change = np.abs(np.diff(ends)[:, 0])
    rough = rough[change >= min(np.quantile(change, 0.8), 0.6)]
    start = mean.copy()
    start[[prior.CENTER, prior.WIDTH]] = np.median(rough[:, 0]), np.median(np.log(rough[:, 1]))
    offsets = rough[:, 0] - start[prior.CENTER]
    spread = np.median(np.abs(offsets) + center_sd(x, rough) / 2)
    start[prior.CENTER_SD] = np.log(spread)
    return start


def _guide(mode: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    guide, variance = mode.copy(), np.diag(covariance)
    spread_variance = variance[_SPREADS]
    log_among = 2 * mode[_SPREADS] + np.minimum(spread_variance, 1)
    among = np.exp(log_among)
    total_variance = among + 2 * variance[_MEANS]
    guide[_SPREADS] = np.log(1.15 * np.sqrt(total_variance))
    return guide


def _climb(
    weigher: Weigher, start: np.ndarray, n_loci: int, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode within reach of the points, and the main parameters' covariance from curvature."""
    unit = np.full(len(start), 2.0)
    unit[_MEANS] = 2 * np.exp(start[_SPREADS])
    unit[[prior.FLAT_SHARE, prior.OUTLIER_SHARE]] = 5
    scale = (sd**-2 + n_loci / unit**2) ** -0.5

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        h = start + scale * z
        value, slope = weigher.slope(h)
        return 0.5 * (((h - mean) / sd) ** 2).sum() - value, scale * ((h - mean) / sd**2 - slope)

    bounds = np.c_[-1.5 / scale, 1.5 / scale]
    options = {"maxfun": 30, "gtol": 0.05}
    z = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    base = loss(z)[1]
    curvature = np.array(
        [(loss(z + 0.2 * e)[1] - base)[:MAIN] / 0.2 for e in np.eye(len(z))[:MAIN]]
    )
    # In units of the prior, where no direction can be less certain than the prior itself.
    stretch = sd[:MAIN] / scale[:MAIN]
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2 * np.outer(stretch, stretch))
    root = sd[:MAIN, None] * vectors / np.sqrt(np.maximum(np.abs(values), 1))
    return start + scale * z, root @ root.T
