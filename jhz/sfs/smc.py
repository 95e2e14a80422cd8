"""Sample a posterior by tempering a population of walkers, from a standard normal prior.

This is waste-free sequential Monte Carlo (Dau and Chopin 2022): every state that the walkers
visit is a particle of the next stage. Their moves are Crank–Nicolson steps within a mixture
of t distributions fitted to the particles, which follows curved ridges and crosses between modes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_KEPT_SHARE = 0.3
"""Of the particles, by effective size, at each stage of tempering."""
_MOST_STAGES = 80
_LEARNING = 3
"""Stages in which the mixture still adapts, once tempering is over."""
_TAILS = 10
"""The mixture's degrees of freedom. With Gaussians, posteriors came out too narrow."""


class Effort(NamedTuple):
    """How long to sample. Walkers should be a multiple of `kernels.BATCH`."""

    walkers: int
    steps: int  # In a stage.
    mixing: float  # The independent draws wanted from each walker.
    rounds: int  # The most stages to spend on reaching that.


THOROUGH, QUICK = Effort(256, 12, 6, 60), Effort(64, 20, 4, 16)


class Sample(NamedTuple):
    """A posterior.

    Attributes:
        z: `[draw, dimension]` draws, in random order.
        best: the point with the highest likelihood that was seen.
        linkage: what the log likelihood was divided by.
        mixing: the independent draws from each walker, for each dimension.
    """

    z: np.ndarray
    best: np.ndarray
    linkage: float
    mixing: np.ndarray


