"""Genomic clines against Stan at bgchm's settings: 4 chains of 2,000 iterations, half warm-up.

Set CMDSTAN to a CmdStan folder, with a C++ compiler on the path. Stan is given the parental
frequencies and its compilation is not timed, so jhz's is not either. All times are CPU seconds.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

import jhz
from benchmarks.common import show, timed
from jhz.ancestry import with_error
from jhz.cli.common import cache_compiled_code
from jhz.infer.diagnostics import diagnose
from jhz.simulate.clines import simulate_clines

HYBRIDS, LOCI, MANY_LOCI = 100, 96, 20_000
SDS = {"sigma_gradient": 0.3, "sigma_center": 0.7}


def simulate(n_loci):
    rng = np.random.default_rng(0)
    frequencies = np.c_[rng.uniform(0, 0.3, n_loci), rng.uniform(0.7, 1, n_loci)]
    clines = (rng.normal(0, sd, n_loci) for sd in SDS.values())
    return simulate_clines(rng, rng.uniform(size=HYBRIDS), frequencies, *clines, depth=4)


def build():
    source = Path(__file__).with_name("clines.stan")
    folder = user_cache_path("jhz-benchmarks", ensure_exists=True)
    shutil.copy2(source, folder)
    subprocess.run(["make", "-s", "-C", os.environ["CMDSTAN"], folder / "clines"], check=True)
    return folder


def stan(folder, data, truth, hierarchical):
    """CPU seconds, and `[quantity, chain, draw]` draws of log10 v and logit c."""
    cells = np.asarray(with_error(data.likelihoods[:, :HYBRIDS], 0.001), float)
    p0, p1 = truth.frequencies.T
    arguments = {"L": len(cells), "N": HYBRIDS, "h": truth.h[:HYBRIDS], "p0": p0, "p1": p1}
    arguments |= {"likelihoods": cells.mT, "hierarchical": int(hierarchical)}
    arguments["fixed_sd"] = list(SDS.values())
    (folder / "data.json").write_text(json.dumps(arguments, default=np.ndarray.tolist))
    command = "./clines sample num_chains=4 data file=data.json random seed=1 output file=out.csv"
    with timed() as timing:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    chains = [pd.read_csv(folder / f"out_{k}.csv", comment="#") for k in range(1, 5)]
    draws = np.array([chain.filter(regex="^log_gradient|^logit_center") for chain in chains])
    return timing.cpu, np.moveaxis(draws, -1, 0)


def second_run(function):
    function()
    with timed() as timing:
        result = function()
    return timing.cpu, result


def effective(draws):
    """The median over cline parameters of the lesser of bulk and tail ESS."""
    return np.median(np.minimum(*diagnose(draws)[1:]))


def main():
    cache_compiled_code()
    folder = build()
    data, truth = simulate(LOCI)
    known = jhz.fit_ancestry(
        data, ("west", "east"), frequencies=truth.frequencies, hybrid_index=truth.h
    )
    rows = []
    for name, options in (("by locus", SDS), ("whole hierarchy", {})):
        theirs, reference = stan(folder, data, truth, not options)
        ours, fit = second_run(lambda o=options: jhz.fit_clines(data, known, method="nuts", **o))
        gradient, center = (fit.posterior[k].to_numpy() for k in ("gradient", "center"))
        draws = np.moveaxis(np.dstack([np.log10(gradient), np.log(center / (1 - center))]), -1, 0)
        gap = (draws.mean((1, 2)) - reference.mean((1, 2))) / reference.std((1, 2))
        rates = effective(reference) / theirs, effective(draws) / ours
        rows.append(
            {
                "NUTS": name,
                "Stan ms/locus": 1e3 * theirs / LOCI,
                "jhz ms/locus": 1e3 * ours / LOCI,
                "Stan ESS": effective(reference),
                "jhz ESS": effective(draws),
                "ESS/s ratio": rates[1] / rates[0],
                "rms gap in means, SD": np.sqrt(np.mean(gap**2)),
            }
        )
    show(f"{LOCI} loci × {HYBRIDS} hybrids, known frequencies", rows)

    data, _ = simulate(MANY_LOCI)
    seconds, fit = second_run(
        lambda: jhz.fit_clines(data, jhz.fit_ancestry(data, ("west", "east")))
    )
    each = 1e3 * seconds / len(fit.loci)
    row = {"loci": len(fit.loci), "ms/locus": each, "times Stan": rows[1]["Stan ms/locus"] / each}
    show("The default fit: ancestry, SDs, and clines over uncertain frequencies", [row])


if __name__ == "__main__":
    main()
