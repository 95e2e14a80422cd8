"""Simulations that imitate the data, and what they tell of the HMM's bias."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from jhz import progress
from jhz.coalhmm.model import Parameters
from jhz.coalhmm.objective import Genome, evaluate, precision
from jhz.coalhmm.search import Fit
from jhz.coalhmm.simulate import effort, mask_like, simulate_pair
from jhz.coalhmm.space import Model
from jhz.infer.batch import threaded
from jhz.io.alignment import Contig

_LARGEST_SHIFT = 1.0  # The HMM is never so far out, unless the model is wrong.
_ROUNDS, _AVERAGED = 8, 4
# Measured by benchmarks/coalhmm_accuracy.py, with 0, 1 and 2 genomes of unknown phase.
_STRETCH = (1.35, 1.6, 1.8)


class Observed(NamedTuple):
    """The data that simulations imitate; `sites` counts the callable ones."""

    contigs: Sequence[Contig]
    genome: Genome
    sites: int
    unphased: tuple[bool, bool]

    @property
    def divergence(self) -> float:
        """The share of callable sites that differ."""
        return sum(len(contig.differences) for contig in self.contigs) / self.sites

    def affordable(self, parameters: Parameters, events: float) -> int:
        """The sites that hold so many events, or fewer if they would be slow to simulate."""
        sites = events / self.genome.events * self.sites
        first = self.imitate(parameters, min(int(sites) + 1, 10**6), np.random.default_rng(0))
        span = first[-1, 1] / np.diff(first).sum()
        return int(min(sites, max(3 * events, 3e4) / (effort(parameters) * span))) + 1

    def imitate(
        self, parameters: Parameters, sites: int, random: np.random.Generator
    ) -> np.ndarray:
        """Callable intervals like the data's."""
        if not self.genome.masked:
            return np.array([[0, sites]])
        return mask_like(self.contigs, sites, parameters, random)

    def simulate(
        self, parameters: Parameters, sites: int, seed: tuple[int, ...]
    ) -> Iterator[Genome]:
        """So many callable sites, in batches that bound the memory."""
        batches = int(np.ceil(sites / min(5e7, 2e5 * self.sites / self.genome.events)))

        def batch(index: int) -> Genome:
            random = np.random.default_rng([*seed, index])
            called = self.imitate(parameters, -(-sites // batches), random)
            return Genome.of(
                [simulate_pair(parameters, called, random, self.unphased)],
                self.genome.keep_adjacent,
            )

        return threaded(batch, range(batches))


class Correction(NamedTuple):
    """How to move a fit so that the full coalescent, and not the HMM, explains the data.

    Attributes:
        shift: added to each coordinate, except that `rate_sd`'s is added to the variance of the
            rates. The bias in that is much the same whether or not the rates truly vary.
        noise: the variance of the simulation, as a multiple of that of the data.
        stretch: how much more the corrected estimates scatter than the HMM's own. The bias changes
            with the history, so the HMM's estimates follow the truth less than one for one.
        failed: whether the shift ran into its limit, so that no history near the fit has
            simulations that resemble the data.
    """

    model: Model
    shift: np.ndarray
    noise: float = 0.0
    stretch: float = 1.0
    failed: bool = False

    @classmethod
    def none(cls, model: Model) -> "Correction":
        return cls(model, np.zeros(len(model.coordinates)))

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Corrected `[..., coordinate]` values."""
        moved = x + self.shift
        if self.model.rates:
            variance = expit(x[..., -2]) ** 2 + self.shift[-2]
            moved[..., -2] = logit(np.sqrt(np.clip(variance, 0, 0.98)))
        return moved

    def history(self, x: np.ndarray) -> Parameters:
        """The corrected parameters, kept within what can be simulated."""
        return self.model.parameters(self.model.clip(self.apply(x)))


def correct(fit: Fit, observed: Observed, seed: int) -> Correction:
    """Indirect inference: find the history whose simulations have the data's score at the fit.

    Each round simulates afresh and takes one Newton step with the HMM's curvature. That step falls
    short in some directions and overshoots in others, so the later rounds are averaged. The shift
    has the prior's SD, which holds it still in any direction that the data do not fix.
    """
    model, x, events = fit.optimum.model, fit.optimum.x, observed.genome.events
    hessian = precision(fit.curvature.information, events, model.prior[1])
    most = np.clip(events / 4, 70_000, max(400_000, events / 25))
    wanted = np.clip(2 * events, min(20_000, 20 * events), most)
    correction, units = Correction.none(model), np.ones(len(x))
    if model.rates:
        units[-2] = 2 * expit(x[-2]) ** 2 * expit(-x[-2])
    shifts, noises = [], []
    with progress.task(f"Simulating {model.name}", _ROUNDS) as advance:
        for turn in range(_ROUNDS):
            history = correction.history(x)
            sites = observed.affordable(history, wanted)
            genomes = observed.simulate(history, sites, (seed, model.flow, turn))
            score = sum(evaluate(model, x, genome)[1].sum(0) for genome in genomes)
            excess = score * observed.sites / sites - fit.optimum.gradients.sum(0)
            shift = correction.shift.copy()
            if model.rates:
                shift[-2] = history.rate_sd**2 - expit(x[-2]) ** 2
            step = np.linalg.solve(hessian, excess + shift / units / model.prior[1] ** 2)
            step /= max(1, np.abs(step[: len(x) - 2 * model.rates]).max())
            shift -= step * units
            shifts.append(shift.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT))
            noises.append(observed.sites / sites)
            correction = Correction(model, shifts[-1])
            advance(1)
    shift, noise = (np.mean(values[-_AVERAGED:], 0) for values in (shifts, noises))
    stretch, largest = _STRETCH[sum(observed.unphased)], np.abs(shifts[-_AVERAGED:]).max()
    return Correction(model, shift, float(noise) / _AVERAGED, stretch, largest >= _LARGEST_SHIFT)
