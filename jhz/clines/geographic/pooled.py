"""The default model from end to end: the hierarchy, each locus, and whether the loci agree."""

from typing import Any

import numpy as np
from scipy.special import expit

from jhz.clines.geographic import agreement, prior
from jhz.clines.geographic.hierarchy import learn
from jhz.clines.geographic.loci import CERTAIN, MIN_ESS, posteriors
from jhz.clines.geographic.points import Loci
from jhz.clines.geographic.scale import Scale, interval

MOST_ALLELES = 10_000
"""Larger samples from a site are scaled down to this, which float32 can still resolve."""


def fit_pooled(
    scale: Scale, loci: Loci, cuts: np.ndarray, tests: bool, seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The loci's columns and the summary."""
    shrink = MOST_ALLELES / np.maximum(loci.n, MOST_ALLELES)
    loci = loci._replace(count=loci.count * shrink, n=loci.n * shrink)
    copies = 8 if len(loci.n) <= 32 else 2 if len(loci.n) <= 256 else 1
    hierarchy = learn(scale.x, loci, copies, seed)
    found = posteriors(scale.x, loci, hierarchy, cuts, copies)
    flat = found.cline_probability < CERTAIN
    q = np.where(flat[:, None, None], np.nan, found.quantiles).swapaxes(0, 1)
    left, right = scale.sides(*expit(q[2:4]))
    drift = prior.drift(found.quantiles[:, 4, 0])
    columns = {
        **interval("center", scale.place(q[0])),
        **interval("width", scale.span(q[1])),
        "flat": flat,
        "cline_probability": found.cline_probability,
        **interval("left", left),
        **interval("right", right),
        **interval("displacement", scale.shift(q[5])),
        **interval("width_ratio", np.exp(q[6])),
        "outlier_probability": np.where(flat, np.nan, found.outlier_probability),
        "drift": np.where(flat, np.nan, drift),
        "ess": np.where(flat, np.nan, found.ess),
        "converged": flat | (found.ess >= MIN_ESS),
    }

    main = np.quantile(hierarchy.draws, cuts, axis=0).T
    summary = interval("drift", prior.drift(main[prior.DRIFT])) | {"ess": hierarchy.ess}
    clinal = np.flatnonzero(~flat)
    if len(clinal):
        summary |= interval("center", scale.place(main[prior.CENTER]))
        summary |= interval("width", scale.span(main[prior.WIDTH]))
    if len(clinal) > 1:
        summary |= interval("center_sd", scale.span(main[prior.CENTER_SD]))
        summary |= interval("log_width_sd", np.exp(main[prior.WIDTH_SD]))
    if len(clinal) > 1 and tests:
        # The largest changes of frequency say most about centre and width.
        change = np.abs(left[clinal, 0] - right[clinal, 0])
        rows = clinal[np.argsort(-change, kind="stable")[: agreement.MOST_LOCI]]
        clines = np.c_[q[0, rows, 0], q[1, rows, 0], expit(q[2:4, rows, 0]).T]
        error = hierarchy.draws[:, prior.DRIFT].std()
        arrays = loci.count[rows], loci.n[rows], clines, drift[rows]
        summary |= agreement.agreement(scale, *arrays, error, seed)
    return columns, summary
