"""Simulate a hybrid zone, sample it and sequence the sample."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jhz
from jhz.checksums import read_manifest, write_manifest
from jhz.data import Data
from jhz.errors import InputError, check_choice, check_seed
from jhz.folder import replacing
from jhz.overwrite import check_directory, check_overwrite
from jhz.simulate import reads
from jhz.simulate.forward import Selection, evolve
from jhz.simulate.genomes import ALLELE, ANCESTRY, Genome
from jhz.simulate.pedigree import CLASSES, breed
from jhz.tables import FORMAT_VERSION, write_csv

FILES = ("zone.vcf.gz", "samples.csv", "true_individuals.csv", "true_loci.csv", "simulation.json")
BASES_PER_MORGAN = 10**8

_RANGES = {
    "demes": (0, 10_000),
    "deme_size": (1, 1_000_000),
    "generations": (0, 1_000_000),
    "migration": (0, 1),
    "spacing": (1e-6, 1e6),
    "loci": (1, 5_000_000),
    "chromosomes": (1, 200),
    "morgans": (0.01, 20),
    "fst": (1e-4, 1),
    "selection": (0, 1),
    "underdominant": (0, 5_000_000),
    "epistatic": (0, 1_000),
    "sampled": (0, 1_000_000),
    "references": (0, 100_000),
    "depth": (0, 1_000),
    "genotype_error": (0, 1),
}
_MOST_SAMPLED_CELLS = 10**8
_MOST_LIVING_CELLS = 2 * 10**9


@dataclass(frozen=True, repr=False)
class Zone:
    """A simulated sample and its truth.

    Attributes:
        observations: `[locus, sample, 2]` read counts or, at depth 0, `[locus, sample]` calls.
        genotypes: `[locus, sample]` true copies of the alternate allele.
        ancestry: `[locus, sample]` true copies from source 1, `east`.
        samples: sample, population and distance; the last is blank for pedigree classes.
        individuals: sample, class (`zone` if from a deme), and the realised h, q00, q10, q11.
        loci: chrom, pos, id, the sources' frequencies p0 and p1, and the kind of selection.
        settings: the arguments of `simulate_zone`.
    """

    observations: np.ndarray
    genotypes: np.ndarray
    ancestry: np.ndarray
    samples: pd.DataFrame
    individuals: pd.DataFrame
    loci: pd.DataFrame
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"Zone({len(self.loci):,} loci × {len(self.samples):,} samples)"

    @property
    def data(self) -> Data:
        """The sample as the fitting functions take it, without a trip through files."""
        return reads.as_data(self.observations, self.loci, self.samples.astype(str).fillna(""))

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write `FILES`, all or none. Refuses to replace anything but an unedited simulation."""
        check_directory(Path(folder))
        with replacing(Path(folder), lambda: check_folder(folder)) as staging:
            vcf, *tables, record = (staging / name for name in FILES)
            reads.write_vcf(vcf, self.observations, self.loci, list(self.samples["sample"]))
            for table, path in zip(
                (self.samples, self.individuals, self.loci), tables, strict=True
            ):
                write_csv(table, path)
            stamp = {"format_version": FORMAT_VERSION, "jhz": jhz.__version__}
            write_manifest(record, stamp | {"settings": self.settings})


def check_folder(folder: str | os.PathLike[str]) -> list[str]:
    """The files of an earlier simulation that writing here replaces. Refuses to harm any other."""
    check_directory(directory := Path(folder))
    return check_overwrite(directory, FILES, read_manifest(directory / FILES[-1]).get("checksums"))


