"""A chain of Wright–Fisher demes between two sources, forward in time."""

from dataclasses import dataclass, field

import numpy as np

from jhz import progress
from jhz.simulate.genomes import ANCESTRY, Genome, pack


@dataclass(frozen=True)
class Selection:
    """Fitness as a product over loci. It depends on ancestry, and pure individuals have 1.

    Attributes:
        strength: s.
        underdominant: loci at which one copy from each source costs a factor 1 − s.
        pairs: `[pair, 2]` Dobzhansky–Muller incompatibilities. With a copies from source 0 at
            the first locus and b from source 1 at the second, the factor is 1 − s a b / 4.
    """

    strength: float = 0.0
    underdominant: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))

    def fitness(self, genomes: np.ndarray) -> np.ndarray:
        """Of each individual."""
        ancestry = genomes[:, :, ANCESTRY]
        selected = np.zeros(64 * ancestry.shape[-1], bool)
        selected[self.underdominant] = True
        mixed = np.bitwise_count((ancestry[:, 0] ^ ancestry[:, 1]) & pack(selected)).sum(1)
        bits = ancestry[..., self.pairs >> 6] >> (self.pairs & 63).astype(np.uint64) & np.uint64(1)
        copies = bits[:, 0] + bits[:, 1]
        clash = (2 - copies[..., 0]) * copies[..., 1] / 4
        return (1 - self.strength) ** mixed * (1 - self.strength * clash).prod(1)


def evolve(
    genome: Genome,
    selection: Selection,
    *,
    demes: int,
    size: int,
    migration: float,
    generations: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The adults, deme by deme, some generations after the two halves of the chain met.

    Each adult was born in its own deme or, with probability `migration`, in one of the two
    beside it, to two parents drawn there in proportion to fitness. Beyond the first deme lies
    source 0 and beyond the last source 1; both are infinite and stay pure.
    """
    home = np.repeat(np.arange(demes), size)
    genomes = genome.pure((2 * np.arange(len(home)) >= len(home)).astype(int), rng)
    with progress.task("Generations", generations) as advance:
        for _ in range(generations):
            move = rng.random(len(home))
            born = home - (move < migration / 2) + (move > 1 - migration / 2)
            fitness = selection.fitness(genomes).reshape(demes, size)
            parents = _draw_parents(fitness, born.clip(0, demes - 1), rng)
            genomes = genome.gametes(genomes, parents, rng)
            outside = (born < 0) | (born == demes)
            genomes[outside] = genome.pure((born[outside] > 0).astype(int), rng)
            advance(1)
    return genomes


def _draw_parents(fitness: np.ndarray, born: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two parents for each birth. A deme in which nobody is fit breeds at random."""
    weights = np.where(fitness.any(1, keepdims=True), fitness, 1)
    ladder = (weights / weights.sum(1, keepdims=True)).cumsum()
    targets = born[:, None] + rng.random((len(born), 2))
    parents = np.searchsorted(ladder, targets)
    first = born[:, None] * fitness.shape[1]
    return parents.clip(first, first + fitness.shape[1] - 1)
