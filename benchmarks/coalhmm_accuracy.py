"""Figures 2, 3 and 5 of Mailund et al. (2012), and the test for gene flow, on 10 Mbp from msprime.

python -m benchmarks.coalhmm_accuracy [PART ...] [--sets N] [--out FOLDER]

The parts are figure2, figure3, figure5, choice, power, confounded and large.
With --out, each figure's estimates are saved as CSV and drawn as box plots.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.coalhmm_data import HUMAN_LIKE, ISOLATION, MIGRATION, RECOMBINATION, THETA, simulate
from benchmarks.common import show, timed
from jhz.coalhmm import CoalHMM, Pair, Parameters, fit_coalhmm

NAMES = list(Parameters._fields[:5])
PAPER = {"rate_classes": 1, "keep_adjacent": True, "correct": False}
Cases = Iterator[tuple[str, Parameters, Pair, dict[str, dict]]]


def figure2(sets: int) -> Cases:
    """Six histories, from the paper's times and a range of migration rates."""
    times = [(0.00025, 0.001), (0.0005, 0.002)]
    for case, ((end, split), rate) in enumerate(product(times, (62.5, 125.0, 250.0))):
        truth = Parameters(split, THETA, RECOMBINATION, end, rate)
        for index in range(sets):
            pair = simulate(truth, 2000 + 100 * case + index)
            yield f"{end}-{split} M={rate:g}", truth, pair, {"paper": PAPER, "default": {}}


def figure3(sets: int) -> Cases:
    """Mutation rates that vary in blocks."""
    for case, (length, reach) in enumerate(product((500, 2000), (0.25, 0.5))):
        for index in range(sets):
            pair = simulate(MIGRATION, 3000 + 100 * case + index, rates=(length, reach))
            yield f"{length} bp ±{reach}", MIGRATION, pair, {"paper": PAPER, "default": {}}


def figure5(sets: int) -> Cases:
    """A random allele from each diploid. Figure 2 has the same histories with known phase."""
    for case, (end, split) in enumerate([(0.00025, 0.001), (0.0005, 0.002)]):
        truth = Parameters(split, THETA, RECOMBINATION, end, 250.0)
        for index in range(sets):
            pair = simulate(truth, 5000 + 100 * case + index, unphased=True)
            yield f"{end}-{split} unphased", truth, pair, {"paper": PAPER, "default": {}}


def large(sets: int) -> Cases:
    """300 Mbp, where little noise is left to hide a bias. It runs only when named."""
    variants = {"unphased": {"unphased": True}, "2000 bp ±0.5": {"rates": (2000, 0.5)}}
    for index, (case, options) in product(range(sets), variants.items()):
        pair = simulate(MIGRATION, 6000 + index, 3 * 10**8, **options)
        yield case, MIGRATION, pair, {"default": {"segment": 10**9}}


def scored(result: CoalHMM, truth: Parameters) -> pd.DataFrame:
    """The true model's estimates beside the truth."""
    rows = result.parameters[result.parameters["model"] == ("im" if truth.migration_rate else "i")]
    table = rows.assign(truth=rows["parameter"].map(truth.present())).dropna()
    covered = (table["lo"] <= table["truth"]) & (table["truth"] <= table["hi"])
    return table.assign(ratio=table["estimate"] / table["truth"], covered=covered)


def estimates(cases: Cases) -> pd.DataFrame:
    tables = []
    for index, (case, truth, pair, methods) in enumerate(cases):
        for method, options in methods.items():
            result = fit_coalhmm(pair, model="im", level=0.9, seed=index, **options)
            tables.append(scored(result, truth).assign(case=case, method=method))
    return pd.concat(tables, ignore_index=True)


def report(name: str, table: pd.DataFrame) -> None:
    table = pd.concat([table, table.assign(case="all")]).assign(log=lambda t: np.log(t["ratio"]))
    groups = table.groupby(["method", "case", "parameter"], sort=False)
    for title, values in (
        ("estimate / truth, geometric mean", np.exp(groups["log"].mean())),
        ("arithmetic mean", groups["ratio"].mean()),
        ("standard error of the geometric mean, relative", groups["log"].sem()),
        ("coverage of 90% intervals", groups["covered"].mean()),
    ):
        show(f"{name}: {title}", values.unstack().filter(NAMES).round(3).sort_index().reset_index())


