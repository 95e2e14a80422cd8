"""Do the loci share one centre (coincidence), or one width (concordance)?

Each test is a likelihood ratio, with every other parameter free at each locus. The likelihood is
binomial on sample sizes reduced for drift. With free ends and few sites the ratio is far from χ²,
so its null mean and variance come from simulated transects.
"""

from typing import Any

import numpy as np
from scipy.special import expit, fdtrc

from jhz.clines.geographic.maximum import CENTER, HIGH, LOW, WIDTH, Problems, joined, maximize
from jhz.clines.geographic.scale import Scale
from jhz.infer.batch import take

MOST_LOCI = 100
_SIMULATED_LOCI = 1600
_GRID = 7


def agreement(
    scale: Scale,
    count: np.ndarray,
    n: np.ndarray,
    clines: np.ndarray,
    drift: np.ndarray,
    drift_error: float,
    seed: int,
) -> dict[str, Any]:
    """Both tests, for two or more loci.

    Args:
        scale: of the transect.
        count: `[locus, site]`.
        n: `[locus, site]`.
        clines: `[locus, 4]` estimates of centre, log width and ends.
        drift: `[locus]` estimates of Fst among sites.
        drift_error: the SD of the error in log Fst that the loci share.
        seed: for the simulations.
    """
    x, size = scale.x, len(n)
    shrink = 1 / (1 + np.maximum(n - 1, 0) * drift[:, None])
    rng = np.random.default_rng(seed)
    replicates = min(_SIMULATED_LOCI // size, 200)
    copies = np.tile(np.arange(size), replicates)
    tests = {}
    for name, axis in (("coincidence", CENTER), ("concordance", WIDTH)):
        common, statistic = _common(x, count * shrink, n * shrink, clines, axis)
        truth = clines[copies]
        truth[:, axis] = common
        fst = np.outer(rng.lognormal(0, drift_error, replicates), drift).ravel().clip(1e-4, 0.5)
        simulated = _simulate(x, n[copies], truth, fst, rng) * shrink[copies]
        free = _free(len(truth))
        both = joined([free, free.fixing(axis, common)])
        _, value = maximize(x, simulated, (n * shrink)[copies], both, np.tile(truth, (1, 2, 1)))
        difference = np.subtract(*value.reshape(2, replicates, size))
        falls = 2 * np.maximum(difference, 0) + 1e-6

        # The simulations know the common value, so they have one more degree of freedom.
        mean = falls.sum(1).mean()
        shared = np.maximum(falls.sum(1).var(ddof=1), falls.var(0, ddof=1).sum())
        degrees, kept = 2 * mean**2 / max(shared, 1e-9), (size - 1) / size
        tests[name] = {
            "common": (scale.place if axis == CENTER else scale.span)(common),
            "statistic": statistic,
            "expected": mean * kept,
            "loci": size,
            "p_value": fdtrc(degrees * kept, degrees * replicates, statistic / (mean * kept)),
        }
    return tests


def _free(size: int) -> Problems:
    low, high = (np.tile(bound[:4], (size, 1)) for bound in (LOW, HIGH))
    return Problems(np.arange(size), low, high, np.zeros(size))


def _common(
    x: np.ndarray, count: np.ndarray, n: np.ndarray, clines: np.ndarray, axis: int
) -> tuple[float, float]:
    """The best common value of one parameter, and twice the log likelihood that sharing loses."""
    free = _free(len(n))
    own, top = maximize(x, count, n, free, clines[None])
    rows = np.tile(free.locus, _GRID)
    low, high = np.quantile(np.r_[own[:, axis], clines[:, axis]], [0.1, 0.9])
    for _ in range(3):
        grid = np.linspace(low, high, _GRID).clip(LOW[axis], HIGH[axis])
        held = take(free, rows).fixing(axis, np.repeat(grid, len(n)))
        value = maximize(x, count, n, held, clines[rows][None])[1].reshape(_GRID, -1)
        top, best = np.maximum(top, value.max(0)), value.sum(1).argmax()
        low, high = grid[best] + np.array([-1, 1]) * (high - low) / (_GRID - 1)
    return grid[best], 2 * (top - value[best]).sum()


def _simulate(
    x: np.ndarray, n: np.ndarray, clines: np.ndarray, fst: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    center, log_width, left, right = clines.T[..., None]
    p = (left + (right - left) * expit(4 * (x - center) / np.exp(log_width))).clip(1e-6, 1 - 1e-6)
    size, whole = (1 / fst - 1)[:, None], np.maximum(np.rint(n), 1).astype(int)
    return rng.binomial(whole, rng.beta(p * size, (1 - p) * size)) / whole * n
