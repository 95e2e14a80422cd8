"""Is recurrent admixture calibrated? Truths come from the prior and data from pedigrees.

python -m benchmarks.admixture_calibration [counts] [nuts] [histories] [genotypes]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import pandas as pd
from scipy.special import expit

import jhz
from benchmarks.common import show
from jhz.admixture import histories
from jhz.admixture.evidence import MIN_ESS, weigh
from jhz.admixture.posterior import Counts, LogDensity, Model
from jhz.ancestry import Choice, find_markers
from jhz.infer import nuts
from jhz.infer.batch import unit_keys
from jhz.infer.calibration import ranks, uniformity
from jhz.infer.target import Target
from jhz.simulate.admixture import admixed_ancestry, admixed_genotypes
from jhz.simulate.reads import write_vcf


def simulate(history, n_loci, replicates, n=100, **linkage):
    """Truths by name, and `[replicate, 2L + 1]` histograms."""
    rng = np.random.default_rng(n_loci)
    truth = histories.prior_draws(history, False, replicates, rng)
    histograms = []
    for seed, (stages, age) in enumerate(zip(*histories.stages(truth), strict=True)):
        counts = admixed_ancestry(stages, n, n_loci, age.astype(int), seed=seed, **linkage).sum(0)
        histograms.append(np.bincount(counts, minlength=2 * n_loci + 1))
    return truth, np.array(histograms, float)


@jax.enable_x64(True)
def by_importance(history, histograms):
    """`[replicate, draw]` values by name, and which fits converged."""
    model, rng = Model(histograms.shape[1] // 2), np.random.default_rng(0)
    fits = [weigh(model, history, Counts(row), seed=seed) for seed, row in enumerate(histograms)]
    draws = [fit.draws(1000, rng) for fit in fits]
    named = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
    return named, np.array([fit.ess >= MIN_ESS for fit in fits])


@jax.enable_x64(True)
def by_nuts(history, histograms):
    """As `by_importance`, with short chains from a start that knows nothing of the data."""
    units, span = len(histograms), histories.age_spans(history)[0][0]
    target = Target(
        LogDensity(Model(histograms.shape[1] // 2), history),
        Counts(histograms),
        np.zeros((units, 2)),
        np.tile(0.3 * np.eye(2), (units, 1, 1)),
        unit_keys(0, np.arange(units)),
        span,
    )
    result = nuts.sample(target, chains=2, draws=100, warmup=100, max_rhat=1.1, min_ess=30)
    cube = expit(np.moveaxis(result.values, -1, 0))
    return histories.parameters(history, cube, span), result.converged


def rank_table(truth, draws):
    """For each parameter, the p-value that ranks are uniform, and 90% intervals' coverage."""
    rng, rows = np.random.default_rng(0), []
    for name, true in truth.items():
        ties = 0.5 * (name == "generations")  # Whole numbers tie, and ties are broken at random.
        values = draws[name] + ties * rng.random(draws[name].shape)
        shares = ranks(values, true + ties * rng.random(len(true)))
        covered = np.mean(abs(shares - 0.5) < 0.45)
        rows.append({"parameter": name, "p": uniformity(shares), "covered": covered})
    return rows


def calibrate(engine, history, n_loci, replicates):
    truth, histograms = simulate(history, n_loci, replicates)
    draws, converged = engine(history, histograms)
    title = (
        f"{history} {engine.__name__}, L = {n_loci}: {converged.sum()} of {replicates} converged"
    )
    show(title, rank_table(truth, draws))


def vcf_intervals(truth, seed, n=100, morgans=1.0, unmapped=False, **markers):
    """90% intervals `[3, 2]` from a VCF of 2,000 SNPs on 20 chromosomes."""
    copies = admixed_ancestry(truth, n, 2000, chromosomes=20, morgans=morgans, seed=seed)
    observations, loci, samples = admixed_genotypes(copies, 20, missing=0.1, seed=seed, **markers)
    with TemporaryDirectory() as folder:
        write_vcf(Path(folder, "h.vcf"), observations, loci, list(samples["sample"]))
        data = jhz.read(Path(folder, "h.vcf"), samples=samples)
    found = find_markers(data, Choice(parents=("A", "B")))
    fit = jhz.fit_admixture(data, found, unmapped=unmapped, compare=False, level=0.9, seed=seed)
    return fit.parameters[["lo", "hi"]].to_numpy()


def genotypes(replicates=20):
    """Each case's truths are drawn from a Dirichlet distribution, the first four the prior."""
    cases = {
        "Fst 0.4, depth 4": ([1, 1, 1], {"fst": 0.4, "depth": 4}),
        "Fst 0.15, calls": ([1, 1, 1], {"fst": 0.15}),
        "Fst 1, 0.3 Morgans": ([1, 1, 1], {"fst": 1, "morgans": 0.3}),
        "Fst 0.6, miscalls": ([1, 1, 1], {"fst": 0.6, "error": 0.02, "dropout": 0.08}),
        "h near 0.9, 400 individuals": ([2, 4, 54], {"n": 400}),
        "h near 0.9, 400, unmapped": ([2, 4, 54], {"n": 400, "unmapped": True}),
    }
    for case, (name, (shape, options)) in enumerate(cases.items(), 10):
        truths = np.random.default_rng(case).dirichlet(shape, replicates)
        seeds = range(case * replicates, (case + 1) * replicates)
        lo, hi = np.array([vcf_intervals(*x, **options) for x in zip(truths, seeds, strict=True)]).T
        columns = {
            "parameter": list("abh"),
            "covered": ((lo <= truths.T) & (hi >= truths.T)).mean(1),
        }
        columns |= {"width": (hi - lo).mean(1), "bias": ((hi + lo) / 2 - truths.T).mean(1)}
        show(f"90% intervals from {replicates} VCFs: {name}", pd.DataFrame(columns))


def main(parts):
    for n_loci in (6, 200):
        if "counts" in parts:
            calibrate(by_importance, "constant", n_loci, 200)
        if "nuts" in parts:
            calibrate(by_nuts, "constant", n_loci, 100)
    if "histories" in parts:
        for history in ("pulse", "two-stage"):
            calibrate(by_importance, history, 6, 100)
    if "genotypes" in parts:
        genotypes()


if __name__ == "__main__":
    main(sys.argv[1:] or ("counts", "nuts", "histories", "genotypes"))
