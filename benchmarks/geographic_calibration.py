"""Coverage of geographic clines' intervals, and the error rates of their calls and tests."""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import jhz
from benchmarks.common import show
from jhz.simulate import reads, simulate_counts

DENSE = {"distance": np.linspace(0, 100, 24), "n": 40}
SPARSE = {"distance": np.array([0, 22, 38, 47, 55, 63, 80, 100]), "n": 20}
DESIGNS = {"dense": DENSE, "sparse": SPARSE}


def clines(rng, loci, ends="near", center_sd=5.0, log_width_sd=0.35):
    """True parameters, each panel about a centre and width of its own."""
    center = rng.normal(rng.uniform(42, 58), center_sd, loci)
    width = rng.lognormal(np.log(rng.uniform(15, 35)), log_width_sd, loci)
    if ends == "near":
        left, right = rng.uniform(0, 0.2, loci), rng.uniform(0.8, 1, loci)
    elif ends == "fixed":
        left, right = np.zeros(loci), np.ones(loci)
    else:
        left, right = reads.source_frequencies(rng, loci, 0.5).T
    swap = rng.random(loci) < 0.5
    ends = {"left": np.where(swap, 1 - left, left), "right": np.where(swap, 1 - right, right)}
    return {"center": center, "width": width, **ends}


def covered(table, truth):
    """Among the rows that are not flat."""
    hits = {
        name: (table[f"{name}_lo"] <= truth[name]) & (truth[name] <= table[f"{name}_hi"])
        for name in ("center", "width")
    }
    return pd.DataFrame(hits).astype(float).mask(table["flat"]).assign(flat=table["flat"])


def with_normal_drift(rng, distance, n, truth):
    """Counts whose drift is normal on the logit scale, which is not the fitted model's."""
    table = simulate_counts(distance, **truth, n=n)
    c, w, a, b = (truth[name][:, None] for name in ("center", "width", "left", "right"))
    p = a + (b - a) * expit(4 * (distance - c) / w)
    return table.assign(count=rng.binomial(n, expit(rng.normal(logit(p), 0.45))).ravel())


def coverage():
    rows = []
    cases = [(300, 6, ends, 0.05) for ends in ("near", "fixed", "SNPs")]
    cases += [(300, 4, "near", 0.15), (300, 4, "near", "logit"), (10, 30, "near", 0.05)]
    for design, sites in DESIGNS.items():
        for loci, panels, ends, drift in [*cases, (1, 100, "near", 0.05)]:
            rng, found = np.random.default_rng(len(rows)), []
            for seed in range(panels):
                truth = clines(rng, loci, ends)
                if drift == "logit":
                    table = with_normal_drift(rng, **sites, truth=truth)
                else:
                    table = simulate_counts(**sites, **truth, drift=drift, seed=rng.integers(2**32))
                fit = jhz.fit_geoclines(table, level=0.9, tests=False, seed=seed).clines
                found.append(covered(fit, truth).assign(unconverged=~fit["converged"]))
            case = {"design": design, "loci": loci, "panels": panels, "ends": ends, "drift": drift}
            rows.append(case | pd.concat(found).mean().to_dict())
    show("Coverage of 90% intervals", rows)


def flat():
    rows = []
    for design, sites in DESIGNS.items():
        for loci, null, panels in ((500, 500, 1), (500, 250, 1), (500, 25, 1), (1, 1, 20)):
            rng, calls = np.random.default_rng(len(rows)), []
            for seed in range(panels):
                truth = clines(rng, loci)
                truth["left"][:null] = truth["right"][:null] = rng.uniform(0.05, 0.95, null)
                table = simulate_counts(**sites, **truth, seed=seed)
                calls.append(jhz.fit_geoclines(table, tests=False).clines["flat"])
            called = np.array(calls)
            rows.append(
                {"design": design, "loci": loci, "truly flat": null}
                | {"of those, called flat": called[:, :null].mean()}
                | {"of the rest": called[:, null:].mean() if null < loci else np.nan}
            )
    show("Flat loci", rows)


def tests():
    rows = []
    for design, sites in DESIGNS.items():
        for loci, spread, panels in ((8, 0, 50), (100, 0, 10), (8, 1, 5)):
            rng, found = np.random.default_rng(len(rows)), []
            for seed in range(panels):
                truth = clines(rng, loci, center_sd=5 * spread, log_width_sd=0.5 * spread)
                fit = jhz.fit_geoclines(simulate_counts(**sites, **truth, seed=seed), seed=seed)
                found.append({k: fit.summary[k]["p_value"] for k in ("coincidence", "concordance")})
            case = {"design": design, "loci": loci, "differ": bool(spread), "panels": panels}
            rows.append(case | (pd.DataFrame(found) < 0.05).mean().to_dict())
    show("Share of tests that reject at 5%", rows)


def trait_table(rng, distance, birds, center, width):
    """A trait that is most variable among hybrids, with an effect of each site."""
    share = expit(4 * (distance - center) / width)
    sd = 0.7 + 0.5 * share + 4 * share * (1 - share)
    values = rng.normal(10 + 6 * share + rng.normal(0, 0.3, len(share)), sd, (birds, len(share)))
    return pd.DataFrame({"distance": np.tile(distance, birds), "size": values.ravel()})


def traits():
    rows = []
    for design, sites in DESIGNS.items():
        rng = np.random.default_rng(len(rows))
        truth = clines(rng, 200)
        tables = (
            trait_table(rng, sites["distance"], sites["n"] // 2, *cline)
            for cline in zip(truth["center"], truth["width"], strict=True)
        )
        fits = [jhz.fit_geoclines(table, traits="size", level=0.9).traits for table in tables]
        found = covered(pd.concat(fits, ignore_index=True), truth)
        rows.append({"design": design, "traits": len(fits)} | found.mean().to_dict())
    show("Coverage of traits' 90% intervals", rows)


def read_data(rng, truth, distance, birds, depth):
    """Reads from individuals at sites whose frequencies drift."""
    table = simulate_counts(distance, **truth, n=10**6, seed=rng.integers(2**32))
    p = table["count"].to_numpy().reshape(-1, len(distance)).repeat(birds, axis=1) / 10**6
    loci = pd.DataFrame({"chrom": "1", "pos": np.arange(len(p)) + 1, "id": "."})
    samples = pd.DataFrame({"sample": range(p.shape[1]), "distance": distance.repeat(birds)})
    observed = reads.sample_reads(rng, rng.binomial(2, p), depth)
    return reads.as_data(observed, loci, samples.assign(population="zone"))


def depth():
    rows = []
    for ends in ("near", "fixed"):
        for mean in (1, 4):
            rng = np.random.default_rng(len(rows))
            truth = clines(rng, 600, ends)
            data = read_data(rng, truth, DENSE["distance"], 10, mean)
            found = covered(jhz.fit_geoclines(data, level=0.9, tests=False).clines, truth)
            rows.append({"ends": ends, "depth": mean} | found.mean().to_dict())
    show("Coverage of 90% intervals from genotype likelihoods", rows)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("coverage", "flat", "tests", "traits", "depth"):
        globals()[name]()
