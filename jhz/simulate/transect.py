"""Allele counts along a transect, drawn from known clines."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit


def simulate_counts(
    distance: ArrayLike,
    center: ArrayLike,
    width: ArrayLike,
    left: ArrayLike = 0.0,
    right: ArrayLike = 1.0,
    *,
    n: ArrayLike = 40,
    drift: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """A table of `locus, site, distance, count, n`, as `jhz.fit_geoclines` takes it.

    Args:
        distance: of each site.
        center: of each locus's sigmoid; this and the next three may be one value for all loci.
        width: of each.
        left: its frequency at small distances.
        right: its frequency at large distances.
        n: alleles sampled at every site, or at each.
        drift: the Fst with which sites' frequencies scatter about the cline.
        seed: one seed gives one table.
    """
    rng, x = np.random.default_rng(seed), np.asarray(distance, float)
    c, w, a, b = (np.reshape(v, (-1, 1)) for v in np.broadcast_arrays(center, width, left, right))
    p = (a + (b - a) * expit(4 * (x - c) / w)).clip(1e-12, 1 - 1e-12)
    if drift:
        p = rng.beta(p * (1 / drift - 1), (1 - p) * (1 / drift - 1))
    sizes = np.broadcast_to(np.asarray(n, int), p.shape)
    return pd.DataFrame(
        {
            "locus": np.repeat([f"snp{i + 1}" for i in range(len(p))], len(x)),
            "site": np.tile([f"site{i + 1}" for i in range(len(x))], len(p)),
            "distance": np.tile(x, len(p)),
            "count": rng.binomial(sizes, p).ravel(),
            "n": sizes.ravel(),
        }
    )
