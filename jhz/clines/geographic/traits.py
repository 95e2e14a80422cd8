"""Clines in quantitative traits, of which the hybrid index is one.

The cline is fitted to site means, each with its own sampling error. A curve for the variance within
sites would carry so much information that any misfit in it would bend the cline.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import expit

from jhz.clines.geographic.adapt import explore
from jhz.clines.geographic.likelihood import Cline, trait_log_likelihood
from jhz.clines.geographic.loci import CERTAIN, MIN_ESS
from jhz.clines.geographic.prior import ANY_CENTER, ANY_LOG_WIDTH, stretched
from jhz.clines.geographic.scale import Scale, crowding, interval, with_blanks
from jhz.clines.geographic.starts import center_sd, rough_clines
from jhz.errors import InputError
from jhz.infer.batch import compiled

# Normal priors, in units of the trait's SD about its mean: centre, log width, the two ends, and
# the log SDs among sites at the ends and at the centre.
_MEAN, _SD = np.array([ANY_CENTER, ANY_LOG_WIDTH, (0, 1.5), (0, 1.5), (-2, 1.2), (-2, 1.2)]).T
_LEAST_VARIANCE = 0.01**2  # Scores and hybrid indexes can be identical throughout the end sites.
_POOLED_DEGREES = 2  # The weight of all sites' variance in each site's.
_FLAT = np.array([2, 4])  # The axes that a flat trait has.


def fit_trait(
    name: str,
    values: np.ndarray,
    site: np.ndarray,
    distance: np.ndarray,
    cuts: np.ndarray,
    seed: int,
) -> dict[str, Any]:
    """A row of the traits table, from each individual's value (or NaN) and its site's index."""
    known = np.isfinite(values)
    sites = pd.Series(values[known]).groupby(site[known]).agg(["mean", "var", "size"]).fillna(0)
    if np.unique(distance[sites.index]).size < 3 or np.ptp(values[known]) == 0:
        raise InputError(f"{name} needs values that vary, from at least three distances.")
    origin, unit = values[known].mean(), values[known].std()
    n, mean = sites["size"].to_numpy(float), (sites["mean"].to_numpy() - origin) / unit
    scale = Scale.of(distance[sites.index], n, mean)
    squares = sites["var"].to_numpy() * (n - 1) / unit**2
    pooled = squares.sum() / max((n - 1).sum(), 1)
    error = (squares + _POOLED_DEGREES * pooled) / (n - 1 + _POOLED_DEGREES) / n + _LEAST_VARIANCE
    mean, error = mean[scale.order], error[scale.order]
    data = with_blanks(scale.x, mean, error)

    usual, sd = _MEAN.copy(), _SD.copy()
    usual[1], sd[1] = stretched(*ANY_LOG_WIDTH, crowding(scale.x))

    def log_prior(points: np.ndarray, axes: Any) -> np.ndarray:
        z = (points - usual[axes]) / sd[axes]
        return -(z**2 / 2 + np.log(sd[axes] * np.sqrt(2 * np.pi))).sum(1)

    def clinal(points: np.ndarray) -> np.ndarray:
        return _likelihood(points.T.astype(np.float32), *data) + log_prior(points, slice(None))

    def flat(points: np.ndarray) -> np.ndarray:
        full = np.zeros((6, len(points)), np.float32)
        full[2:4], full[4], full[5] = points[:, 0], points[:, 1], -np.inf
        return _likelihood(full, *data) + log_prior(points, _FLAT)

    rng = np.random.default_rng(seed)
    rough = rough_clines(scale.x, mean[None], 1 / (error[None] + 0.02))
    start = np.r_[rough[0, 0], np.log(rough[0, 1]), rough[0, 2:].clip(-3, 3), _MEAN[4:]]
    spread = np.r_[2 * center_sd(scale.x, rough), _SD[1:]]
    found = explore(clinal, start, np.diag(spread**2) / 2, rng, 2**14, 10)
    null = explore(flat, _MEAN[_FLAT], np.diag(_SD[_FLAT] ** 2), rng, 2**14, 5)
    rises = (found.draws[:, 3] > found.draws[:, 2]).mean()
    probability = expit(found.log_evidence - null.log_evidence) * max(rises, 1 - rises)

    q = (
        np.quantile(found.draws, cuts, axis=0).T
        if probability >= CERTAIN
        else np.full((6, 3), np.nan)
    )
    left, right = scale.sides(*(origin + unit * q[2:4]))
    return {
        "trait": name,
        **interval("center", scale.place(q[0])),
        **interval("width", scale.span(q[1])),
        **interval("left", left),
        **interval("right", right),
        "sd_ends": unit * np.exp(q[4, 0]),
        "sd_center": unit * np.exp(q[5, 0]),
        "sd_within": unit * np.sqrt(pooled) if n.max() > 1 else np.nan,
        "flat": probability < CERTAIN,
        "cline_probability": probability,
        "individuals": int(known.sum()),
        "ess": found.ess,
        "converged": found.ess >= MIN_ESS,
    }


@compiled
def _likelihood(points: Array, *data: Array) -> Array:
    cline = Cline(points[0], jnp.exp(points[1]), points[2], points[3])
    return trait_log_likelihood(cline, jnp.exp(points[4]), jnp.exp(points[5]), *data)
