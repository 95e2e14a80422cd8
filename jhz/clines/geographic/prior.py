"""The default model's hierarchy, on a transect that runs from −½ to ½.

A locus is a point `[centre, log width, logit left end, logit right end, drift score]` of one of
three kinds: a typical cline, whose centre and log width are normal among loci; an outlier, whose
prior spans the transect; or flat, with both ends equal. The hierarchy's own parameters are one
vector, with independent normal priors. Functions of it take NumPy or JAX arrays, with any leading
axes, so that learning it compiles nothing.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz.clines.geographic.likelihood import Cline
from jhz.clines.geographic.scale import crowding

TYPICAL, OUTLIER, FLAT = range(3)
NORMAL_AXES = np.array([0, 1, 4])
"""The axes with normal priors. A flat locus keeps its logit frequency in the centre's place."""

ANY_CENTER = (0.0, 0.35)
ANY_LOG_WIDTH = (float(np.log(0.2)), 1.3)
"""The mean and SD of the prior for a cline about which other loci say nothing."""

_MAIN = {
    "center": ANY_CENTER,
    "log_center_sd": (np.log(0.04), 1.2),
    "log_width": ANY_LOG_WIDTH,
    "log_log_width_sd": (np.log(0.4), 0.8),
    "drift": (-2.3, 1.3),
    "log_drift_sd": (np.log(0.4), 0.6),
    "logit_flat": (-0.5, 2.0),
    "logit_outlier": (-3.0, 1.0),
}
MAIN = len(_MAIN)
CENTER, CENTER_SD, WIDTH, WIDTH_SD, DRIFT, DRIFT_SD, FLAT_SHARE, OUTLIER_SHARE = range(MAIN)
FLAT_SD, CROWDING, _FIRST_END = MAIN, MAIN + 1, MAIN + 2

# After the main ones come the log SD of a flat locus's logit frequency; the sites' `crowding`,
# which is fixed; and three bivariate normals for the logit ends, each a log weight, two means, two
# log SDs and the inverse tanh of a correlation.
_ENDS = np.array(
    [
        [0, -3.2, 3.2, 0.5, 0.5, 0],  # Nearly fixed differences.
        [0, -1.5, 1.5, 0.6, 0.6, 0],
        [-0.5, 0.0, 0.0, 1.0, 1.0, 0.7],  # Shared polymorphism.
    ]
)
MEAN = np.r_[[mean for mean, _ in _MAIN.values()], 0.8, 0, _ENDS.ravel()]
SD = np.r_[[sd for _, sd in _MAIN.values()], 0.4, 1e-4, np.tile([1, 0.7, 0.7, 0.3, 0.3, 0.3], 3)]
_LOG_ROOT_TAU = float(np.log(2 * np.pi) / 2)


def stretched(mean: Any, sd: Any, crowding: Any) -> tuple[Any, Any]:
    """The prior of a log length, reaching further down where sites are crowded."""
    return mean - crowding / 2, (sd**2 + crowding**2 / 4) ** 0.5


def hyperprior(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`MEAN` and `SD`, for sites at `x`."""
    mean, sd, lengths = MEAN.copy(), SD.copy(), [CENTER_SD, WIDTH]
    mean[CROWDING] = crowding(x)
    mean[lengths], sd[lengths] = stretched(mean[lengths], sd[lengths], mean[CROWDING])
    return mean, sd


def drift(score: Any) -> Any:
    """The Fst among sites that a drift score stands for, from 0.0001 to ½."""
    return 1e-4 + 0.24995 * (1 + score.__array_namespace__().tanh(score / 2))


def cline(points: Array) -> Cline:
    """The clines of `[5, ...]` points."""
    return Cline(points[0], jnp.exp(points[1]), *map(jax.nn.sigmoid, (points[2], points[3])))


class Normals(NamedTuple):
    """For each kind, `[..., 3]` means and log SDs on `NORMAL_AXES`, and its log share of loci."""

    mean: Any
    log_sd: Any
    log_share: Any


def normals(hierarchy: Any) -> Normals:
    """`[..., kind, axis]` priors."""
    xp = hierarchy.__array_namespace__()
    h = xp.moveaxis(hierarchy, -1, 0)

    def table(rows: list[list[Any]]) -> Any:
        return xp.stack([xp.stack([cell + 0 * h[0] for cell in row], -1) for row in rows], -2)

    any_mean, any_sd = zip(ANY_CENTER, stretched(*ANY_LOG_WIDTH, h[CROWDING]), strict=True)
    mean = [[h[CENTER], h[WIDTH]], list(any_mean), [0.0, 0.0]]
    log_sd = [
        [h[CENTER_SD], h[WIDTH_SD]],
        [xp.log(sd) for sd in any_sd],
        [h[FLAT_SD], -_LOG_ROOT_TAU],
    ]
    clinal = -xp.logaddexp(0, h[FLAT_SHARE])
    typical = clinal - xp.logaddexp(0, h[OUTLIER_SHARE])
    return Normals(
        table([[*row, h[DRIFT]] for row in mean]),
        table([[*row, h[DRIFT_SD]] for row in log_sd]),
        xp.stack([typical, typical + h[OUTLIER_SHARE], clinal + h[FLAT_SHARE]], -1),
    )


def end_terms(hierarchy: Any) -> Any:
    """`[..., 7, 6]` coefficients of `end_features`; the ends' density sums the exponentials.

    Each normal has a twin with the alleles swapped. A fixed 1% keeps every pair of ends possible,
    whatever the other loci are like.
    """
    xp = hierarchy.__array_namespace__()
    rows = hierarchy[..., _FIRST_END:].reshape(*hierarchy.shape[:-1], *_ENDS.shape)
    weight, a, b, log_a, log_b, tilt = xp.moveaxis(rows, -1, 0)
    stretch = xp.cosh(tilt)
    aa, bb = (stretch * xp.exp(-log_a)) ** 2, (stretch * xp.exp(-log_b)) ** 2
    ab = -xp.sinh(tilt) * stretch * xp.exp(-log_a - log_b)
    share = 0.99 * xp.exp(weight) / xp.exp(weight).sum(-1, keepdims=True)
    pull_a, pull_b = aa * a + ab * b, ab * a + bb * b
    level = xp.log(share * stretch / (4 * np.pi)) - log_a - log_b - (a * pull_a + b * pull_b) / 2
    twins = [xp.stack([level, s * pull_a, s * pull_b, -aa / 2, -ab, -bb / 2], -1) for s in (1, -1)]
    floor = xp.asarray([float(np.log(0.01 / (18 * np.pi))), 0, 0, -1 / 18, 0, -1 / 18])
    return xp.concatenate([*twins, floor + 0 * twins[0][..., :1, :]], -2)


def end_features(a: Any, b: Any) -> list[Any]:
    """The terms of a quadratic in the two logit ends."""
    return [1 + 0 * a, a, b, a * a, a * b, b * b]


def log_prior(points: Array, mean: Array, log_sd: Array, terms: Array) -> Array:
    """Of `[5, ...]` clines, given one kind's `normals` and the `end_terms`."""
    features = end_features(points[2], points[3])
    ends = sum(jnp.exp(sum(row[i] * f for i, f in enumerate(features))) for row in terms)
    scores = ((points[axis] - mean[i]) / jnp.exp(log_sd[i]) for i, axis in enumerate(NORMAL_AXES))
    return jnp.log(ends + 1e-15) - sum(z**2 for z in scores) / 2 - log_sd.sum() - 3 * _LOG_ROOT_TAU
