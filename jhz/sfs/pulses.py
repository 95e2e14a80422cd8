"""The posterior of the hierarchy, from each pair's posterior on its own.

Pairs are independent given the pulses. Each is in one, with the weight of its likelihood there,
or in none, with its likelihood averaged over the prior outside the buffers. Adding one pair at a
time sums over every assignment exactly.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.stats import qmc

from jhz.sfs.hierarchy import Scenarios, least, placed, spaced
from jhz.sfs.priors import Priors

BINS = 2048
GRID = (np.arange(BINS) + 0.5) / BINS
"""Shares of the shared parameter's prior, at which curves are held."""
_EDGES = np.arange(BINS + 1) / BINS
_FLOOR = 1e-4
"""Of a curve, since draws cannot tell of thinner tails."""
_TUPLES = 2**13


def curve(shares: np.ndarray) -> np.ndarray:
    """A pair's likelihood on `GRID`, with a mean of 1, from its draws of the shared parameter."""
    spread = min(shares.std(), np.ptp(np.quantile(shares, [0.25, 0.75])) / 1.34)
    width = max(0.9 * spread * len(shares) ** -0.2 * BINS, 0.5)
    density = gaussian_filter1d(np.histogram(shares, _EDGES)[0].astype(float), width, truncate=6)
    return (1 - _FLOOR) * density / density.mean() + _FLOOR


class _Machine(NamedTuple):
    """States count the pairs in pulses, and those in each pulse up to the least it may hold."""

    after: np.ndarray  # [choice, state]: where a pair leads, in no pulse (0) or in one.
    moves: list[sparse.csr_array]  # The same, as matrices.
    ends: np.ndarray  # [total − 1, state]: the prior of one assignment that ends there.


@cache
def _machine(n: int, pulses: int) -> _Machine:
    full = least(pulses)
    states = [
        (total, *held)
        for total in range(n + 1)
        for held in product(range(full + 1), repeat=pulses)
        if total == sum(held) or (total > sum(held) and full in held)
    ]
    index = {state: k for k, state in enumerate(states)}

    def joined(state: tuple[int, ...], pulse: int) -> int:
        held = (min(count + (k == pulse), full) for k, count in enumerate(state[1:], 1))
        return index.get((state[0] + (pulse > 0), *held), 0)  # No pair is left to pass n.

    after = np.array([[joined(state, pulse) for state in states] for pulse in range(pulses + 1)])
    every, ones = np.arange(len(states)), np.ones(len(states))
    moves = [sparse.csr_array((ones, (row, every)), (len(states),) * 2) for row in after]
    whole = np.array(
        [[s == (total, *[full] * pulses) for s in states] for total in range(1, n + 1)]
    )
    ways = whole @ _forward(moves, np.ones((n, pulses + 1, 1)))
    return _Machine(after, moves, whole / np.maximum(ways, 1) / np.count_nonzero(ways))


def _forward(moves: list[sparse.csr_array], weights: np.ndarray) -> np.ndarray:
    """`[state, tuple]` sums over assignments, of `[pair, choice, tuple]` weights."""
    sums = np.zeros((moves[0].shape[0], weights.shape[2]))
    sums[0] = 1
    for pair in weights:
        sums = np.sum([move @ sums * each for move, each in zip(moves, pair, strict=True)], 0)
    return sums


class _Part(NamedTuple):
    """The posterior under one number of pulses, at a weighted set of their values."""

    machine: _Machine
    values: np.ndarray  # [tuple, pulse]
    prior: np.ndarray  # [tuple]
    gaps: np.ndarray  # [2, tuple, pulse]: the ends of buffers that do not overlap, as shares.
    weights: np.ndarray  # [pair, choice, tuple]

    def joint(self, weights: np.ndarray) -> np.ndarray:
        """`[total − 1, tuple]` prior times likelihood."""
        return self.machine.ends @ _forward(self.machine.moves, weights) * self.prior


