"""The test for gene flow: a parametric bootstrap of what it gains over a clean split."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jhz import progress
from jhz.coalhmm.bootstrap import Correction, Observed, correct
from jhz.coalhmm.model import Parameters
from jhz.coalhmm.objective import Genome, at_once, guessed_information, maximize
from jhz.coalhmm.search import Fit, search
from jhz.coalhmm.space import Model

SIGNIFICANCE = 0.05
_EVENTS = (63_000, 48_000)  # In a replicate: without a mask, and with one, which is slower.
# Free migration is a clean split by another name, yet it gains from its finer time intervals.
# This prior (means and SDs) keeps the test to migration that leaves the species distinct.
_MODERATE = {"flow_end": (0.0, 1.5), "migrants": (-2.5, 1.2)}


class FlowTest(NamedTuple):
    """The p-value of the data's `gain` from gene flow, among the `gains` under isolation."""

    p_value: float
    gain: float
    gains: list[float]


def fit_null_history(
    isolation: Fit, correction: Correction, observed: Observed, seed: int
) -> Parameters:
    """The clean split that replicates are simulated under: usually `isolation`, corrected.

    Where two rate classes cannot fit the data's variation in divergence, `correction` fails, and
    simulations of its history do not resemble the data. The history then comes from a fit with
    twice the classes, if that fits better.
    """
    model, x = isolation.optimum.model, isolation.optimum.x
    if not (model.rates and correction.failed):
        return correction.history(x)
    sample = observed.genome.thinned()
    finer_model = replace(model, rate_classes=2 * model.rate_classes)
    (finer,) = search([finer_model], sample, observed.divergence)
    coarser = maximize(model, x, sample, isolation.curvature.information)
    if finer.optimum.penalised <= coarser.penalised:
        return correction.history(x)
    sites = observed.sites * sample.events // observed.genome.events
    correction = correct(finer, observed._replace(genome=sample, sites=sites), seed)
    return correction.history(finer.optimum.x)


def gain(null: Fit, flow: Model, genome: Genome, weight: float = 1.0) -> float:
    """What moderate gene flow adds to the penalised log likelihood, by one search from `null`.

    `weight` multiplies the log of the prior that keeps it moderate.
    """
    simple, known = null.optimum.model, null.curvature.information
    base = maximize(simple, null.optimum.x, genome, known, 0.03)
    (mean, sd), information = flow.prior, guessed_information(flow)
    for name, (centre, spread) in _MODERATE.items():
        index = flow.coordinates.index(name)
        mean[index], sd[index] = centre, spread / weight**0.5
    shared = np.isin(flow.coordinates, simple.coordinates)
    information[np.ix_(shared, shared)] = known
    start = flow.point(**base.coordinates, asymmetry=1, migrants=_MODERATE["migrants"][0])
    end = maximize(flow, start, genome, information, 0.03, prior=(mean, sd))
    return max(float(end.penalised - base.penalised), 0.0)


def compare(
    null: Fit, flow: Model, history: Parameters, observed: Observed, replicates: int, seed: int
) -> FlowTest:
    """Compare the data's `gain` with those of simulations of the isolation `history`.

    It stops once the result cannot be significant, which leaves the p-value valid (Besag and
    Clifford 1991). Replicates of a large genome are shorter than it, and their gains are scaled
    up in proportion, as the gain from any flaw in the HMM would be. That errs towards isolation.
    """
    events, sample = observed.genome.events, observed.genome.thinned()
    wanted = max(_EVENTS[observed.genome.masked], events / 128)
    sites = min(observed.affordable(history, wanted), observed.sites)
    scale, share = observed.sites / sites, sample.events / events
    seen = gain(null, flow, sample, scale * share) / share

    def replicate(index: int) -> float:
        parts = list(observed.simulate(history, sites, (seed, 2, index)))
        chunks = [chunk for part in parts for chunk in part.chunks]
        genome = sample._replace(chunks=chunks, events=sum(part.events for part in parts))
        return gain(null, flow, genome) * scale

    gains: list[float] = []
    enough, larger = int(SIGNIFICANCE * (replicates + 1)), 0
    with progress.task("Testing for gene flow", replicates) as advance:
        for simulated in at_once(replicate, range(replicates)):
            gains.append(simulated)
            larger += simulated >= seen
            if larger == enough:
                return FlowTest(larger / len(gains), seen, gains)
            advance(1)
    return FlowTest((larger + 1) / (replicates + 1), seen, gains)