def sample(
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    linkage: Callable[[float], float],
    dimension: int,
    effort: Effort,
    draws: int,
    rng: np.random.Generator,
) -> Sample:
    """`log_likelihood` maps `[point, dimension]` to `[point]`, and is tempered by 1 / `linkage`.

    That is a function of the best log likelihood so far, so a misfit can widen the posterior.
    """
    z = rng.normal(size=(effort.walkers * effort.steps, dimension))
    fit = log_likelihood(z)
    power, stride, top, best = 0.0, 0.5, -np.inf, z[0]
    for _ in range(_MOST_STAGES):
        if fit.max() > top:
            top, best = fit.max(), z[fit.argmax()]
        last = 1 / linkage(top)
        rise, weights = _rise(fit, last - power)
        done, power = rise == last - power, power + rise
        mixture = Mixture(z[_resample(weights, min(len(z), 2048), rng)], rng)
        chosen = _resample(weights, effort.walkers, rng)
        path, fits, stride = _walk(
            log_likelihood, power, mixture, z[chosen], fit[chosen], stride, effort.steps, rng
        )
        z, fit = path.reshape(-1, dimension), fits.ravel()
        if done and 1 / linkage(max(top, fit.max())) < 1.1 * power:
            break

    # A mixture that has just learnt where a walker was drives it from there, which thins the
    # tails. So draws count only once the mixture is frozen and the walkers have moved on.
    paths = [path]
    for turn in range(effort.rounds):
        if turn < _LEARNING:
            mixture = Mixture(rng.choice(np.concatenate(paths).reshape(-1, dimension), 4096), rng)
        path, fits, stride = _walk(
            log_likelihood, power, mixture, path[-1], fits[-1], stride, effort.steps, rng
        )
        if fits.max() > top:
            top, best = fits.max(), path.reshape(-1, dimension)[fits.argmax()]
        paths.append(path)
        if (walked := turn + 1 - _LEARNING) >= 2:
            whole = np.concatenate(paths[-(walked - walked // 5) :])
            z = whole.reshape(-1, dimension)
            mixing = z.var(0) / (whole.mean(0).var(0) + 1e-300)
            if mixing.min() >= effort.mixing:
                break
    return Sample(rng.choice(z, draws, replace=len(z) < draws), best, 1 / power, mixing)


def _rise(fit: np.ndarray, most: float) -> tuple[float, np.ndarray]:
    """The largest rise in the likelihood's power that keeps enough particles, and their weights."""
    rise = most
    while True:
        weights = np.exp(rise * (fit - fit.max()))
        if weights.sum() ** 2 >= _KEPT_SHARE * len(fit) * (weights**2).sum():
            return rise, weights
        rise *= 0.8


def _resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1])


class Mixture:
    """Student's t distributions, placed on some points by a few steps of EM."""

    def __init__(self, points: np.ndarray, rng: np.random.Generator) -> None:
        count, dimension = points.shape
        size = min(dimension, 6)
        overall = np.atleast_2d(np.cov(points.T)) + 1e-14 * np.eye(dimension)
        seeds = rng.choice(points, size)
        nearest = ((points - seeds[:, None]) ** 2).sum(-1).argmin(0)
        shares = (nearest == np.arange(size)[:, None]) + 1e-3
        for _ in range(8):
            mass = shares.sum(1) + 1e-9
            self.means = shares @ points / mass[:, None]
            offsets = points - self.means[:, None]
            scatter = (offsets * shares[..., None]).mT @ offsets + 10 * overall
            self.scales = np.linalg.cholesky(scatter / (mass + 10)[:, None, None])
            self.whiten = np.linalg.inv(self.scales).mT
            self.weights = mass / count + 0.01
            self.levels = np.log(self.weights) - np.linalg.slogdet(self.scales)[1]
            shares = self.at(points)[1]

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density but for a constant, and each part's `[part, point]` share of it."""
        white = (points - self.means[:, None]) @ self.whiten
        distance = np.einsum("kpd,kpd->kp", white, white)
        logs = self.levels[:, None] - (_TAILS + points.shape[1]) / 2 * np.log1p(distance / _TAILS)
        top = logs.max(0)
        shares = np.exp(logs - top)
        return top + np.log(total := shares.sum(0)), shares / total

    def propose(
        self, z: np.ndarray, shares: np.ndarray, stride: float, rng: np.random.Generator
    ) -> np.ndarray:
        """A step that leaves the mixture unchanged. One of length 1 is a fresh draw from it."""
        jitter = np.exp(0.6 * rng.normal(size=(len(z), 1)))
        length = np.minimum(stride * jitter, 1)
        local = length[:, 0] < 1
        odds = np.where(local, shares, self.weights[:, None]).cumsum(0)
        part = (odds < rng.random(len(z)) * odds[-1]).sum(0)
        offsets = z - self.means[part]
        distance = ((offsets[:, None] @ self.whiten[part]) ** 2).sum((1, 2))
        variance = (_TAILS + local * distance) / rng.chisquare(_TAILS + local * z.shape[1])
        noise = (self.scales[part] @ rng.normal(size=(*z.shape, 1)))[..., 0]
        noise *= length * np.sqrt(variance)[:, None]
        return self.means[part] + np.sqrt(1 - length**2) * offsets + noise


def _walk(
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    power: float,
    mixture: Mixture,
    z: np.ndarray,
    fit: np.ndarray,
    stride: float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """`[step, walker, ...]` points and log likelihoods, and the stride, tuned to accept 3 in 10.

    Each proposal is judged by the posterior's ratio to the mixture.
    """
    path, fits = np.empty((steps, *z.shape)), np.empty((steps, len(z)))
    density, shares = mixture.at(z)
    excess = power * fit - (z**2).sum(1) / 2 - density
    for step in range(steps):
        trial = mixture.propose(z, shares, stride, rng)
        new_fit, (density, new_shares) = log_likelihood(trial), mixture.at(trial)
        new_excess = power * new_fit - (trial**2).sum(1) / 2 - density
        moved = new_excess - excess > -rng.exponential(size=len(z))
        z, shares = np.where(moved[:, None], trial, z), np.where(moved, new_shares, shares)
        fit, excess = np.where(moved, new_fit, fit), np.where(moved, new_excess, excess)
        stride = min(stride * np.exp(0.5 * (moved.mean() - 0.3)), 1.5)
        path[step], fits[step] = z, fit
    return path, fits, stride
