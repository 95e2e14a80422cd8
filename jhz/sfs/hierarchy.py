"""The prior that ties pairs together: pulses, their buffers, and summaries across pairs.

The number of pulses ψ is uniform on its range. With one pulse, the number of pairs in it is
uniform on 1 to n. With more, each holds at least two pairs and their total is uniform on 2ψ to n.
All assignments with one total are equally likely.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jhz.errors import InputError
from jhz.sfs.priors import Priors

MAX_PAIRS, MAX_PAIRS_WITH_PULSES = 50, 20
POST_HOC_DISTANCE = 0.05
"""In natural log units, where the priors give none."""


class Scenarios(NamedTuple):
    """Draws of the whole hierarchy.

    Attributes:
        pulses: `[draw, pulse]` values in rising order, and NaN past the last.
        member: `[draw, pair]`, the number of each pair's pulse from 1, or 0 if it is in none.
        shares: `[draw, pair, free]`, as `Priors.values` takes them.
    """

    pulses: np.ndarray
    member: np.ndarray
    shares: np.ndarray


def least(pulses: int) -> int:
    """The fewest pairs that each of so many pulses holds."""
    return 1 if pulses == 1 else 2


def check_pairs(priors: Priors, n: int) -> None:
    """Refuse too few or too many pairs for the number of pulses."""
    pulses = priors.pulses[-1]
    most = MAX_PAIRS if pulses == 1 else MAX_PAIRS_WITH_PULSES
    if not (fewest := least(pulses) * pulses) <= n <= most:
        raise InputError(f"With pulses = {pulses}, jhz takes {fewest} to {most} pairs, not {n}.")


def zeta_prior(priors: Priors, n: int) -> np.ndarray:
    """The prior probability that 1 to n pairs are in pulses."""
    allowed = np.array([np.arange(1, n + 1) >= least(p) * p for p in priors.pulses])
    return (allowed / allowed.sum(1, keepdims=True)).mean(0)


def spaced(pulses: np.ndarray, buffer: float) -> np.ndarray:
    """Whether sorted `[..., pulse]` values keep out of each other's buffers."""
    return np.logical_not((np.diff(pulses) < buffer).any(-1))


def clear(values: np.ndarray, pulses: np.ndarray, buffer: float) -> np.ndarray:
    """Whether values lie outside the buffers of their `[..., pulse]` pulses."""
    return ~(abs(values[..., None] - pulses) < buffer).any(-1)


def draw(priors: Priors, n: int, count: int, rng: np.random.Generator) -> Scenarios:
    """Draws from the prior, for `n` pairs."""
    pulses = np.full((count, priors.pulses[-1]), np.nan)
    member = np.zeros((count, n), np.int8)
    numbers = rng.choice(priors.pulses, count)
    for number in priors.pulses:
        rows = np.flatnonzero(numbers == number)
        pulses[rows, :number] = draw_pulses(priors, number, len(rows), rng)
        member[rows] = draw_members(n, number, len(rows), rng)
    around = np.repeat(pulses, n, 0)
    alone = _until(
        lambda rows: rng.random(len(rows)),
        lambda rows, shares: clear(priors.axis.value(shares), around[rows], priors.buffer),
        count * n,
    )
    shares = rng.random((count, n, len(priors.free)))
    shares[..., 0] = placed(priors, pulses, member, alone.reshape(count, n))
    return Scenarios(pulses, member, shares)


def placed(priors: Priors, pulses: np.ndarray, member: np.ndarray, alone: np.ndarray) -> np.ndarray:
    """`[draw, pair]` shares of the shared parameter: its pulse's, or `alone` if it has none."""
    pulse_index = np.maximum(member - 1, 0)
    together = np.take_along_axis(priors.axis.share(pulses), pulse_index, 1)
    return np.where(member > 0, together, alone)


def draw_pulses(priors: Priors, number: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return _until(
        lambda rows: np.sort(priors.pulse.value(rng.random((len(rows), number)))),
        lambda _, values: spaced(values, priors.buffer),
        count,
    )


def draw_members(n: int, number: int, count: int, rng: np.random.Generator) -> np.ndarray:
    inside = np.arange(n) < rng.integers(least(number) * number, n + 1, (count, 1))
    labels = np.arange(1, number + 1)
    member = _until(
        lambda rows: rng.choice(labels, (len(rows), n)) * inside[rows],
        lambda _, tried: ((tried[..., None] == labels).sum(1) >= least(number)).all(1),
        count,
    )
    return rng.permuted(member, axis=1)


def _until(
    propose: Callable[[np.ndarray], np.ndarray],
    accept: Callable[[np.ndarray, np.ndarray], np.ndarray],
    count: int,
) -> np.ndarray:
    """Rejection sampling of `count` rows."""
    rows = np.arange(count)
    values = propose(rows)
    while len(rows := rows[~accept(rows, values[rows])]):
        values[rows] = propose(rows)
    return values


def summaries(priors: Priors, scenarios: Scenarios) -> dict[str, np.ndarray]:
    """ζ, ψ and the pulses; then each parameter's mean, Δ, Ω and post hoc ζ across pairs."""
    pulses, most = scenarios.pulses, priors.pulses[-1]
    found = {"zeta": (scenarios.member > 0).mean(1)}
    if len(priors.pulses) > 1:
        found["pulses"] = np.isfinite(pulses).sum(1).astype(float)
    name = "pulse_time" if priors.shared.endswith("time") else "pulse_value"
    found |= {f"{name}_{k + 1}" if most > 1 else name: pulses[:, k] for k in range(most)}
    distances = dict(priors.post_hoc)
    for name, values in priors.reported(scenarios.shares.astype(float)).items():
        mean = values.mean(1)
        found[f"mean_{name}"] = mean
        found[f"delta_{name}"] = abs(values - np.median(values, 1, keepdims=True)).mean(1)
        found[f"omega_{name}"] = values.var(1, ddof=min(values.shape[1] - 1, 1)) / mean
        found[f"post_hoc_zeta_{name}"] = post_hoc_zeta(values, distances.get(name))
    return found


def post_hoc_zeta(values: np.ndarray, distance: float | None = None) -> np.ndarray:
    """The share of `[..., pair]` values near their median, and at least 1/n.

    Near is within `distance`, or by default within `POST_HOC_DISTANCE` on a log scale.
    """
    median = np.median(values, -1, keepdims=True)
    if distance is None:
        near = np.maximum(values, median) <= np.exp(POST_HOC_DISTANCE) * np.minimum(values, median)
    else:
        near = abs(values - median) <= distance
    return np.maximum(near.mean(-1), 1 / values.shape[-1])
