"""Pairs of genomes from the full coalescent with recombination, which the HMM only approximates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jhz.coalhmm.model import Parameters
from jhz.io.alignment import Contig, within

# Lengths along the sequence are in units of 4Nr, and times in units of 2N generations.
_PIECE = 100  # msprime's time grows as the square of this, and linkage is long gone by then.
_LONGEST_GAP = 10
_EQUILIBRIUM = 6  # An isolated genome's ancestors are by then linked as they will ever be.


def simulate_pair(
    parameters: Parameters,
    called: np.ndarray,
    seed: Any = 0,
    unphased: tuple[bool, bool] = (False, False),
) -> Contig:
    """Simulate the differences within the sorted, half-open intervals `called[interval, 2]`.

    Mutation rates, if they vary, are drawn from a symmetric beta distribution on (0, 2). An
    `unphased` genome takes each site from either copy of a diploid.
    """
    random = np.random.default_rng(seed)
    length = int(called[-1, 1])
    starts, distances = _coalescence_times(parameters, length, unphased, random)
    if parameters.rate_sd is not None:
        changes = random.integers(
            length, size=random.poisson(length / max(parameters.rate_length, 1))
        )
        changes = np.union1d([0], changes)
        shape = (1 / parameters.rate_sd**2 - 1) / 2
        rates = 2 * random.beta(shape, shape, len(changes))
        both = np.union1d(starts, changes)
        distances = distances[np.searchsorted(starts, both, "right") - 1]
        starts, distances = both, distances * rates[np.searchsorted(changes, both, "right") - 1]
    edges = np.append(starts, length)
    intensity = -np.log1p(0.75 * np.expm1(-8 / 3 * distances))
    total = np.append(0, np.cumsum(intensity * np.diff(edges)))
    hit_count = random.poisson(total[-1])
    hits = np.sort(random.uniform(0, total[-1], hit_count))
    differences = np.unique(np.interp(hits, total, edges).astype(np.int64))
    return Contig("simulated", called, differences[within(differences, called)])


def _coalescence_times(
    p: Parameters, length: int, unphased: tuple[bool, bool], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Where each tree starts, and the mean coalescence time there between the two genomes."""
    import msprime

    flow = p.migration_rate is not None
    skipped = max((p.flow_end_time if flow else p.split_time) - _EQUILIBRIUM * p.theta / 2, 0)
    demography = msprime.Demography()
    for name, theta in (("a", p.theta), ("b", p.theta), ("old", p.theta_ancestral or p.theta)):
        demography.add_population(name=name, initial_size=theta / 2)
    if flow:
        time, reverse = p.flow_end_time - skipped, p.migration_rate_reverse or p.migration_rate
        demography.add_migration_rate_change(time, rate=p.migration_rate, source="a", dest="b")
        demography.add_migration_rate_change(time, rate=reverse, source="b", dest="a")
    demography.add_population_split(p.split_time - skipped, derived=["a", "b"], ancestral="old")

    pieces = int(np.ceil(length * _rho(p) / _PIECE))
    size = -(-length // pieces)
    starts, heights = [], []
    for index, trees in enumerate(
        msprime.sim_ancestry(
            {"a": 1 + unphased[0], "b": 1 + unphased[1]},
            ploidy=1,
            demography=demography,
            sequence_length=size,
            recombination_rate=float(p.recombination_rate),
            num_replicates=pieces,
            random_seed=random.integers(1, 2**32),
            record_provenance=False,
        )
    ):
        edges, sides = trees.breakpoints(as_array=True), [trees.samples(0), trees.samples(1)]
        starts.append(edges[:-1] + index * size)
        heights.append(trees.divergence(sides, windows=edges, mode="branch") / 2 + skipped)
    start, height = np.concatenate(starts), np.concatenate(heights)
    return start[start < length], height[start < length]


def _rho(p: Parameters) -> float:
    return float(max(p.theta, p.theta_ancestral or 0) * p.recombination_rate)


def mask_like(
    contigs: Sequence[Contig], sites: int, parameters: Parameters, random: np.random.Generator
) -> np.ndarray:
    """Callable intervals that hold `sites`, spaced like the contigs' from a random one onwards.

    Gaps too long for linkage are shortened, since simulating them would be wasted.
    """
    longest = int(_LONGEST_GAP / _rho(parameters)) + 1
    usable = [contig.called for contig in contigs if len(contig.called)]
    index = random.integers(len(usable))
    called = usable[index][random.integers(len(usable[index])) :]
    parts, offset = [], 0
    while sites > 0:
        cumulative_sites = np.cumsum(np.diff(called)[:, 0])
        lengths = np.diff(np.minimum(cumulative_sites, sites), prepend=0)
        full_gaps = called[1:, 0] - called[:-1, 1]
        gaps = np.append(full_gaps, longest).clip(max=longest)
        ends = offset + np.cumsum(lengths + gaps) - gaps
        parts.append(np.column_stack([ends - lengths, ends])[lengths > 0])
        offset, sites, index = ends[-1] + longest, sites - lengths.sum(), index + 1
        called = usable[index % len(usable)]
    return np.concatenate(parts)


def effort(p: Parameters) -> float:
    """Roughly the work of simulating one site, in units of about 5 microseconds."""
    generations = p.theta / 2
    time = 2 + min(p.split_time / generations, _EQUILIBRIUM)
    if p.migration_rate is not None:
        rates = p.migration_rate, p.migration_rate_reverse or p.migration_rate
        flowing = min(p.split_time - p.flow_end_time, 3 * (1 / sum(rates) + p.theta))
        time += flowing * (1 / generations + max(rates) / 10)
    return float(_rho(p) * time + (0 if p.rate_sd is None else 0.15 / p.rate_length))
