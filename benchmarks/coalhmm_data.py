"""Pairs of genomes from msprime, made without any of jhz's own simulation code."""

import msprime
import numpy as np

from jhz.coalhmm import Contig, Pair, Parameters

MUTATION = 2e-8
"""Per site and generation. With theta = 0.0008, N is 10,000, as in Mailund et al. (2012)."""
THETA, RECOMBINATION = 0.0008, 0.4
ISOLATION = Parameters(0.001, THETA, RECOMBINATION)
MIGRATION = Parameters(0.001, THETA, RECOMBINATION, 0.00025, 250.0)
HUMAN_LIKE = Parameters(0.0055, 0.003, RECOMBINATION, 0.003, 100.0)
"""About 1.3% of sites differ."""


def demography(p: Parameters) -> msprime.Demography:
    model = msprime.Demography()
    for name, theta in (("a", p.theta), ("b", p.theta), ("old", p.theta_ancestral or p.theta)):
        model.add_population(name=name, initial_size=theta / 4 / MUTATION)
    if p.migration_rate:
        rates = p.migration_rate, p.migration_rate_reverse or p.migration_rate
        for rate, (source, dest) in zip(rates, ("ab", "ba"), strict=True):
            time = p.flow_end_time / MUTATION
            model.add_migration_rate_change(time, rate=rate * MUTATION, source=source, dest=dest)
    model.add_population_split(p.split_time / MUTATION, derived=["a", "b"], ancestral="old")
    return model


def simulate(
    p: Parameters,
    seed: int,
    length: int = 10**7,
    *,
    piece: int = 2 * 10**6,
    rates: tuple[int, float] | None = None,
    unphased: bool = False,
) -> Pair:
    """Hudson's coalescent with Jukes–Cantor mutations, in independent pieces laid end to end.

    `rates` is the mean length of blocks, and how far either side of 1 their uniform rates reach.
    """
    random, differences = np.random.default_rng(seed), []
    for start in range(0, length, piece):
        trees = msprime.sim_ancestry(
            [msprime.SampleSet(1, name, ploidy=1 + unphased) for name in "ab"],
            demography=demography(p),
            sequence_length=piece,
            recombination_rate=p.recombination_rate * MUTATION,
            random_seed=random.integers(1, 2**32),
        )
        rate: float | msprime.RateMap = MUTATION
        if rates:
            edges = np.union1d([0, piece], random.integers(piece, size=piece // rates[0]))
            factors = random.uniform(1 - rates[1], 1 + rates[1], len(edges) - 1)
            rate = msprime.RateMap(position=edges, rate=MUTATION * factors)
        trees = msprime.sim_mutations(trees, rate, random_seed=random.integers(1, 2**32))
        bases = trees.genotype_matrix().reshape(trees.num_sites, 2, -1)
        copies = random.integers(bases.shape[2], size=(len(bases), 2, 1))
        a, b = np.take_along_axis(bases, copies, 2)[..., 0].T
        differences.append(start + trees.sites_position[a != b].astype(np.int64))
    contig = Contig("chr1", np.array([[0, length]]), np.concatenate(differences))
    return Pair(("a", "b"), [contig], unphased=(unphased, unphased))


def flags(contig: Contig) -> tuple[np.ndarray, np.ndarray]:
    """Whether each site is callable, and whether it differs."""
    called, differ = np.zeros((2, contig.called[-1, 1]), bool)
    for start, end in contig.called:
        called[start:end] = True
    differ[contig.differences] = True
    return called, differ


def letters(contig: Contig) -> tuple[bytes, bytes]:
    """Two sequences that differ, and are callable, just where the contig says."""
    length = contig.called[-1, 1]
    first = np.frombuffer(b"ACGT", np.uint8)[
        np.random.default_rng(0).integers(4, size=length, dtype=np.uint8)
    ]
    second = np.full(length, ord("N"), np.uint8)
    for start, end in contig.called:
        second[start:end] = first[start:end]
    second[contig.differences] = np.where(first[contig.differences] == ord("A"), ord("G"), ord("A"))
    return first.tobytes(), second.tobytes()


def write_fasta(contig: Contig, path) -> None:
    path.write_bytes(b">a\n%s\n>b\n%s\n" % letters(contig))
