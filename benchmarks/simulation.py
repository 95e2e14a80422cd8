"""The simulator against theory, and section 2.3.3 of Gompert et al. (2024) repeated with it."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import jhz
from benchmarks.common import show, timed
from jhz.simulate import simulate_zone

TRUTH = {"depth": 0, "references": 0, "fst": 1}
ARCHITECTURES = {
    "neutral": {},
    "oligogenic": {"underdominant": 2, "selection": 0.3},
    "weak polygenic": {"underdominant": 50, "selection": 0.005},
    "strong polygenic": {"underdominant": 50, "selection": 0.01},
}


def deme_means(**settings):
    """`[locus, deme]` ancestry of every adult."""
    zone = simulate_zone(sampled=settings["deme_size"], **TRUTH, **settings)
    return zone.ancestry.reshape(len(zone.loci), settings["demes"], -1).mean(2) / 2


def theory():
    rows = []

    def compare(quantity, expected, values):
        error = np.std(values, ddof=1) / len(values) ** 0.5
        rows.append({"": quantity, "theory": expected, "simulated": np.mean(values), "SE": error})

    for t in (10, 40, 100):
        settings = {"demes": 1, "deme_size": 20, "migration": 0, "loci": 200, "chromosomes": 200}
        runs = (deme_means(**settings, generations=t, seed=seed) for seed in range(30))
        found = [(2 * p * (1 - p)).mean() for p in runs]
        compare(f"heterozygosity, N = 20, t = {t}", 0.5 * (1 - 1 / 40) ** t, found)
    for t in (25, 100, 225):
        settings = {"demes": 50, "deme_size": 200, "migration": 0.2, "loci": 64}
        runs = (deme_means(**settings, generations=t, seed=seed) for seed in range(5))
        found = [np.sqrt(2 * np.pi * np.diff(p.mean(0)) @ np.arange(-24, 25) ** 2) for p in runs]
        compare(f"neutral width, m = 0.2, t = {t}", np.sqrt(2 * np.pi * 0.2 * t), found)
    for s in (0.05, 0.1, 0.2):
        settings = {"demes": 30, "deme_size": 500, "migration": 0.4, "generations": 200}
        settings |= {"loci": 1, "chromosomes": 1, "underdominant": 1, "selection": s}
        runs = (deme_means(**settings, seed=seed) for seed in range(8))
        found = [4 * (p * (1 - p)).sum() for p in runs]
        compare(f"tension zone's width, m = 0.4, s = {s}", np.sqrt(8 * 0.4 / s), found)
    show("The simulator against theory", rows)


def replicate(architecture, seed, generations=5000):
    """One zone of the paper's design, fitted as there with known indexes and frequencies.

    The paper's migration rate of 0.05 between neighbours is taken as the share from both together.
    """
    design = {"demes": 15, "deme_size": 100, "migration": 0.05, "loci": 251, "chromosomes": 1}
    zone = simulate_zone(
        **design,
        **ARCHITECTURES[architecture],
        **TRUTH,
        generations=generations,
        sampled=100,
        seed=seed,
    )
    h = zone.individuals["h"].to_numpy()
    taken = np.sort(np.random.default_rng(seed).choice(len(h), 100, replace=False))
    data = zone.data
    samples = data.samples.iloc[taken].reset_index(drop=True)
    data = replace(data, likelihoods=data.likelihoods[:, taken], samples=samples)
    known = zone.loci[["p0", "p1"]].to_numpy().clip(0.001, 0.999)
    fit = jhz.fit_clines(data, jhz.fit_ancestry(data, frequencies=known, hybrid_index=h[taken]))

    # With no selection, the distances are from where the polygenic loci would be.
    count = ARCHITECTURES[architecture].get("underdominant", 50)
    selected = (2 * np.arange(count) + 1) * 251 // (2 * count)
    away = np.abs(np.arange(251)[:, None] - selected).min(1)
    loci, by_deme = fit.loci, h.reshape(15, -1).mean(1)
    return {
        "architecture": architecture,
        "width in demes": 4 * (by_deme * (1 - by_deme)).sum(),
        "sigma_gradient": fit.summary["sigma_gradient"],
        "sigma_center": fit.summary["sigma_center"],
        "v differs": ((loci["gradient_lo"] > 1) | (loci["gradient_hi"] < 1)).mean(),
        "r(log v)": np.corrcoef(away, np.log(loci["gradient"]))[0, 1],
        "r(|logit c|)": np.corrcoef(away, np.abs(np.log(1 / loci["center"] - 1)))[0, 1],
    }


def architectures():
    runs = pd.DataFrame(replicate(name, seed) for name in ARCHITECTURES for seed in range(10))
    groups = runs.groupby("architecture", sort=False)
    for statistic in ("mean", "min", "max"):
        show(f"Ten replicates: {statistic}", groups.agg(statistic).reset_index())


def speed():
    rows = []
    for settings in ({}, {"loci": 100_000}, {"generations": 2000}):
        with timed() as timing:
            simulate_zone(**settings)
        rows.append({"settings": settings or "defaults", "wall": timing.wall, "cpu": timing.cpu})
    show("Seconds", rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("theory", "architectures", "speed"):
        globals()[name]()
