"""From genotypes and ancestry to each locus's genomic cline."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jhz.ancestry import Ancestry
from jhz.ancestry.markers import Markers
from jhz.ancestry.sampled import check_size
from jhz.clines import genome, tables
from jhz.clines import groups as grouping
from jhz.clines.locus import Panel
from jhz.clines.posterior import MOST_LOCI_AT_ONCE, Plan, find_posterior
from jhz.data import UNPLACED, Data
from jhz.errors import InputError, check_choice, check_seed, listing
from jhz.infer.batch import serial_blas
from jhz.infer.engines import METHODS
from jhz.infer.workers import takes_client
from jhz.results import Result, described, probabilities, summarise
from jhz.tables import write_parquet

_VAGUE_SDS = (1.0, 3.0)
# With free indexes, a vague prior lets clines become steps and the indexes move to suit them.
_JOINT_HYPERPRIOR = (0.2, 1.0)
_SMALL_PANEL = 30  # A panel that is worth fewer diagnostic loci than this is fitted jointly.
_JOINT_LOCI, _JOINT_CELLS = 250, 40_000  # Past these it is slow, so it must be asked for.


@dataclass(kw_only=True, repr=False)
class Clines(Result):
    """Genomic clines, with the ancestry that they were fitted against.

    Attributes:
        individuals: as in `Ancestry`, with `h_joint` after a joint fit.
        loci: one row a marker.
        groups: one row a group of loci, if there are several.
        windows: one row a window of the genome that holds markers, if loci have positions.
        regions: one row a run of outliers, likewise. It is written as `outliers.bed`.
        frequency_prior: as in `Ancestry`.
        genotype_checksums: the `crc32` of each locus's genotypes, to recognise them by later.
    """

    ANALYSIS = "genomic clines"
    SUPERSEDES = (Ancestry.ANALYSIS,)
    TABLES = ("individuals", "loci", "groups", "windows")
    EXTRAS = ("loci.parquet", "outliers.bed")

    individuals: pd.DataFrame
    loci: pd.DataFrame
    groups: pd.DataFrame | None = None
    windows: pd.DataFrame | None = None
    regions: pd.DataFrame | None = None
    frequency_prior: xr.Dataset | None = None
    genotype_checksums: xr.Dataset | None = None

    def write_extras(self, folder: Path) -> None:
        write_parquet(self.loci, folder / "loci.parquet")
        if self.regions is not None:
            genome.write_bed(self.regions, folder / "outliers.bed")


@serial_blas
@takes_client
def fit_clines(
    data: Data,
    ancestry: Ancestry,
    *,
    method: str = "fast",
    groups: str | os.PathLike[str] | pd.DataFrame | Sequence[str] | np.ndarray | None = None,
    hierarchical: bool = True,
    sigma_gradient: float | None = None,
    sigma_center: float | None = None,
    estimate_means: bool | None = None,
    hyperprior_sd: float | None = None,
    subset: int = 4096,
    sum_to_zero: bool = False,
    joint: bool | None = None,
    fdr: float = 0.05,
    keep_draws: bool = False,
    window: int = 100_000,
    level: float | None = None,
    seed: int | None = None,
    client: Any = None,
) -> Clines:
    """Fit a cline to each informative locus, in the samples that are not references.

    Args:
        data: from `jhz.read`. It may hold other loci than those that `ancestry` came from.
        ancestry: from `fit_ancestry`. It gives the indexes, the parents and the choice of markers.
        method: "fast" (importance sampling, then NUTS where that fails), "nuts" or "vi".
        groups: loci that share means and SDs: "chrom", a BED file, or a label for each locus of
            `data`. Sex-linked loci are a group anyway.
        hierarchical: if False, each locus has a vague prior of its own.
        sigma_gradient: fixes the SD of log10 v; give `sigma_center` too.
        sigma_center: fixes the SD of logit c.
        estimate_means: of log10 v and logit c. By default they are 0 unless there are groups.
        hyperprior_sd: of the normal priors on the SDs and on estimated means. By default 2 or,
            in a joint fit, 0.2 for the gradient and 1 for the centre.
        subset: the most loci of a group, chosen at random, that its SDs are estimated from.
        sum_to_zero: shift log10 v and logit c so that each averages 0 over loci.
        joint: sample the indexes with the clines. The default is to where a panel is so small
            that they are uncertain.
        fdr: the expected share of false calls among the loci called outliers.
        keep_draws: of each locus on the fast path. The other methods always keep them.
        window: the length in bases of the windows that loci are summarised in.
        level: the probability that each interval holds; by default that of `ancestry`.
        seed: by default that of `ancestry`.
        client: of a Dask cluster, to spread the loci over.
    """
    settings = {k: v for k, v in locals().items() if k not in ("data", "ancestry", "client")}
    if not isinstance(ancestry, Ancestry):
        raise InputError(f"ancestry must come from fit_ancestry, and is {type(ancestry).__name__}.")
    earlier = ancestry.summary["settings"]
    level, seed = (earlier[k] if settings[k] is None else settings[k] for k in ("level", "seed"))
    cuts, sd = probabilities(level), check_settings(**settings)
    check_seed(seed)
    markers = ancestry.markers(data)
    if keep_draws or method != "fast":
        check_size(len(markers))
    group, names = grouping.assign(markers, groups)
    if estimate_means is None:
        estimate_means = len(names) > 1 and hierarchical
    columns, rows, notes = _hybrids(markers, ancestry)
    h = ancestry.individuals["h"].to_numpy()[rows]
    panel = Panel(markers, columns, h, group, seed)
    h_draws, remarks = _indexes_to_sample(panel, ancestry, rows, joint)
    if hyperprior_sd is not None:
        panel = replace(panel, hyperprior_sd=(hyperprior_sd, hyperprior_sd))
    elif h_draws is not None:
        panel = replace(panel, hyperprior_sd=_JOINT_HYPERPRIOR)
    plan = Plan(method, sd, estimate_means, subset, sum_to_zero, keep_draws, h_draws)
    found = find_posterior(panel, plan, cuts)
    notes += markers.notes + remarks + found.notes

    loci, share = tables.loci_table(panel, found, names, fdr if hierarchical else None)
    overall = grouping.named_draws(found.overall)
    individuals = ancestry.individuals_at(level)
    if found.h is not None:
        for name, values in summarise({"h_joint": found.h}, cuts).items():
            individuals[name] = pd.Series(values, individuals.index[rows])
    settings |= {"level": level, "seed": seed, "estimate_means": estimate_means}
    settings |= {"groups": described(groups), "joint": h_draws is not None}
    settings["hyperprior_sd"] = panel.hyperprior_sd
    counts = markers.counts | {
        "hybrids_in_clines": len(columns),
        "methods": loci["method"].value_counts().to_dict(),
        "differs_from_average": loci["differs_from_average"].sum(),
        "outliers": loci["outlier"].sum(),
        "heterozygosity_misfits": (loci["het_p"] < tables.HET_P).sum(),
    }
    summary = summarise(overall, cuts) | {"outlier_share": share, "sampler": found.evidence}
    summary |= ancestry.summary | {
        "counts": ancestry.summary["counts"] | counts,
        "settings": earlier | {"ancestry_method": earlier["method"]} | settings,
        "notes": list(dict.fromkeys(ancestry.summary["notes"] + notes + tables.misfit(loci))),
    }
    placed = (loci["chrom"] != UNPLACED).any()
    checksums = data.compute_checksums(markers.rows, individuals["sample"])
    return Clines(
        summary=summary,
        posterior=tables.draws(ancestry, found, overall, names, rows),
        individuals=individuals,
        loci=loci,
        groups=grouping.compare(found.hierarchy, loci, names, cuts) if len(names) > 1 else None,
        windows=genome.windows(loci, window) if placed else None,
        regions=genome.regions(loci, window) if placed and hierarchical else None,
        frequency_prior=ancestry.frequency_prior,
        genotype_checksums=xr.Dataset({"crc32": ("locus", checksums)}),
    )


def check_settings(
    method: str,
    hierarchical: bool,
    sigma_gradient: float | None,
    sigma_center: float | None,
    hyperprior_sd: float | None,
    subset: int,
    fdr: float,
    window: int,
    **others: Any,
) -> np.ndarray | None:
    """Refuse settings of `fit_clines` that are wrong for any data. Returns any fixed SDs."""
    check_choice("method", method, METHODS)
    if not 0 < fdr < 1:
        raise InputError(f"The false discovery rate must be between 0 and 1, not {fdr}.")
    if hyperprior_sd is not None and not 0.01 <= hyperprior_sd <= 10:
        raise InputError(f"The hyperprior's SD must be from 0.01 to 10, not {hyperprior_sd}.")
    if not 1 <= window <= 10**10:
        raise InputError(f"The window must be from 1 to 10 billion bases, not {window}.")
    if not 10 <= subset <= 100_000:
        raise InputError(f"The subset must be from 10 to 100,000 loci, not {subset}.")
    if sigma_gradient is None and sigma_center is None:
        return None if hierarchical else np.array(_VAGUE_SDS, np.float32)
    if sigma_gradient is None or sigma_center is None:
        raise InputError("Fix the SDs of both the gradient and the centre, or of neither.")
    if not (0.003 <= sigma_gradient <= 3 and 0.003 <= sigma_center <= 10):
        raise InputError("A fixed SD must be from 0.003 to 3 (gradient) or to 10 (centre).")
    return np.array([sigma_gradient, sigma_center], np.float32)


def _hybrids(markers: Markers, ancestry: Ancestry) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The hybrids' places in the data and in `ancestry.individuals`, and a note of any left out."""
    names = markers.cells.data.samples["sample"]
    rows = pd.Index(ancestry.individuals["sample"]).get_indexer(names)
    indexed = (rows >= 0) & ancestry.individuals["h"].notna().to_numpy()[rows]
    candidates = markers.cells.source < 0
    columns = np.flatnonzero(candidates & indexed)
    if not len(columns):
        raise InputError(
            "Clines need samples besides the two parents', each with a hybrid index, and there "
            "are none. `jhz ancestry` needs only the parents."
        )
    lost = names[candidates & ~indexed]
    notes = [f"Clines leave out those with no hybrid index: {listing(lost)}."] if len(lost) else []
    return columns, rows[columns], notes


