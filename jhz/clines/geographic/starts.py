"""Rough clines by least squares over a grid, from which every other method starts."""

import numpy as np
from scipy.special import expit

from jhz.clines.geographic.scale import crowding


def rough_clines(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, widths: np.ndarray | None = None
) -> np.ndarray:
    """`[locus, 4]` centre, width and ends for `[locus, site]` values at sorted `x` in ±½."""
    centers = np.interp(np.linspace(0, 1, 33)[1:-1], np.linspace(0, 1, len(x)), x)
    if widths is None:
        widths = np.geomspace(0.02 * np.exp(-crowding(x)), 0.6, 5 + int(crowding(x)))
    center, width = (axis.ravel() for axis in np.meshgrid(centers, widths))
    shape = expit(4 * (x[:, None] - center) / width)
    found = np.empty((len(y), 4))
    for start in range(0, len(y), 2048):
        rows = slice(start, start + 2048)
        total_weight = weight[rows].sum(1, keepdims=True, dtype=float)
        w = weight[rows] / np.maximum(total_weight, 1e-30)
        mean, average = (w * y[rows]).sum(1, keepdims=True), w @ shape
        covariance = (w * (y[rows] - mean)) @ shape
        slope = covariance / (w @ shape**2 - average**2 + 1e-3)
        best = (slope * covariance).argmax(1)
        pick = np.arange(len(best)), best
        left = mean[:, 0] - slope[pick] * average[pick]
        found[rows] = np.stack([center[best], width[best], left, left + slope[pick]], axis=1)
    return found


def center_sd(x: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """How far each rough centre may be out: its width, or the gap between sites that it lies in."""
    after = np.searchsorted(x, rough[:, 0]).clip(1, len(x) - 1)
    spacing = x[after] - x[after - 1]
    width = np.maximum(rough[:, 1], spacing)
    return np.minimum(width, 0.1)
