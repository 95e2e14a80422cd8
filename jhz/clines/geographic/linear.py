"""bgchm's hierarchical line through logit frequencies (Gompert et al. 2024).

Given the mean slope and the two SDs everything is normal, so the loci are integrated out exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from jhz.clines.geographic.adapt import explore
from jhz.clines.geographic.scale import interval
from jhz.errors import InputError

LIMIT = 2.0
"""Sites whose logit frequency lies beyond ± this are left out."""
_MOST_LOCI = 20_000  # From which the mean and SDs are learnt.


class Sums(NamedTuple):
    """`[locus]` sums over the sites used, of 1, distance x, logit y and their products."""

    n: Any
    x: Any
    y: Any
    xx: Any
    xy: Any
    yy: Any


def lines(sums: Sums, mean: Any, sd: Any, error: Any, intercept_sd: float) -> tuple[Any, ...]:
    """Each locus's log evidence, then its posterior of intercept and slope.

    That is two means, then the precision matrix's three distinct cells.
    """
    s, precision = sums, error**-2
    aa, ab, bb = s.n * precision + intercept_sd**-2, s.x * precision, s.xx * precision + sd**-2
    # In terms of the slope's departure from the mean, which keeps a tiny `sd` from cancelling.
    pull_a, pull_b = (s.y - mean * s.x) * precision, (s.xy - mean * s.xx) * precision
    determinant = aa * bb - ab**2
    a, b = (bb * pull_a - ab * pull_b) / determinant, (aa * pull_b - ab * pull_a) / determinant
    misfit = (s.yy - 2 * mean * s.xy + mean**2 * s.xx) * precision - a * pull_a - b * pull_b
    spread = s.n * np.log(2 * np.pi * error**2) + np.log(determinant * (sd * intercept_sd) ** 2)
    return -(misfit + spread) / 2, a, mean + b, aa, ab, bb


def fit_linear(
    distance: np.ndarray, count: np.ndarray, n: np.ndarray, cuts: np.ndarray, seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The loci's columns and the summary. Each locus counts the allele that rises with distance."""
    x, spread = distance - distance.mean(), distance.std(ddof=1)
    p = np.divide(count, n, out=np.zeros(n.shape), where=n > 0)
    trend = (count - n * (count.sum(1) / n.sum(1))[:, None]) @ x
    y = logit(p) * np.where(trend < 0, -1, 1)[:, None]
    used = np.abs(y) <= LIMIT
    y[~used] = 0
    sums = Sums(used.sum(1), used @ x, y.sum(1), used @ x**2, y @ x, (y**2).sum(1))
    fitted = sums.n * sums.xx - sums.x**2 > 1e-9 * spread**2
    if (sums.n[fitted] - 2).sum() < 1:
        raise InputError(
            "The linear model needs a locus with three sites at frequencies from 0.12 to 0.88; "
            "use the default model."
        )
    rng = np.random.default_rng(seed)
    some = Sums(*np.array(sums)[:, rng.permutation(np.flatnonzero(fitted))[:_MOST_LOCI]])

    def unpack(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Gamma priors reach SDs too small to tell from 0, or to divide by."""
        log_floors = np.log([1e-9 / spread, 1e-4])
        sd, error = np.exp(points[:, 1:].clip(log_floors, 30)).T
        return points[:, 0], sd, error

    def log_density(points: np.ndarray) -> np.ndarray:
        mean, sd, error = unpack(points)
        blocks = np.array([mean, sd, error]).reshape(3, -1, 16, 1).swapaxes(0, 1)
        evidence = np.concatenate(
            [lines(some, m, s, e, 3 * spread)[0].sum(1) for m, s, e in blocks]
        )
        gamma = 0.1 * points[:, 1:].sum(1) - 0.01 * (sd + error)  # On the log scale.
        return evidence + gamma - 0.5 * (mean * spread / 6) ** 2

    slopes = (some.n * some.xy - some.x * some.y) / (some.n * some.xx - some.x**2)
    size = np.abs(slopes).mean() + 0.1 / spread
    start, few = np.array([np.median(slopes), np.log(size / 3), -0.5]), len(slopes) < 200
    found = explore(log_density, start, np.diag([size**2, 2, 1]), rng, 2**13 if few else 256, 12)
    mean, sd, error = unpack(found.draws)

    noise = rng.normal(size=(2, len(mean)))
    quantiles = np.full((3, len(n), 3), np.nan)
    draws = slice(None if few else 1024)
    for rows in np.array_split(np.flatnonzero(fitted), fitted.sum() // 64 + 1):
        part = Sums(*(column[rows, None] for column in sums))
        _, a, b, aa, ab, bb = lines(part, mean[draws], sd[draws], error[draws], 3 * spread)
        step = noise[0, draws] / np.sqrt(bb - ab**2 / aa)
        intercept, slope = a - ab / aa * step + noise[1, draws] / np.sqrt(aa), b + step
        ranked = np.sort([distance.mean() - intercept / slope, 4 / slope, slope])
        quantiles[:, rows] = ranked[..., (cuts * slope.shape[1]).astype(int)]
    flat = ~(quantiles[2, :, 1] > 0)
    quantiles[:2, flat] = np.nan
    columns = interval("center", quantiles[0]) | interval("width", quantiles[1])
    columns |= interval("slope", quantiles[2]) | {"flat": flat, "sites_used": sums.n}
    summary: dict[str, Any] = {"ess": found.ess}
    for name, values in (("slope_mean", mean), ("slope_sd", sd), ("error_sd", error)):
        summary |= interval(name, np.quantile(values, cuts))
    return columns, summary
