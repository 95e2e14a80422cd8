"""Draw data from the genomic cline model itself, so that every parameter has a known truth.

This shares no code with the likelihood: it uses the paper's form of the cline, in v and u.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jhz.data import Data
from jhz.simulate import reads


class Truth(NamedTuple):
    """What generated a data set. `h` covers every sample, references included."""

    h: np.ndarray
    frequencies: np.ndarray
    log_gradient: np.ndarray
    logit_center: np.ndarray
    ancestry: np.ndarray
    observations: np.ndarray


def simulate_clines(
    rng: np.random.Generator,
    h: np.ndarray,
    frequencies: np.ndarray,
    log_gradient: np.ndarray,
    logit_center: np.ndarray,
    *,
    references: int = 10,
    depth: float = 0,
) -> tuple[Data, Truth]:
    """Unlinked loci in `hybrid`s with indexes `h`, then `references` each of `west` and `east`.

    `frequencies` is `[locus, 2]`. A `depth` of 0 gives calls.
    """
    populations = ["hybrid"] * len(h) + ["west"] * references + ["east"] * references
    h = np.concatenate([h, np.zeros(references), np.ones(references)])
    v = 10.0 ** log_gradient[:, None]
    with np.errstate(divide="ignore"):
        first, second = v * np.log(h), v * np.log1p(-h) + v * logit_center[:, None]
    ancestry = rng.binomial(2, np.exp(first - np.logaddexp(first, second))).astype(np.int8)
    observations = reads.genotypes_from_ancestry(rng, ancestry, frequencies)
    if depth:
        observations = reads.sample_reads(rng, observations, depth)
    number = np.arange(len(frequencies))
    loci = pd.DataFrame(
        {
            "chrom": [f"chr{k}" for k in 1 + number * 20 // len(number)],
            "pos": 1 + number * 1000,
            "id": [f"snp{k + 1}" for k in number],
        }
    )
    samples = pd.DataFrame({"sample": [f"s{k + 1}" for k in range(len(h))]})
    data = reads.as_data(observations, loci, samples.assign(population=populations))
    return data, Truth(h, frequencies, log_gradient, logit_center, ancestry, observations)