class Posterior:
    """The hierarchy's posterior, from `[pair, BINS]` curves.

    Attributes:
        zeta: the probability that 1 to n pairs are in pulses.
    """

    def __init__(self, priors: Priors, curves: np.ndarray) -> None:
        self.priors, self.curves = priors, curves
        self._below = np.pad(curves.cumsum(1), ((0, 0), (1, 0))) / BINS
        self._parts = [self._part(number) for number in priors.pulses]
        self._joints = [part.joint(part.weights) for part in self._parts]
        evidence = sum(joint.sum(1) for joint in self._joints)
        self._evidence = np.sum(evidence)
        self.zeta = np.asarray(evidence) / self._evidence

    def _part(self, number: int) -> _Part:
        priors = self.priors
        values, prior = self._tuples(number)
        lo, hi = (priors.axis.share(values + side * priors.buffer) for side in (-1, 1))
        starts, previous_ends = lo[:, 1:], hi[:, :-1]
        lo[:, 1:] = np.maximum(starts, previous_ends)
        outside = 1 - (self._mass(hi) - self._mass(lo)).sum(-1)
        inside = self._at(values).swapaxes(1, 2)
        weights = np.concatenate([(outside / (1 - (hi - lo).sum(-1)))[:, None], inside], 1)
        return _Part(_machine(len(weights), number), values, prior, np.stack([lo, hi]), weights)

    def _tuples(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A grid for one pulse. For more, evenly spread points that gather where the pairs are."""
        pulse, buffer = self.priors.pulse, self.priors.buffer
        if number == 1:
            values = pulse.value(GRID if pulse.lo < pulse.hi else GRID[:1])[:, None]
            return values, np.full(len(values), 1 / len(values))
        even = qmc.Sobol(number, seed=0).random(_TUPLES)
        density = self._at(pulse.value(GRID)).mean(0)
        density = 0.3 + 0.7 * density / density.mean()
        shares = np.interp(even, np.append(0, density.cumsum()) / BINS, _EDGES)
        values = np.sort(pulse.value(shares))
        weight = 1 / density[np.minimum(shares * BINS, BINS - 1).astype(int)].prod(1)
        kept = spaced(values, buffer)
        return values[kept], weight[kept] / spaced(np.sort(pulse.value(even)), buffer).sum()

    def _at(self, values: np.ndarray) -> np.ndarray:
        shares = self.priors.axis.share(values)
        return np.array([np.interp(shares, GRID, row) for row in self.curves])

    def _mass(self, shares: np.ndarray) -> np.ndarray:
        return np.array([np.interp(shares, _EDGES, row) for row in self._below])

    def sharing(self) -> np.ndarray:
        """Each pair's probability of being in a pulse: with another pair, unless that is fixed."""
        first = int(self.priors.pulse.lo < self.priors.pulse.hi)
        mass = np.zeros(len(self.curves))
        for part, pair in product(self._parts, range(len(mass))):
            weights = part.weights.copy()
            weights[pair, 0] = 0
            mass[pair] += part.joint(weights)[first:].sum()
        return np.minimum(mass / self._evidence, 1)

    def draw(self, alone: np.ndarray, count: int, rng: np.random.Generator) -> Scenarios:
        """Draws of everything, given the `[pair, draw, free]` draws that the curves came from."""
        n = len(self.curves)
        pulses = np.full((count, self.priors.pulses[-1]), np.nan)
        member, outside = np.zeros((count, n), np.int8), np.zeros((count, n))
        masses = [joint.sum(0) for joint in self._joints]
        which = _choose(np.array([[mass.sum() for mass in masses]] * count).T, rng)
        for k, (part, mass) in enumerate(zip(self._parts, masses, strict=True)):
            for rows in np.array_split(np.flatnonzero(which == k), 1 + count // 500):
                tuples = rng.choice(len(mass), len(rows), p=mass / mass.sum())
                pulses[rows, : part.values.shape[1]] = part.values[tuples]
                member[rows] = _members(part.machine, part.weights[..., tuples], rng)
                outside[rows] = self._outside(part.gaps[:, tuples], rng)
        shared = placed(self.priors, pulses, member, outside)

        # The other parameters come from one of a pair's own draws with nearly that shared value.
        shares = np.empty((count, n, alone.shape[2]))
        for pair, draws in enumerate(alone):
            order, reach = np.argsort(draws[:, 0]), max(len(draws) // 100, 1)
            near = np.searchsorted(draws[order, 0], shared[:, pair])
            near = np.clip(near, reach, len(draws) - reach) + rng.integers(-reach, reach, count)
            shares[:, pair] = draws[order[near]]
        shares[..., 0] = shared
        return Scenarios(pulses, member, shares)

    def _outside(self, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`[draw, pair]` shares from each curve, less its part in the buffers."""
        lo, hi = self._mass(gaps).swapaxes(0, 1)
        mass = rng.random(lo.shape[:2]) * (1 - (hi - lo).sum(-1))
        for pulse in range(lo.shape[-1]):
            mass += (mass > lo[..., pulse]) * (hi - lo)[..., pulse]
        return np.array([np.interp(*row, _EDGES) for row in zip(mass, self._below, strict=True)]).T


def _members(machine: _Machine, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One `[draw, pair]` assignment for each draw of `[pair, choice, draw]` weights."""
    draws = np.arange(weights.shape[2])
    ahead = [np.tile(machine.ends.sum(0)[:, None], len(draws))]
    for pair in weights[:0:-1]:
        ahead.append((ahead[-1][machine.after] * pair[:, None]).sum(0))
    state, chosen = np.zeros(len(draws), int), []
    for pair, rest in zip(weights, ahead[::-1], strict=True):
        chosen.append(_choose(pair * rest[machine.after[:, state], draws], rng))
        state = machine.after[chosen[-1], state]
    return np.array(chosen).T


def _choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    total = weights.cumsum(0)
    return (total < rng.random(total.shape[1]) * total[-1]).sum(0)
