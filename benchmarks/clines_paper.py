"""The simulations of Gompert, DeRaad and Buerkle (2024), sections 2.3.1 and 2.3.2.

Run with the number of replicates as an argument; the paper has 50. As there, parental
frequencies are known, so are the indexes for clines, and intervals hold 90%.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import logit

import jhz
from benchmarks.common import show
from jhz.cli.common import cache_compiled_code
from jhz.simulate import reads, simulate_zone
from jhz.simulate.clines import simulate_clines

VARIABILITY = {"low": (0.2, 0.5), "moderate": (0.4, 0.8), "high": (0.6, 1.2)}
PUBLISHED = {"low": "0.20, 0.47", "high": "0.50, 1.09", (0.1, 0): "0.39, 0.58"}


def score(table, name, truth, transform=lambda values: values):
    middle, low, high = (transform(table[name + end].to_numpy()) for end in ("", "_lo", "_hi"))
    covered = (low - 1e-3 <= truth) & (truth <= high + 1e-3)  # A pure individual is at the bound.
    return {f"{name} MAE": np.abs(middle - truth).mean(), f"{name} cover": covered.mean()}


def individuals(replicate):
    """One deme of 500 for 200 generations, with 510 loci on 10 chromosomes."""
    settings = {"demes": 1, "deme_size": 500, "generations": 200, "migration": 0.1}
    zone = simulate_zone(**settings, loci=510, sampled=50, references=0, depth=0, seed=replicate)
    rng = np.random.default_rng(replicate)
    for difference in (1, 0.5, 0.1):
        frequencies = np.tile(0.5 + np.array([-0.5, 0.5]) * difference, (510, 1))
        genotypes = reads.genotypes_from_ancestry(rng, zone.ancestry, frequencies)
        for depth in (0, 7):
            seen = reads.sample_reads(rng, genotypes, depth) if depth else genotypes
            data = reads.as_data(seen, zone.loci, zone.samples)
            found = jhz.fit_ancestry(data, frequencies=frequencies, level=0.9).individuals
            scores = (score(found, name, zone.individuals[name]) for name in ("h", "q10"))
            yield {"difference": difference, "depth": depth} | next(scores) | next(scores)


def clines(rng, sds, least_difference, depth, **options):
    """100 loci in 50 hybrids."""
    difference = rng.uniform(least_difference, 1, 100)
    p0 = rng.uniform(0, 1 - difference)
    frequencies = np.c_[p0, p0 + difference].clip(0, 1)
    truths = (rng.normal(0, sd, 100) for sd in sds)
    data, truth = simulate_clines(
        rng, rng.uniform(size=50), frequencies, *truths, references=0, depth=depth
    )
    known = jhz.fit_ancestry(data, frequencies=frequencies, hybrid_index=truth.h, level=0.9)
    fit = jhz.fit_clines(data, known, **options)
    return (
        {name: fit.summary[name] for name in ("sigma_gradient", "sigma_center")}
        | score(fit.loci, "gradient", truth.log_gradient, np.log10)
        | score(fit.loci, "center", truth.logit_center, logit)
    )


def main(replicates=50):
    cache_compiled_code()
    rng = np.random.default_rng(0)
    rows = pd.DataFrame([row for k in range(replicates) for row in individuals(k)])
    show(
        "2.3.1 (depth 0 is known genotypes). Published at a difference of 0.1: MAE under 0.14 for "
        "h and 0.17 for Q10; coverage 90% or more.",
        rows.groupby(["difference", "depth"], sort=False).mean().reset_index(),
    )

    def mean(*arguments, **options):
        runs = pd.DataFrame([clines(rng, *arguments, **options) for _ in range(replicates)])
        return runs.mean().to_dict()

    rows = [
        {"true SDs": sds, "published": PUBLISHED.get(name, "")} | mean(sds, 1, 0)
        for name, sds in VARIABILITY.items()
    ]
    show("2.3.2, variability among loci. MAEs are of log10 v and logit c.", rows)
    rows = [
        {"least difference": least, "depth": depth, "published": PUBLISHED.get((least, depth), "")}
        | mean((0.3, 0.7), least, depth)
        for least in (1, 0.5, 0.1)
        for depth in (0, 7)
    ]
    show("2.3.2, markers, with true SDs of 0.3 and 0.7. Published coverage: 80–88%.", rows)
    rows = [{"true SDs": sds} | mean(sds, 1, 0, hierarchical=False) for sds in VARIABILITY.values()]
    show("2.3.2, without the hierarchy.", rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
