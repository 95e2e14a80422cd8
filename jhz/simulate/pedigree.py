"""Individuals of known pedigree class."""

import numpy as np

from jhz.simulate.genomes import Genome

CROSSES = {
    "F1": ("P0", "P1"),
    "F2": ("F1", "F1"),
    "F3": ("F2", "F2"),
    "BC0": ("F1", "P0"),
    "BC1": ("F1", "P1"),
    "BC0x2": ("BC0", "P0"),
    "BC1x2": ("BC1", "P1"),
    "BC0x3": ("BC0x2", "P0"),
    "BC1x3": ("BC1x2", "P1"),
}
CLASSES = ("P0", "P1", *CROSSES)


def breed(genome: Genome, name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Unrelated members of one of `CLASSES`. No selection acts on them."""
    if name not in CROSSES:
        return genome.pure(np.full(count, CLASSES.index(name)), rng)
    parents = np.concatenate([breed(genome, parent, count, rng) for parent in CROSSES[name]])
    return genome.gametes(parents, np.arange(2 * count).reshape(2, count).T, rng)
