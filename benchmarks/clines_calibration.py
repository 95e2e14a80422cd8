"""Simulation-based calibration of ancestry and clines, and the error rates of the calls.

Arguments name the parts to run: `individuals`, `frequencies`, `loci`, `hierarchy`, `joint`,
`outliers`, `classes`. A p-value is that of uniform ranks; `covered` is for 90% intervals.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import jhz
from benchmarks.common import show
from jhz.cli.common import cache_compiled_code
from jhz.infer.calibration import ranks, uniformity
from jhz.infer.engines import METHODS
from jhz.simulate import reads, simulate_zone
from jhz.simulate.clines import simulate_clines

PARENTS = ("west", "east")
SDS = {"sigma_gradient": 0.3, "sigma_center": 0.7}


def rank(fit, name, truth):
    draws = fit.posterior[name].to_numpy()
    return ranks(np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0), np.atleast_1d(truth))


def verdict(shares):
    return {"n": len(shares), "p": uniformity(shares), "covered": np.mean(abs(shares - 0.5) < 0.45)}


def distinct(rng, n_loci):
    return np.c_[rng.uniform(0, 0.3, n_loci), rng.uniform(0.7, 1, n_loci)]


def individuals(method, n=200, wrong=False):
    """Ranks of h and Q drawn from their priors. The wrong model takes markers as diagnostic."""
    rng = np.random.default_rng(1)
    frequencies, h, flat = distinct(rng, 40), rng.beta(0.5, 0.5, n), np.zeros(40)
    of_h, _ = simulate_clines(rng, h, frequencies, flat, flat, references=0, depth=3)
    q = rng.dirichlet([0.5] * 3, n)
    ancestry = (rng.random((40, n, 1)) > q.cumsum(1)[:, :2]).sum(-1)
    seen = reads.sample_reads(rng, reads.genotypes_from_ancestry(rng, ancestry, frequencies), 3)
    of_q = reads.as_data(seen, of_h.loci, of_h.samples)
    given = frequencies.round() if wrong else frequencies
    first, second = (jhz.fit_ancestry(d, frequencies=given, method=method) for d in (of_h, of_q))
    return {"h": rank(first, "h", h)} | {
        name: rank(second, name, q[:, k]) for k, name in enumerate(("q00", "q10", "q11"))
    }


def frequencies(method, n=300, wrong=False):
    """Frequencies from Beta(½, ½), their prior under `plug_in`. The wrong model misreads depth."""
    rng = np.random.default_rng(2)
    truth, flat = rng.beta(0.5, 0.5, (n, 2)), np.zeros(n)
    data, made = simulate_clines(rng, rng.uniform(size=8), truth, flat, flat, depth=3)
    if wrong:
        data = reads.as_data(data.likelihoods.argmax(-1), data.loci, data.samples)
    settings = {"plug_in": True, "min_afd": 0, "method": method}
    if method != "fast":
        fit = jhz.fit_ancestry(data, PARENTS, **settings)
        rows = fit.markers(data).rows
        return {name: rank(fit, name, truth[rows, k]) for k, name in enumerate(("p0", "p1"))}
    markers = jhz.fit_ancestry(data, PARENTS, **settings).markers(data)
    parents, cuts = jhz.ancestry.parents, (np.arange(200) + 0.5) / 200
    marginals = parents.marginals(*markers.cells.curves(markers.rows), markers.prior)
    found = parents.quantiles(marginals, cuts)
    return {f"p{k}": ranks(found[k], made.frequencies[markers.rows, k]) for k in (0, 1)}


def loci(method, n=600, wrong=False):
    """Clines under their true SDs, with 10 references a side. The wrong model is the plug-in."""
    rng = np.random.default_rng(3)
    sources = reads.source_frequencies(rng, 2 * n, 0.6)
    clines = [rng.normal(0, sd, 2 * n) for sd in SDS.values()]
    data, truth = simulate_clines(rng, rng.uniform(size=96), sources, *clines, depth=4)
    known = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h, plug_in=wrong)
    fit = jhz.fit_clines(data, known, method=method, keep_draws=True, **SDS)
    rows = known.markers(data).rows
    return {
        "gradient": rank(fit, "gradient", 10 ** clines[0][rows]),
        "center": rank(fit, "center", expit(clines[1][rows])),
    }


def hierarchy(method, wrong=False, joint=False):
    """SDs from their half-normal prior, 12 loci each time. The wrong model shuffles h.

    The default scale of 2 draws many clines that are steps, on which NUTS takes minutes, so the
    samplers are calibrated under a scale of 0.4.
    """
    scale = 2 if method == "fast" else 0.4
    rng = np.random.default_rng(4)
    found = []
    for _ in range(40 if method == "nuts" else 150):
        sds, sources, h = abs(rng.normal(0, scale, 2)), distinct(rng, 12), rng.beta(0.5, 0.5, 24)
        a, b = rng.normal(0, sds, (12, 2)).T
        data, _ = simulate_clines(rng, h, sources, a, b, references=0, depth=4)
        given = None if joint else np.r_[h[:12], rng.permutation(h[12:])] if wrong else h
        known = jhz.fit_ancestry(data, frequencies=sources)
        if given is not None:
            known.individuals["h"] = given
        fit = jhz.fit_clines(data, known, method=method, joint=joint, hyperprior_sd=scale)
        truths = dict(zip(SDS, sds, strict=True)) | ({"h_joint": h} if joint else {})
        found.append({name: rank(fit, name, truth)[:1] for name, truth in truths.items()})
    return {name: np.concatenate([one[name] for one in found]) for name in found[0]}


def joint(method, wrong=False):
    return hierarchy(method, joint=True)


def outlier_calls(seed, shift, n=4000, share=0.02, fdr=0.05):
    """Counts of true calls, false calls, and loci planted `shift` SDs out on one axis."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 2))
    planted = rng.random(n) < share
    z[planted, rng.integers(2, size=planted.sum())] = shift * rng.choice([-1, 1], planted.sum())
    clines = (z * [0.15, 0.4]).T
    data, truth = simulate_clines(rng, rng.uniform(size=200), distinct(rng, n), *clines, depth=6)
    known = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h)
    called = jhz.fit_clines(data, known, fdr=fdr).loci["outlier"].to_numpy()
    planted = planted[known.markers(data).rows]
    return np.array([(called & planted).sum(), (called & ~planted).sum(), planted.sum()])


