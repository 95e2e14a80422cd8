"""A joint spectrum from genotypes, with advice on its size and a measure of its linkage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jhz.data import Data, observed
from jhz.errors import InputError, unknown
from jhz.io.filters import OUTSIDE
from jhz.io.source import UNPLACED
from jhz.io.spectra import MAX_HAPLOIDS
from jhz.sfs.spectrum import Spectrum, subsampling

BLOCK = 1_000_000
"""Bases. SNPs in different blocks are taken to be unlinked."""
MOST_MISSED = 0.1
"""The share of heterozygotes that low depth may hide."""
_FEWEST_BLOCKS = 20
_CELLS = 2**22
_NO_LOSS = (OUTSIDE, "without an alternate allele", "not SNPs", "not variable")
"""Reasons to drop a site that lose no SNP from the bases surveyed."""


class Alleles(NamedTuple):
    """`[locus, population]` counts of derived alleles and of called copies."""

    derived: np.ndarray
    called: np.ndarray
    populations: tuple[str, str]
    loci: pd.DataFrame
    polarised: bool


def build_spectrum(
    data: Data,
    populations: Sequence[str],
    *,
    project: Sequence[int] | None = None,
    ancestral: str | None = None,
    sites: float | None = None,
    block: int = BLOCK,
) -> Spectrum:
    """The joint spectrum of two populations, from each sample's likeliest genotype.

    Args:
        data: genotypes from `jhz.read`.
        populations: the names of populations 0 and 1. Join several into one with commas.
        project: the haploids to take from each, leaving out loci with fewer. By default, the
            sizes that `projection_advice` chooses.
        ancestral: "ref" if the reference allele is ancestral, or an outgroup population whose
            samples agree on the ancestral allele. Without it the spectrum is folded.
        sites: how many bases were surveyed, monomorphic ones too, for fits with a mutation rate.
            It is cut in step with the SNPs that filters and missing data leave out.
        block: SNPs in different stretches of this many bases count as unlinked.
    """
    alleles = count_alleles(data, populations, ancestral)
    return from_alleles(alleles, project, surveyed(data, sites), block)


def surveyed(data: Data, sites: float | None) -> float | None:
    """The bases that the loci in `data` stand for, of so many that the whole file does."""
    if sites is None:
        return None
    dropped = data.report.get("dropped", {}).items()
    whole = len(data.loci) + sum(n for reason, n in dropped if not reason.startswith(_NO_LOSS))
    if not whole <= sites < 1e15:
        raise InputError(f"--sites counts every base surveyed, so it is at least {whole:,}.")
    return sites * len(data.loci) / whole


def count_alleles(data: Data, populations: Sequence[str], ancestral: str | None = None) -> Alleles:
    """Count each population's alleles. A cell with one allele copy, as in a haploid, gives one."""
    if data.kind != "genotypes":
        raise InputError("A spectrum counts alleles, and these data hold local ancestry.")
    if isinstance(populations, str) or len(populations) != 2:
        raise InputError(f"A joint spectrum needs two populations, not {populations!r}.")
    known = data.samples["population"]
    outgroup = ancestral is not None and (ancestral.lower() != "ref" or ancestral in set(known))
    groups = np.array([_members(known, name) for name in (*populations, *[ancestral] * outgroup)])
    if (groups.sum(0) > 1).any():
        raise InputError("A population is named twice; the pair and any outgroup must differ.")
    used, parts, doubts = groups.any(0), [], np.zeros(2)
    for start in range(0, len(data.loci), step := max(_CELLS // len(known), 1)):
        cells = np.asarray(data.likelihoods[start : start + step])[:, used]
        ref, het, alt = np.moveaxis(cells, -1, 0).astype(np.float32)
        single = (abs(2 * het - ref - alt) < 0.02) & (np.minimum(ref, alt) < 0.05)
        least = np.minimum(ref, het)
        least = np.minimum(least, alt)
        second = ref + het + alt - 1 - least
        copies = np.where(single, 1, 2) * (observed(cells) & (second < 0.999))
        derived = np.where(het == 1, 1, copies * (alt == 1)) * (copies > 0)
        parts.append(np.stack([derived, copies]).astype(np.float32) @ groups[:, used].T)
        # A homozygote's reads are those of a heterozygote with chance `het`, for either allele.
        homozygous = (copies == 2) & (het < 1)
        doubts += 2 * het[homozygous].sum(), np.count_nonzero(homozygous)
    if (missed := doubts[0] / max(doubts[1], 1)) > MOST_MISSED:
        raise InputError(
            f"The reads are too few to call genotypes: about {missed:.0%} of heterozygotes would "
            "pass for homozygotes and bias the spectrum. Add --min-depth 8, or give a spectrum "
            "that was estimated from genotype likelihoods."
        )
    derived, called = np.concatenate(parts, 1).astype(np.int32)
    if outgroup:
        derived = np.where(derived[:, 2:] > 0, called - derived, derived)
        called = called * ((derived[:, 2:] == 0) & (called[:, 2:] > 0))
    names = populations[0], populations[1]
    return Alleles(derived[:, :2], called[:, :2], names, data.loci, ancestral is not None)


def _members(populations: pd.Series, given: str | None) -> np.ndarray:
    known = list(populations.unique())
    names = [given] if given in known else [part.strip() for part in str(given).split(",")]
    for name in names:
        if name not in known:
            raise unknown("population", str(name), known)
    return populations.isin(names).to_numpy()


def projection_advice(alleles: Alleles) -> pd.DataFrame:
    """For each `population` and number of `haploids`, the `snps` variable in it that are kept.

    Larger samples see more variation but lose the loci with missing data. The `chosen` size keeps
    most SNPs, as easySFS advises, and is the largest of any that tie.
    """
    tables = []
    for side, name in enumerate(alleles.populations):
        counts = np.column_stack([alleles.derived[:, side], alleles.called[:, side]])
        kinds, weights = np.unique(
            counts,
            axis=0,
            return_counts=True,
        )
        derived, called = kinds.T
        same, snps = np.ones((2, len(kinds))), []
        for size in range(1, min(called.max(), MAX_HAPLOIDS) + 1):
            remaining = [derived - size + 1, called - derived - size + 1]
            same *= np.maximum(remaining, 0)
            same /= np.maximum(called - size + 1, 1)
            snps.append(weights @ ((called >= size) * (1 - same.sum(0))))
        if len(snps) < 2:
            raise InputError(
                f"No locus has 2 called haploids from {name}, so its spectrum is empty."
            )
        table = pd.DataFrame(
            {"population": name, "haploids": np.arange(len(snps)) + 1, "snps": snps}
        )[1:]
        best = table["haploids"][table["snps"] >= table["snps"].max() - 1e-6].max()
        tables.append(table.assign(chosen=table["haploids"] == best))
    return pd.concat(tables, ignore_index=True)


def from_alleles(
    alleles: Alleles, project: Sequence[int] | None, sites: float | None, block: int = BLOCK
) -> Spectrum:
    """`build_spectrum`, from counts. `sites` are those that all of their loci stand for."""
    if block < 1:
        raise InputError(f"--block is a number of bases, at least 1, not {block}.")
    if project is None:
        advice = projection_advice(alleles)
        project = advice["haploids"][advice["chosen"]].tolist()
    for name, size, most in zip(alleles.populations, project, alleles.called.max(0), strict=True):
        if not 1 <= size <= min(most, MAX_HAPLOIDS):
            raise InputError(
                f"{name} has at most {most} called haploids at a locus, so it cannot be projected "
                f"to {size}; choose 1 to {min(most, MAX_HAPLOIDS)}."
            )
    kept = np.flatnonzero((alleles.called >= project).all(1))
    counts, features = np.zeros(np.add(project, 1)), []
    for first, second in _projected(alleles, kept, project):
        counts += first.T @ second
        features.append(_features(first, second))
    name = "_".join(alleles.populations)
    sites = sites and sites * len(kept) / len(alleles.loci)
    spectrum = Spectrum(counts, sites=sites, populations=alleles.populations, name=name)
    if spectrum.snps < 1e-9:
        raise InputError(
            f"The spectrum of {' and '.join(alleles.populations)} is empty: no variable locus has "
            f"{project[0]} and {project[1]} called haploids; project to fewer."
        )
    linkage = _linkage(np.concatenate(features, 1), _blocks(alleles.loci.iloc[kept], block))
    return replace(spectrum if alleles.polarised else spectrum.fold(), linkage=linkage)


def _projected(
    alleles: Alleles, kept: np.ndarray, project: Sequence[int]
) -> Iterator[list[np.ndarray]]:
    """Each population's `[locus, haploids + 1]` chances, for a run of loci at a time."""
    for start in range(0, len(kept), step := _CELLS // sum(project)):
        rows, sides = kept[start : start + step], []
        for side, size in enumerate(project):
            base = int(alleles.called[:, side].max()) + 1
            codes = alleles.derived[rows, side].astype(np.int64) * base + alleles.called[rows, side]
            kinds, back = np.unique(codes, return_inverse=True)
            derived, called = np.divmod(kinds, base)
            sides.append(subsampling(derived, called, size)[back])
        yield sides


def _features(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`[1 + statistic, locus]`: the chance of being a SNP, and statistics that fits lean on.

    They are whether it is variable in each population, the diversity of each, and the squared
    difference in frequency. None depends on which allele is derived.
    """
    x, y = (np.linspace(0, 1, side.shape[1]) for side in (first, second))
    mean_x, mean_y, square_x, square_y = first @ x, second @ y, first @ x**2, second @ y**2
    statistics = [
        1 - first[:, 0] * second[:, 0] - first[:, -1] * second[:, -1],
        first[:, 1:-1].sum(1), second[:, 1:-1].sum(1),
        mean_x - square_x, mean_y - square_y,
        square_x + square_y - 2 * mean_x * mean_y,
    ]  # fmt: skip
    return np.array(statistics)


def _blocks(loci: pd.DataFrame, size: int) -> np.ndarray:
    """Number the stretches of each chromosome. A locus without a place is one of its own."""
    chrom, pos = loci["chrom"].to_numpy(), loci["pos"].to_numpy()
    stretch = np.where(chrom == UNPLACED, np.arange(len(loci)), pos // size)
    return (
        pd.DataFrame({"chrom": chrom, "at": stretch}).groupby(["chrom", "at"]).ngroup().to_numpy()
    )


def _linkage(features: np.ndarray, blocks: np.ndarray) -> float:
    """The statistics' variance among blocks over that among SNPs, on average: a design effect.

    Too few blocks would measure it badly, so then the SNPs are cut into runs instead.
    """
    if blocks.max() + 1 < _FEWEST_BLOCKS:
        blocks = np.arange(len(blocks)) * _FEWEST_BLOCKS // len(blocks)
    snp, *statistics = features
    ratios = []
    for values in statistics:
        residuals = values - snp * values.sum() / snp.sum()
        if (among_snps := residuals @ residuals) > 1e-9:
            ratios.append((np.bincount(blocks, residuals) ** 2).sum() / among_snps)
    return max(float(np.mean(ratios or 1)), 1.0)