def simulate_zone(
    *,
    demes: int = 12,
    deme_size: int = 200,
    generations: int = 50,
    migration: float = 0.1,
    spacing: float = 10.0,
    loci: int = 3000,
    chromosomes: int = 10,
    morgans: float = 1.0,
    fst: float = 0.4,
    selection: float = 0.0,
    underdominant: int = 0,
    epistatic: int = 0,
    sampled: int = 10,
    references: int = 10,
    classes: Mapping[str, int] | None = None,
    depth: float = 8.0,
    genotype_error: float = 0.0,
    seed: int = 0,
) -> Zone:
    """Simulate secondary contact between `west` (source 0) and `east` (source 1).

    Args:
        demes: in a chain between the sources. With 0, there are only references and `classes`.
        deme_size: diploid, hermaphroditic adults in each.
        generations: since contact.
        migration: the share of a deme born next door, half on each side.
        spacing: between demes. The dispersal distance σ is `spacing * sqrt(migration)`.
        loci: evenly spaced over the chromosomes.
        chromosomes: how many.
        morgans: the length of each.
        fst: between the sources; 1 makes every difference fixed.
        selection: s, for each underdominant locus and each epistatic pair.
        underdominant: evenly spaced loci at which mixed ancestry has fitness 1 − s.
        epistatic: incompatible pairs of loci, each half a genome apart.
        sampled: adults taken from each deme.
        references: individuals taken from each source.
        classes: how many to add of each pedigree class, such as `{"F1": 10, "BC0": 10}`.
        depth: mean reads a genotype, each wrong 1% of the time; 0 gives calls instead.
        genotype_error: the chance that a genotype becomes one of the other two before it is read.
        seed: one seed gives one zone.
    """
    settings = dict(locals())
    settings["classes"] = classes = dict(classes or {})
    _check(settings)
    rng = np.random.default_rng(seed)
    genome = Genome(reads.source_frequencies(rng, loci, fst), chromosomes, morgans)
    pressure = _architecture(loci, selection, underdominant, epistatic)

    groups = [("west", "P0", 0.0, breed(genome, "P0", references, rng))]
    if demes:
        adults = evolve(
            genome,
            pressure,
            demes=demes,
            size=deme_size,
            migration=migration,
            generations=generations,
            rng=rng,
        )
        for deme, members in enumerate(np.split(adults, demes), 1):
            taken = rng.choice(members, sampled, replace=False)
            groups.append((f"deme{deme:0{len(str(demes))}}", "zone", deme * spacing, taken))
    groups.append(("east", "P1", (demes + 1) * spacing, breed(genome, "P1", references, rng)))
    groups += [(name, name, np.nan, breed(genome, name, n, rng)) for name, n in classes.items()]

    table = pd.DataFrame(
        [
            (f"{population}_{member + 1}", population, distance, kind)
            for population, kind, distance, members in groups
            for member in range(len(members))
        ],
        columns=["sample", "population", "distance", "class"],
    )
    genomes = np.concatenate([group[-1] for group in groups])
    ancestry, genotypes = (genome.copies(genomes, k).astype(np.int8) for k in (ANCESTRY, ALLELE))
    q00, q10, q11 = ((ancestry == copies).mean(0) for copies in range(3))
    calls = genotypes.copy()
    wrong = rng.random(calls.shape, np.float32) < genotype_error
    calls[wrong] = (calls[wrong] + rng.integers(1, 3, wrong.sum())) % 3
    return Zone(
        observations=reads.sample_reads(rng, calls, depth) if depth else calls,
        genotypes=genotypes,
        ancestry=ancestry,
        samples=table[["sample", "population", "distance"]],
        individuals=table[["sample", "class"]].assign(h=q11 + q10 / 2, q00=q00, q10=q10, q11=q11),
        loci=_describe(genome, pressure),
        settings=settings,
    )


def _architecture(loci: int, strength: float, underdominant: int, epistatic: int) -> Selection:
    def spread(count: int) -> np.ndarray:
        return (2 * np.arange(count) + 1) * loci // max(2 * count, 1)

    pairs = spread(2 * epistatic).reshape(2, -1).T.copy()
    pairs[1::2] = pairs[1::2, ::-1]  # So that neither half of the genome favours one source.
    return Selection(strength, spread(underdominant), pairs)


def _describe(genome: Genome, selection: Selection) -> pd.DataFrame:
    kind = np.full(len(genome), "", object)
    kind[selection.underdominant] += " underdominant"
    for number, pair in enumerate(selection.pairs, 1):
        kind[pair] += f" epistatic{number}"
    return pd.DataFrame(
        {
            "chrom": [f"chr{number + 1}" for number in genome.chromosome],
            "pos": 1 + (genome.position * BASES_PER_MORGAN).astype(np.int64),
            "id": [f"snp{number + 1}" for number in range(len(genome))],
            "p0": genome.frequencies[:, 0],
            "p1": genome.frequencies[:, 1],
            "selection": [text.strip() or "neutral" for text in kind],
        }
    )


def _check(s: dict[str, Any]) -> None:
    check_seed(s["seed"])
    for name, (low, high) in _RANGES.items():
        if not low <= s[name] <= high:
            raise InputError(f"{name} must be from {low:,} to {high:,}, not {s[name]}.")
    for name, count in s["classes"].items():
        check_choice("pedigree class", name, CLASSES)
        if count < 0:
            raise InputError(f"The number of {name} individuals cannot be negative.")
    selected = s["underdominant"] + 2 * s["epistatic"]
    samples = s["demes"] * s["sampled"] + 2 * s["references"] + sum(s["classes"].values())
    living = s["demes"] * s["deme_size"] * max(s["loci"], 100 * s["chromosomes"] * s["morgans"])
    faults = {
        "sampled cannot exceed deme_size.": s["demes"] and s["sampled"] > s["deme_size"],
        "There are more chromosomes than loci.": s["chromosomes"] > s["loci"],
        "There are more loci than bases.": (
            s["loci"] > s["chromosomes"] * s["morgans"] * BASES_PER_MORGAN
        ),
        "There are more selected loci than loci.": selected > s["loci"],
        "selection needs loci to act on; set underdominant or epistatic.": (
            s["selection"] and not selected
        ),
        "underdominant and epistatic loci need a strength; set selection.": (
            selected and not s["selection"]
        ),
        "Nobody is sampled; set sampled, references or classes.": samples == 0,
        f"Samples × loci is past the limit of {_MOST_SAMPLED_CELLS:,}.": (
            samples * max(s["loci"], 100) > _MOST_SAMPLED_CELLS
        ),
        f"Adults × loci (or centimorgans) is past the limit of {_MOST_LIVING_CELLS:,}.": (
            living > _MOST_LIVING_CELLS
        ),
    }
    for message, found in faults.items():
        if found:
            raise InputError(message)