def outliers():
    rows = []
    for share, shift, fdr in (
        (0, 0, 0.05),
        (0.02, 4, 0.05),
        (0.02, 6, 0.05),
        (0.02, 6, 0.2),
        (0.02, 8, 0.05),
    ):
        true, false, planted = sum(outlier_calls(k, shift, share=share, fdr=fdr) for k in range(4))
        rates = {"false share": false / max(true + false, 1), "power": true / max(planted, 1)}
        rows.append(
            {"planted": planted, "SDs out": shift, "stated": fdr, "called": true + false} | rates
        )
    show("Outliers among 16,000 loci with SDs of 0.15 and 0.4, in 200 hybrids", rows)


def pedigree_calls(seed, each=20, fst=0.4):
    counts = dict.fromkeys(("P0", "P1", "F1", "F2", "BC0", "BC1"), each)
    counts |= dict.fromkeys(("BC0x2", "BC1x2"), each // 2)
    zone = simulate_zone(
        demes=0,
        chromosomes=20,
        loci=2000,
        classes=counts,
        genotype_error=0.02,
        depth=0,
        fst=fst,
        seed=seed,
    )
    found = jhz.fit_ancestry(zone.data, PARENTS).individuals
    truth = zone.individuals["class"].replace({"BC0x2": "other", "BC1x2": "other"})
    return found.assign(truth=truth, right=found["class"] == truth)[~found["reference"]]


def classes():
    calls = pd.concat(
        pedigree_calls(k, fst=fst).assign(fst=fst) for k in range(10) for fst in (0.2, 0.4, 0.8)
    )
    right = calls.pivot_table("right", "fst", "truth").reset_index()
    show("Classed right: 20 chromosomes, 2,000 SNPs, 2% of genotypes wrong", right)
    bins = calls.groupby(pd.cut(calls["class_prob"], [0, 0.6, 0.8, 0.9, 0.97, 1.001]))
    show(
        "class_prob",
        bins.agg(n=("right", "size"), stated=("class_prob", "mean"), right=("right", "mean")),
    )


def main(*parts):
    cache_compiled_code()
    for model in (individuals, frequencies, loci, hierarchy, joint):
        if not parts or model.__name__ in parts:
            cases = [(method, False) for method in METHODS] + [("fast", True)]
            for method, wrong in cases[1:3] if model is joint else cases:
                found = model(method, wrong=wrong).items()
                title = f"{model.__name__}: {'wrong model' if wrong else method}"
                show(title, [{"of": name} | verdict(shares) for name, shares in found])
    for part in (outliers, classes):
        if not parts or part.__name__ in parts:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
