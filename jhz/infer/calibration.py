"""Simulation-based calibration: truths drawn from the prior rank uniformly in their posteriors."""

import numpy as np
from scipy.special import chdtrc, eval_legendre


def ranks(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of `[unit, ...]` draws below each unit's truth, counting ties as half."""
    flat = np.reshape(draws, (len(truth), -1))
    truth = np.asarray(truth)[:, None]
    return ((flat < truth).mean(1) + (flat <= truth).mean(1)) / 2


def uniformity(shares: np.ndarray) -> float:
    """The p-value of Neyman's smooth test that ranks in [0, 1] are uniform.

    Its four terms respond to bias, wrong width, skew and wrong tails.
    """
    x = 2 * np.ravel(shares) - 1
    statistic = sum((2 * k + 1) * eval_legendre(k, x).sum() ** 2 / len(x) for k in range(1, 5))
    return float(chdtrc(4, statistic))
