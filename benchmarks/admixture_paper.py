"""The test cases and figures 2 and 5 of Buzbas and Verdu, with and without recombination.

python -m benchmarks.admixture_paper [figure.png]
"""

import sys

import jax
import numpy as np
import pandas as pd
from scipy.stats import binom

import jhz
from benchmarks.common import show
from jhz.admixture import count_distribution
from jhz.admixture.two_step import nearest_contributions
from jhz.simulate.admixture import admixed_ancestry

CASES = (
    (6, (0.104, 0.177, 0.719)),
    (3, (0.407, 0.526, 0.07)),  # As printed, these sum to 1.003.
    (4, (0.204, 0.691, 0.105)),
    (2, (0.009, 0.829, 0.162)),
    (5, (0.471, 0.101, 0.428)),
)
# The paper's text says only that its six two-stage models are three mirror pairs.
SWITCHES = (
    ((0.6, 0.1, 0.3), (0.1, 0.6, 0.3)),
    ((0.1, 0.6, 0.3), (0.2, 0.2, 0.6)),
    ((0.6, 0.1, 0.3), (0.02, 0.08, 0.9)),
)
KINDS = {"printed": False, "recombining": True}

distribution = jax.jit(count_distribution, static_argnames=("n_loci", "recombination"))


def five_cases():
    """Figure 3: invert exact distributions. Figure 4: fit samples of 1,000."""
    inverted, sampled = [], []
    for case, (n_loci, printed) in enumerate(CASES, 1):
        truth = np.array(printed) / sum(printed)
        exact = np.array([distribution(truth, n_loci)])
        other_h = np.array([*truth[:2] / truth[:2].sum() / 2, 0.5])
        row = {
            "case": case,
            "L": n_loci,
            "error": abs(nearest_contributions(exact)[0] - truth).max(),
        }
        for kind, recombination in KINDS.items():
            p, q = (distribution(x, n_loci, recombination=recombination) for x in (truth, other_h))
            row[f"TV to h = 0.5, {kind}"] = float(abs(p - q).sum() / 2)
        inverted.append(row)

        counts = admixed_ancestry(truth, 1000, n_loci, seed=case).sum(0)
        rows = [
            {"case": case, "parameter": p, "truth": t} for p, t in zip("abh", truth, strict=True)
        ]
        for method in ("two-step", "fast"):
            fit = jhz.fit_admixture(counts, n_loci=n_loci, method=method, compare=False)
            for row, (_, value, lo, hi) in zip(rows, fit.parameters.to_numpy(), strict=True):
                row[method] = (
                    f"{value:.3f} ({lo:.3f}-{hi:.3f}){' ' if lo < row['truth'] < hi else '*'}"
                )
        sampled += rows
    show("Figure 3: contributions recovered from the exact distribution", inverted)
    show("Figure 4: 95% intervals from 1,000 individuals (* misses the truth)", sampled)


def trajectory(contributions, recombination, n_loci=2, generations=5000):
    """Counts by generation from p = q = ½, with every haplotype equally common at first."""
    (a, b, h), t = contributions, np.arange(generations)[:, None]
    if recombination:
        stages = np.array([[0.5, 0.5, 0], [0, 0, 1], [a, b, h]])
        return np.array(_from_equilibrium(stages, t, n_loci))
    gametes = h**t * binom.pmf(range(n_loci + 1), n_loci, 0.5)
    gametes[:, [0, -1]] += (1 - h**t) * np.array([b, a]) / (a + b)
    return np.array([np.convolve(row, row) for row in gametes])


@jax.jit(static_argnums=2)
def _from_equilibrium(stages, ages, n_loci):
    return jax.vmap(lambda t: count_distribution(stages, n_loci, [100, t[0]]))(ages)


def settling(contributions, recombination, tolerances):
    """Algorithm 1's stopping time: the first generation in which no class moves by so much."""
    steps = abs(np.diff(trajectory(contributions, recombination), axis=0)).max(1)
    return [int(np.argmax(steps < tolerance)) + 1 for tolerance in tolerances]


def figure_2():
    tolerances, rows = (1e-3, 1e-6, 1e-9), []
    for h in (0.09, 0.39, 0.69, 0.9, 0.99):
        for name, share in (("a = b", 0.5), ("a = 4b", 0.8)):
            row = {"h": h, "inflow": name}
            for kind, recombination in KINDS.items():
                contributions = (share * (1 - h), (1 - share) * (1 - h), h)
                row[kind] = settling(contributions, recombination, tolerances)
            rows.append(row)
    show(f"Figure 2: generations to settle within {tolerances} at L = 2", rows)


def figure_5(n_loci=6):
    """The SSD at generation 50 between a switch at each time and a switch at generation 2."""
    times, curves = np.arange(2, 49), {}
    for number, pair in enumerate(SWITCHES):
        for mirror, order in enumerate(([0, 1, 2], [1, 0, 2]), 1):
            stages = np.array([(0.5, 0.5, 0), *pair])[:, order]
            for kind, recombination in KINDS.items():
                ages = np.stack([times, 50 - times], axis=1)
                p = np.array(
                    [distribution(stages, n_loci, t, recombination=recombination) for t in ages]
                )
                curves[kind, 2 * number + mirror] = ((p - p[0]) ** 2).sum(1)
    table = pd.DataFrame(curves, times).sort_index(axis=1).rename_axis(columns=["kind", "model"])
    show(
        f"Figure 5: SSD by generation of switch, L = {n_loci}",
        table.loc[[30, 40, 45, 48]].T.reset_index(),
    )
    return table


def draw(ssd, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 2, figsize=(9, 8), layout="constrained")
    points = np.array([(a, b) for a in range(1, 25) for b in range(1, 25 - a)]) / 25
    for (top, bottom), (kind, recombination) in zip(axes.T, KINDS.items(), strict=True):
        times = [settling((a, b, 1 - a - b), recombination, [1e-9])[0] for a, b in points]
        contours = top.tricontourf(
            *points.T, times, [0, 10, 15, 20, 30, 50, 100, 250], norm="symlog"
        )
        top.set(title=f"Figure 2, {kind}", xlabel="a", ylabel="b")
        ssd[kind][1:].plot(ax=bottom, logy=True, ylim=(1e-20, 1), title=f"Figure 5, {kind}")
        bottom.set(xlabel="generation of switch", ylabel="SSD")
    figure.colorbar(contours, ax=axes[0], label="generations to settle within 1e-9")
    figure.savefig(path)


if __name__ == "__main__":
    with jax.enable_x64(True):
        five_cases()
        figure_2()
        curves = figure_5()
        for path in sys.argv[1:]:
            draw(curves, path)