def _indexes_to_sample(
    panel: Panel, ancestry: Ancestry, rows: np.ndarray, joint: bool | None
) -> tuple[np.ndarray | None, list[str]]:
    """The hybrids' draws of h if the fit is to be joint, and a note if it should be and cannot."""
    given = ancestry.summary["settings"]["hybrid_index"] is not None
    if joint and given:
        raise InputError("A joint fit estimates the hybrid indexes, so it cannot take known ones.")
    if joint and len(panel) > 5 * MOST_LOCI_AT_ONCE:
        raise InputError(f"A joint fit takes at most {5 * MOST_LOCI_AT_ONCE:,} loci.")
    if joint is False or given or ancestry.posterior is None:
        return None, []
    draws = np.moveaxis(ancestry.posterior["h"].to_numpy()[..., rows], -1, 0).reshape(len(rows), -1)
    if joint:
        return draws, []
    if 2 * _SMALL_PANEL * draws.var(1).mean() <= (draws * (1 - draws)).mean():
        return None, []
    small = len(panel) <= _JOINT_LOCI and len(panel) * len(rows) <= _JOINT_CELLS
    if small and np.array_equal(panel.markers.names, ancestry.loci[["chrom", "pos", "id"]]):
        return draws, []
    return None, [
        "The hybrid indexes are uncertain, yet were taken as known. A joint fit (--joint) would "
        "allow for that, slowly at this size."
    ]
