"""The tables of an ancestry result, and the notes that they call for."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jhz.ancestry import parents as sources
from jhz.ancestry import sampled
from jhz.ancestry.cells import CHUNK, Batch, pieces
from jhz.ancestry.classes import CLASSES
from jhz.ancestry.markers import Markers
from jhz.data import observed
from jhz.errors import InputError, listing
from jhz.infer import engines
from jhz.infer.batch import map_chunks, map_pieces
from jhz.infer.diagnostics import warning
from jhz.results import beside, by_chain, estimate, summarise

_ADMIXED = 0.05  # A reference is flagged if this much of it is surely from the other source.


def count_loci(markers: Markers) -> tuple[np.ndarray, np.ndarray]:
    """How many autosomal markers have data in each sample, and whether any shows two copies."""
    rows, everyone = markers.rows[~markers.sex_linked], np.arange(len(markers.cells.source))
    counts, diploid = np.zeros(len(everyone), int), np.zeros(len(everyone), bool)
    for part in np.split(rows, range(CHUNK, len(rows), CHUNK)):
        cells = markers.cells.block(part, everyone)
        counts += observed(cells).sum(0)
        curvature = cells[:, ~diploid].astype(np.float32) @ np.array([0.5, -1, 0.5], np.float32)
        diploid[~diploid] = (np.abs(curvature) > 0.02).any(0)
    return counts, diploid


def individuals(
    markers: Markers,
    n_loci: np.ndarray,
    draws: dict[str, np.ndarray],
    classes: np.ndarray,
    known: np.ndarray | None,
    cuts: np.ndarray,
    checks: dict[str, Any],
) -> pd.DataFrame:
    samples, source = markers.cells.data.samples.reset_index(drop=True), markers.cells.source
    columns: dict[str, Any] = {"sample": samples["sample"], "population": samples["population"]}
    columns |= {"n_loci": n_loci} | summarise(draws, cuts)
    if known is not None:
        _check_direction(known, columns["h"])
        columns |= summarise({"h_estimated": draws["h"]}, cuts)
        unlisted = np.isnan(known) & (source >= 0)  # References keep their estimates.
        for name in ("h", "h_lo", "h_hi"):
            columns[name] = np.where(unlisted, columns[name], known)
    best = np.nan_to_num(classes).argmax(1)
    unclassified = np.isnan(classes[:, 0])
    columns["class"] = np.where(unclassified, "", np.array(CLASSES)[best])
    columns["class_prob"] = classes.max(1)
    columns |= {f"prob_{name}": classes[:, k] for k, name in enumerate(CLASSES)}
    deviation = draws["h"] - source[:, None, None]
    foreign = np.abs(deviation)
    columns["reference"] = source >= 0
    columns["admixed_reference"] = (source >= 0) & ((foreign > _ADMIXED).mean((1, 2)) > 0.99)
    table = pd.DataFrame(columns | checks)
    for name in samples.columns.drop(["sample", "population"]):
        free = name
        while free in table or str(free).startswith("h_joint"):
            free = f"input_{free}"
        table[free] = samples[name]
    return table


def _check_direction(known: np.ndarray, estimated: np.ndarray) -> None:
    both = np.isfinite(known + estimated)
    same, flipped = (np.sum((h - estimated)[both] ** 2) for h in (known, 1 - known))
    if both.sum() >= 5 and same > 3 * flipped + 0.04 * both.sum():
        raise InputError(
            "The given hybrid indexes run against those of the genotypes. h must be 0 in the "
            "first parent, so swap the parents."
        )


def remarks(individuals: pd.DataFrame) -> list[str]:
    cases = {
        "No informative locus has data for {}, so there is no estimate.": individuals.n_loci == 0,
        "Q and classes are blank for those with only haploid data: {}.": (
            (individuals.n_loci > 0) & individuals.q10.isna()
        ),
        "These reference samples look admixed, and may not belong in the parents: {}.": (
            individuals.admixed_reference
        ),
    }
    names = individuals["sample"]
    return [text.format(listing(names[who])) for text, who in cases.items() if who.any()]


def loci(
    markers: Markers, method: str, cuts: np.ndarray, seed: int
) -> tuple[pd.DataFrame, xr.Dataset, list[str]]:
    if markers.prior is None:
        known = (np.repeat(p[:, None], 3, axis=1) for p in markers.moments[:2])
        columns = _estimates(*known)
    elif method == "fast":
        cells = markers.cells
        batches = map(cells.batch, pieces(markers.rows, int((cells.source >= 0).sum())))
        columns = map_pieces(
            partial(_frequencies, markers.prior, cuts), batches, len(markers), None
        )
    else:
        result = sampled.sample_frequencies(method, markers, seed)
        draws = {"p0": result.values[..., 0], "p1": result.values[..., 1]}
        table = beside(markers.names, summarise(draws, cuts) | engines.diagnostics(result))
        posterior = by_chain(draws, "locus", np.arange(len(markers)))
        return table, posterior, warning("parental frequencies", result.converged)
    return beside(markers.names, columns), xr.Dataset(), []


def _frequencies(prior: np.ndarray, cuts: np.ndarray, batch: Batch) -> dict[str, np.ndarray]:
    def find(part: np.ndarray) -> np.ndarray:
        marginals = sources.marginals(*batch.rows(part).curves(), prior)
        return sources.quantiles(marginals, cuts).swapaxes(0, 1)

    return _estimates(*map_chunks(find, len(batch.cells), CHUNK, None).swapaxes(0, 1))


def _estimates(p0: np.ndarray, p1: np.ndarray) -> dict[str, np.ndarray]:
    return estimate("p0", p0) | estimate("p1", p1)
