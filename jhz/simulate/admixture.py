"""Individuals from an infinite admixed population, drawn by tracing each locus up its pedigree.

This shares no code or mathematics with `jhz.admixture`, so that each can check the other.
"""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jhz.errors import InputError
from jhz.simulate import reads


def admixed_ancestry(
    contributions: ArrayLike,
    n_individuals: int,
    n_loci: int,
    generations: Sequence[int] = (),
    *,
    chromosomes: int | None = None,
    morgans: float = 1.0,
    seed: int = 0,
) -> np.ndarray:
    """Copies from source A, 0, 1 or 2, as `[locus, individual]`. A column's sum is its count.

    Args:
        contributions: `[stage, 3]` or `[3]`, oldest first: the probabilities that a parent comes
            from source A, from source B and from the population itself.
        n_individuals: how many unrelated diploids to draw.
        n_loci: how many loci each has.
        generations: the length of every stage but the oldest, which has lasted for ever. To found
            the population, give the oldest stage h = 0.
        chromosomes: locus i lies on chromosome `i * chromosomes // n_loci`, evenly spaced. By
            default all loci are unlinked.
        morgans: the length of each chromosome. Crossovers do not interfere.
        seed: one seed gives one answer.
    """
    stages = np.atleast_2d(np.asarray(contributions, float))
    if stages.shape != (len(generations) + 1, 3) or min(generations, default=0) < 0:
        raise InputError("Give (a, b, h) for each stage, and generations for each but the oldest.")
    if (stages < 0).any() or not np.allclose(stages.sum(1), 1) or stages[0, :2].sum() == 0:
        raise InputError("Each (a, b, h) must sum to 1, none negative, the oldest h below 1.")
    rng = np.random.default_rng(seed)
    chromosome, offset = np.divmod(np.arange(n_loci) * (chromosomes or n_loci), n_loci)
    place = offset / n_loci * morgans

    # The alleles whose source is still unknown, sorted by the ancestral gamete that holds them.
    allele = np.arange(2 * n_individuals * n_loci)
    holder = allele // n_loci
    from_a = np.zeros(len(allele), np.int8)
    recent = map(repeat, range(len(generations), 0, -1), generations[::-1])
    for stage in chain(*recent, repeat(0)):
        if not len(allele):
            break
        a, b, _ = stages[stage]
        first = np.diff(holder, prepend=-1) != 0
        holder = np.cumsum(first) - 1
        parent = rng.random(holder[-1] + 1)
        if stage == 0:
            # A lone allele has nothing left to part from, so skip to the migrant that it meets.
            parent[np.bincount(holder) == 1] *= a + b
        from_a[allele[parent[holder] < a]] = 1
        local = parent[holder] >= a + b
        allele, holder, first = allele[local], holder[local], first[local]

        locus = allele % n_loci
        unlinked = first | (np.diff(chromosome[locus], prepend=-1) != 0)
        gap = np.where(unlinked, np.inf, np.diff(place[locus], prepend=0))
        switches = rng.random(len(allele)) < -np.expm1(-2 * gap) / 2
        holder = 2 * holder + np.cumsum(switches) % 2
        order = np.argsort(holder, kind="stable")
        allele, holder = allele[order], holder[order]
    return from_a.reshape(n_individuals, 2, n_loci).sum(1, dtype=np.int8).T


def admixed_genotypes(
    ancestry: np.ndarray,
    chromosomes: int,
    *,
    fst: float = 0.4,
    references: int = 10,
    depth: float = 0.0,
    missing: float = 0.0,
    error: float = 0.0,
    dropout: float = 0.0,
    seed: int = 0,
) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
    """Markers for `admixed_ancestry`'s individuals (population H) and samples of A and B.

    Args:
        ancestry: `[locus, individual]` copies from source A.
        chromosomes: as given to `admixed_ancestry`.
        fst: between the sources; 1 gives fixed differences.
        references: individuals sampled from each source.
        depth: mean read depth, or 0 for calls.
        missing: the share of cells without data.
        error: the share of genotypes replaced by a random one.
        dropout: the share of heterozygotes that lose an allele.
        seed: one seed gives one answer.

    Returns:
        Observations, loci and samples, for `as_data` or `write_vcf` in `jhz.simulate.reads`.
    """
    rng = np.random.default_rng([seed, 1])
    n_loci, n = ancestry.shape
    pure = np.broadcast_to(np.repeat([0, 2], references), (n_loci, 2 * references))
    frequencies = reads.source_frequencies(rng, n_loci, fst)
    observations = reads.genotypes_from_ancestry(rng, np.hstack([pure, 2 - ancestry]), frequencies)
    lost = (observations == 1) & (rng.random(observations.shape) < dropout)
    observations[lost] = 2 * rng.integers(2, size=lost.sum())
    wrong = rng.random(observations.shape) < error
    observations[wrong] = rng.integers(3, size=wrong.sum())
    absent = rng.random(observations.shape) < missing
    if depth:
        observations = reads.sample_reads(rng, observations, depth)
    observations[absent] = 0 if depth else -1
    index = np.arange(n_loci)
    loci = pd.DataFrame({"chrom": [f"chr{i * chromosomes // n_loci + 1}" for i in index]})
    loci = loci.assign(pos=1000 * (index + 1), id=[f"snp{i + 1}" for i in index])
    population = np.repeat(["A", "B", "H"], [references, references, n])
    names = [f"{name}{i + 1}" for i, name in enumerate(population)]
    return observations, loci, pd.DataFrame({"sample": names, "population": population})