def draw(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(16, 7), layout="constrained")
    methods = table["method"].nunique()
    grid = figure.subplots(methods, len(NAMES), sharex="col", sharey=True, squeeze=False)
    for row, (method, part) in zip(grid, table.groupby("method"), strict=True):
        for axes, name in zip(row, NAMES, strict=True):
            cases = part[part["parameter"] == name].groupby("case")["ratio"].apply(np.log2)
            values = {case: ratios for case, ratios in cases.groupby(level=0)}
            axes.boxplot(list(values.values()), tick_labels=list(values), orientation="horizontal")
            axes.axvline(0, linestyle="--", color="grey")
            axes.set(title=f"{name}, {method}", xlabel="log2(estimate / truth)")
    figure.savefig(path)


def choice(sets: int) -> None:
    """How often `im` is chosen, by the paper's AIC and by default, on 25,000 differences."""
    varying = [{"rates": (500, 0.5)}, {"rates": (2000, 0.5)}]
    cases = {
        "isolation": (ISOLATION, [{}], 4 * sets),
        "isolation, rates ±0.5": (ISOLATION, varying, 4 * sets),
        "migration": (MIGRATION, [{}, *varying], sets + 1),
    }
    tally(cases, 7000)


def power(sets: int) -> None:
    """The same on 130,000 differences, with weaker flow and replicates shorter than the data."""
    clean = Parameters(*HUMAN_LIKE[:3])
    pieces = [{"piece": 500_000}]
    tally({"isolation": (clean, pieces, sets), "migration": (HUMAN_LIKE, pieces, sets)}, 9000)


def confounded(sets: int) -> None:
    """4 Mbp in which long gene flow and strongly varying rates look alike to two rate classes."""
    clean, flowing = (
        Parameters(0.002, THETA, RECOMBINATION),
        MIGRATION._replace(split_time=0.002, flow_end_time=0.0005),
    )
    short = {"length": 4 * 10**6}
    varying = [short | {"rates": (length, 0.75)} for length in (5000, 15_000)]
    cases = {"isolation, rates ±0.75": (clean, varying, 4 * sets)}
    tally(cases | {"migration": (flowing, [short], 4 * sets)}, 11_000)


def tally(cases: dict[str, tuple[Parameters, list[dict], int]], seed: int) -> None:
    rows, tables = [], []
    for number, (case, (truth, variants, count)) in enumerate(cases.items()):
        chosen = []
        for index in range(count):
            pair = simulate(truth, seed + 500 * number + index, **variants[index % len(variants)])
            paper = fit_coalhmm(pair, replicates=0, **PAPER).summary["chosen"]
            result = fit_coalhmm(pair, level=0.9, seed=index)
            by_aic = result.models["aic"].argmin() == 1
            chosen.append((paper == "im", by_aic, result.summary["chosen"] == "im"))
            tables.append(scored(result, truth).assign(case=case, method="default"))
            print(case, index, *map(int, chosen[-1]), file=sys.stderr, flush=True)
        totals = zip(("paper's AIC", "AIC with rates", "default"), np.sum(chosen, 0), strict=True)
        rows.append({"truth": case, "sets": count} | dict(totals))
    show("Data sets in which im was chosen", rows)
    report("The true model", pd.concat(tables))


def main() -> None:
    figures = {figure.__name__: figure for figure in (figure2, figure3, figure5, large)}
    tests = {test.__name__: test for test in (choice, power, confounded)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*list(figures)[:-1], *tests])
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with timed() as timing:
            if part in tests:
                tests[part](arguments.sets)
            else:
                report(part, table := estimates(figures[part](arguments.sets)))
                if arguments.out:
                    arguments.out.mkdir(parents=True, exist_ok=True)
                    table.to_csv(arguments.out / f"{part}.csv", index=False)
                    draw(table, arguments.out / f"{part}.png")
        print(f"{part}: {timing.cpu:.0f} CPU seconds")


if __name__ == "__main__":
    main()
