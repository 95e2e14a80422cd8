"""The data and draws behind one locus's figure.

A result seldom keeps each locus's draws, so they are made again from that locus's data, with the
hierarchy held at its estimates.
"""

import warnings
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import expit, logit

from jhz.ancestry import Choice, Markers, find_markers, with_error
from jhz.ancestry.parents import angles_at, frequency
from jhz.clines.geographic.adapt import explore
from jhz.clines.likelihood import genotype_log_likelihood
from jhz.data import Data
from jhz.errors import InputError
from jhz.infer.batch import take
from jhz.plot.canvas import stored
from jhz.plot.clines import hybrids
from jhz.plot.locus import locus_name

_NAMES = ("center", "gradient", "p0", "p1")


def check_priors(result: Any) -> None:
    """Refuse a result that has neither draws, nor known frequencies, nor their prior."""
    if "center" not in result.posterior and (result.loci["p0_hi"] > result.loci["p0_lo"]).any():
        stored(result, "frequency_prior", "the priors that a locus's band needs")


def locus_posterior(
    result: Any, index: int, data: Data
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """The hybrids' indexes, their `[sample, 3]` cells, and draws of the locus's parameters."""
    check_priors(result)
    row, samples = result.loci.iloc[index], hybrids(result)
    markers = _marker(result, row, data)
    cells = markers.cells.block(markers.rows, result.individuals.index.get_indexer(samples.index))[
        0
    ]
    h = samples["h_joint" if "h_joint" in samples else "h"].to_numpy()
    if "center" in result.posterior:
        kept = result.posterior.isel(locus=index)
        return h, cells, {name: kept[name].to_numpy().ravel() for name in _NAMES}
    return h, cells, _draw(result, row, markers, h, cells)


def _find_fitted_row(result: Any, row: pd.Series, data: Data) -> np.ndarray:
    """The locus's `[1]` row in `data`. Refuses genotypes other than those that were fitted."""
    loci, samples, name = data.loci, result.individuals["sample"], locus_name(row)
    same = (loci["chrom"] == row["chrom"]) & (loci["pos"] == row["pos"]) & (loci["id"] == row["id"])
    if not len(rows := np.flatnonzero(same)):
        raise InputError(f"These are not the data that were fitted: they lack {name}.")
    if not samples.isin(data.samples["sample"]).any():
        raise InputError("These are not the data that were fitted: their samples have other names.")
    if result.genotype_checksums is None:
        warnings.warn(
            "This result has no checksums of its genotypes, so jhz cannot tell whether they have "
            "changed since the fit; run the analysis again to store them.",
            stacklevel=2,
        )
        return rows[:1]
    fitted = np.isin(data.compute_checksums(rows, samples), result.genotype_checksums["crc32"])
    if not fitted.any():
        raise InputError(
            f"These are not the data that were fitted: the genotypes of {name} in "
            f"{data.report.get('source', 'them')} have changed. Give the original genotypes and "
            "sample table, or run the analysis again."
        )
    return rows[fitted][:1]


def _marker(result: Any, row: pd.Series, data: Data) -> Markers:
    """The locus, with its ploidy and the sources' frequencies as the fit saw them."""
    rows, settings = _find_fitted_row(result, row, data), result.summary["settings"]
    known = (settings["frequencies"] or settings["plug_in"]) and data.kind != "ancestry"
    choice = Choice(
        parents=settings["parents"],
        frequencies=np.array([[row["p0"], row["p1"]]]) if known else None,
        min_afd=0,
        error_rate=settings["error_rate"],
        z_chrom=[name for name in settings["z_chrom"] if name == row["chrom"]],
        x_chrom=[name for name in settings["x_chrom"] if name == row["chrom"]],
    )
    prior = getattr(result, "frequency_prior", None)
    # Reading only this locus leaves out the samples that have no data at it.
    cells = data.select_cells(rows, result.individuals["sample"])
    one = replace(data, likelihoods=cells, loci=data.loci.iloc[rows], samples=result.individuals)
    return find_markers(one, choice, None if prior is None else prior["mass"].to_numpy())


def _draw(
    result: Any, row: pd.Series, markers: Markers, h: np.ndarray, cells: np.ndarray
) -> dict[str, np.ndarray]:
    """Points are log10 v, logit c, and two standard normals that place the frequencies."""
    group = result.summary
    if result.groups is not None:
        group = result.groups.set_index("group").loc[row["group"]]
    mean = np.array([group["mean_gradient"], group["mean_center"], 0, 0])
    sd = np.array([group["sigma_gradient"], group["sigma_center"], 1, 1])

    def frequencies(x: Any) -> Any:
        if markers.angles is None:
            return [jnp.full(x.shape[1], p[0]) for p in markers.moments[:2]]
        return [frequency(angle) for angle in angles_at(take(markers.angles, 0), x[2:])]

    @jax.jit
    def evaluate(x: Array) -> tuple[Array, Any]:
        p = frequencies(x)
        parameters = (value[:, None] for value in (x[0], x[1], *p))
        likelihoods = with_error(cells, markers.cells.error_rate)
        return genotype_log_likelihood(*parameters, h, likelihoods), p  # type: ignore[call-arg]

    def log_density(points: np.ndarray) -> np.ndarray:
        return np.asarray(evaluate(points.T)[0]) - (((points - mean) / sd) ** 2).sum(1) / 2

    start = np.array(
        [np.log10(row["gradient"]), logit(np.clip(row["center"], 1e-6, 1 - 1e-6)), 0, 0]
    )
    x = explore(log_density, start, np.diag(sd**2), np.random.default_rng(0), 4096, 12).draws.T
    p0, p1 = np.asarray(evaluate(x)[1])
    return {"center": expit(x[1]), "gradient": 10 ** np.minimum(x[0], 8), "p0": p0, "p1": p1}
