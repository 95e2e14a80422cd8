"""Speed of recurrent admixture: against the 2^L recursion, and from the shell.

python -m benchmarks.admixture_speed
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import pandas as pd

from benchmarks.common import show, time_command, timed
from jhz.admixture import count_distribution
from jhz.simulate.admixture import admixed_ancestry, admixed_genotypes
from jhz.simulate.reads import write_vcf

CASE = np.array([0.104, 0.177, 0.719])


def by_haplotypes(n_loci):
    """The baseline: a function that iterates all 2^L haplotypes until they move by under 1e-9."""
    first, second, strands = np.indices((2**n_loci,) * 3).reshape(3, -1)
    meiosis = np.zeros((2**n_loci,) * 3)
    np.add.at(meiosis, (first, second, first & strands | second & ~strands), 1)

    def stationary(contributions):
        p, change = np.full(2**n_loci, 0.5**n_loci), 1
        while change > 1e-9:
            new = p @ np.tensordot(p, meiosis, 1)
            new *= contributions[2] / new.sum()
            new[[-1, 0]] += contributions[:2]
            p, change = new, abs(new - p).max()
        gametes = np.bincount(np.bitwise_count(np.arange(2**n_loci)), p)
        return np.convolve(gametes, gametes)

    return stationary


def microseconds(function, repeats):
    function(CASE)
    with timed() as timing:
        for _ in range(repeats):
            np.asarray(function(CASE))
    return 1e6 * timing.cpu / repeats


@jax.enable_x64(True)
def distributions():
    rows, compiled = [], jax.jit(count_distribution, static_argnames=("n_loci", "grid"))
    for n_loci in (6, 8, 200, 1000, 20_000):
        row = {"L": n_loci, "CPU µs": microseconds(lambda x, n=n_loci: compiled(x, n), 200)}
        if n_loci <= 8:
            baseline = by_haplotypes(n_loci)
            row["times faster"] = microseconds(baseline, 2) / row["CPU µs"]
            reference = baseline(CASE)
        elif n_loci <= 1000:
            reference = compiled(CASE, n_loci, grid=16384)
        if n_loci <= 1000:
            row["TV error"] = float(abs(compiled(CASE, n_loci) - reference).sum() / 2)
        rows.append(row)
    show("One stationary distribution, against 2^L haplotypes or a grid of 16,384", rows)


def commands(folder):
    jobs = {}
    for n_loci in (6, 1000):
        path = folder / f"{n_loci}.csv"
        counts = admixed_ancestry(CASE, 1000, n_loci).sum(0)
        pd.DataFrame({"sample": range(1000), "count": counts}).to_csv(path, index=False)
        for method in ("fast", "nuts", "two-step") if n_loci == 6 else ("fast", "nuts"):
            jobs[f"L = {n_loci}, {method}"] = (path, "--loci", n_loci, "--method", method)
    copies = admixed_ancestry(CASE, 1000, 2000, chromosomes=20)
    observations, loci, samples = admixed_genotypes(copies, 20, depth=4)
    write_vcf(folder / "h.vcf", observations, loci, list(samples["sample"]))
    samples.to_csv(folder / "s.csv", index=False)
    jobs["VCF, 2,000 SNPs"] = (folder / "h.vcf", "--samples", folder / "s.csv", "--parents", *"AB")

    rows = []
    for index, (name, arguments) in enumerate(jobs.items()):
        row = {"job": name}
        for run in ("first", "again"):
            options = ("-o", folder / "out")
            timing = time_command("admixture", *arguments, *options, cache=folder / f"cache{index}")
            row |= {f"{run} wall": timing.wall, f"{run} CPU": timing.cpu}
        rows.append(row)
    show("Seconds from the shell for 1,000 individuals, all three histories", rows)


if __name__ == "__main__":
    distributions()
    with TemporaryDirectory() as scratch:
        commands(Path(scratch))
