"""The filters that people otherwise run first. Each counts what it removes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from jhz.errors import InputError

OUTSIDE = "outside the region"
MULTIALLELIC = "multiallelic"
UNSEEN_ALLELES = ("<*>", "<NON_REF>", "<X>", ".", "")
"""Callers' placeholders for any other allele."""
LONGEST_RAD_LOCUS = 100_000


@dataclass(frozen=True, kw_only=True)
class Filters:
    """What to leave out while reading. By default, only sites that failed their FILTER.

    Attributes:
        region: `chrom`, `chrom:start-end` (from 1, inclusive), or several of them.
        min_qual: drop sites with a lower QUAL.
        keep_filtered: keep sites whose FILTER is neither PASS nor `.`.
        min_depth: genotypes from fewer reads become missing.
        max_depth: genotypes from more reads become missing.
        min_gq: genotypes with a lower GQ become missing.
        max_sample_missing: drop samples that lack a larger share of the loci.
        max_missing: then drop loci that a larger share of the samples lack.
        one_per_locus: then keep the variable SNP with most data on each RAD locus.
        thin: then keep variable SNPs at least this many bases apart.
    """

    region: str | Sequence[str] | None = None
    min_qual: float | None = None
    keep_filtered: bool = False
    min_depth: int | None = None
    max_depth: int | None = None
    min_gq: float | None = None
    max_sample_missing: float | None = None
    max_missing: float | None = None
    one_per_locus: bool = False
    thin: int | None = None

    def __post_init__(self) -> None:
        for name in ("min_qual", "min_depth", "max_depth", "min_gq", "thin"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise InputError(f"{flag(name)} must be 0 or more, not {value}.")
        for name in ("max_missing", "max_sample_missing"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise InputError(f"{flag(name)} is a share from 0 to 1, such as 0.2, not {value}.")
        if self.max_depth is not None and self.max_depth < max(self.min_depth or 0, 1):
            raise InputError("--max-depth must be at least 1, and no less than --min-depth.")
        self.spans  # noqa: B018 (refuses a bad region before any reading)

    @cached_property
    def regions(self) -> list[str]:
        """Each region on its own. A comma parts them, unless it parts thousands."""
        given = [self.region] if isinstance(self.region, str) else self.region or ()
        plain = (re.sub(r":[\d,]+-[\d,]*\d", _without_thousands, text) for text in given)
        return [part.strip() for text in plain for part in text.split(",") if part.strip()]

    @cached_property
    def spans(self) -> dict[str, list[tuple[float, float]]]:
        spans: dict[str, list[tuple[float, float]]] = {}
        for region in self.regions:
            spans.setdefault(region, []).append((0, np.inf))  # A name may itself hold a colon.
            if match := re.fullmatch(r"(.+):(\d+)(-?)(\d*)", region):
                start = int(match[2])
                end = float(match[4] or ("inf" if match[3] else start))
                if end < start:
                    raise InputError(f"The region {region} ends before it starts.")
                spans.setdefault(match[1], []).append((start, end))
        return spans

    def covers(self, chrom: str, pos: int) -> bool:
        return any(start <= pos <= end for start, end in self.spans.get(chrom, ()))

    def faults(
        self,
        refs: Sequence[str],
        alts: Sequence[str],
        quals: np.ndarray | None,
        failed: np.ndarray | None,
    ) -> dict[str, np.ndarray]:
        """The sites to drop, by reason. `alts` are as in a VCF, and `failed` is by FILTER."""
        verdicts = np.array(list(map(_allele_verdict, refs, alts)), object)
        faults = {reason: verdicts == reason for reason in dict.fromkeys(verdicts) if reason}
        if failed is not None and not self.keep_filtered:
            faults["failed FILTER"] = failed
        if self.min_qual and quals is not None:
            faults[f"QUAL below {self.min_qual:g}"] = quals < self.min_qual
        return faults

    def masks(self, depth: np.ndarray | None, gq: np.ndarray | None) -> dict[str, np.ndarray]:
        """The genotypes to make missing, by reason. A negative depth or GQ is unknown."""
        masks = {}
        if self.min_depth and depth is not None:
            masks[f"depth below {self.min_depth}"] = (depth >= 0) & (depth < self.min_depth)
        if self.max_depth and depth is not None:
            masks[f"depth above {self.max_depth}"] = depth > self.max_depth
        if self.min_gq and gq is not None:
            masks[f"GQ below {self.min_gq:g}"] = (gq >= 0) & (gq < self.min_gq)
        return masks

    def choose_loci(
        self, loci: pd.DataFrame, missing: np.ndarray, variable: np.ndarray, dropped: Counter[str]
    ) -> np.ndarray:
        """Which loci pass, given the share of samples that each lacks and whether it varies."""
        keep = np.ones(len(loci), bool)

        def require(passed: np.ndarray, reason: str) -> None:
            dropped[reason] += int((keep & ~passed).sum())
            keep[~passed] = False

        if self.max_missing is not None:
            reason = f"missing in over {100 * self.max_missing:g}% of samples"
            require(missing <= self.max_missing + 1e-9, reason)
        if self.thin or self.one_per_locus:
            require(variable, "not variable, so passed over in thinning")
        if self.one_per_locus:
            best = _best_per_rad_locus(loci[keep].assign(missing=missing[keep]))
            require(loci.index.isin(best), "on a RAD locus with a better SNP")
        if self.thin:
            spaced = _spaced(loci[keep], self.thin)
            require(loci.index.isin(spaced), f"within {self.thin:,} bp of a kept SNP")
        return keep


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _without_thousands(match: re.Match[str]) -> str:
    return re.sub(r",(?=\d{3}(?!\d))", "", match[0])


@lru_cache(maxsize=4096)
def _allele_verdict(ref: str, alt: str) -> str | None:
    alleles = alt.split(",")
    while alleles and alleles[-1] in UNSEEN_ALLELES:
        alleles.pop()
    if not alleles:
        return "without an alternate allele"
    if len(alleles) > 1:
        return MULTIALLELIC
    return (
        None if all(len(base) == 1 and base.isalnum() for base in (ref, *alleles)) else "not SNPs"
    )


def _best_per_rad_locus(loci: pd.DataFrame) -> pd.Index:
    """Stacks and ipyrad name the RAD locus in ID if they had a reference, and else in CHROM."""
    tag = loci["id"].str.extract(r"^(\d+(?=[:_]\d+(?::[-+])?$)|loc\d+(?=_pos\d+))")[0]
    loci = loci.assign(tag=tag.fillna(""))
    positions = loci.groupby(["chrom", "tag"])["pos"]
    if (long := positions.max() - positions.min() > LONGEST_RAD_LOCUS).any():
        raise InputError(
            f"--one-per-locus needs RAD loci, but {long.idxmax()[0]} is a long sequence and the "
            "IDs name none; use --thin."
        )
    return loci.sort_values(["missing", "pos"]).drop_duplicates(["chrom", "tag"]).index


def _spaced(loci: pd.DataFrame, distance: int) -> list[int]:
    ordered = loci.sort_values(["chrom", "pos"])
    kept, last_chrom, last_pos = [], None, 0
    columns = (ordered.index, ordered["chrom"], ordered["pos"])
    for index, chrom, pos in zip(*(column.tolist() for column in columns), strict=True):
        if chrom != last_chrom or pos - last_pos >= distance:
            kept.append(index)
            last_chrom, last_pos = chrom, pos
    return kept
