"""Does the fitted history reproduce the sample, and did the sample move the prior?"""

import numpy as np
import pandas as pd

from jhz.admixture.posterior import BATCH, Counts, Model, Sample
from jhz.results import estimate, probabilities

_BATCHES = 4
_MOST_RUNS = 41
MISFIT = 0.01
"""A posterior predictive p-value below this is reported. Six statistics are checked."""
REPEATS_PRIOR = 0.6
"""A parameter is reported if its posterior and prior have this much of their mass in common."""


def prior_overlap(posterior: np.ndarray, prior: np.ndarray) -> float:
    """The mass that two sets of draws have in common, over the prior's deciles."""
    edges = np.unique(np.quantile(prior, np.arange(1, 10) / 10, method="inverted_cdf"))
    shares = [
        np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1) / len(draws)
        for draws in (posterior, prior)
    ]
    return float(np.minimum(*shares).sum())


def posterior_predictive(
    model: Model,
    draws: dict[str, np.ndarray],
    sample: Sample,
    n_individuals: int,
    level: float,
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Compare the sample with replicates: `Admixture`'s `predictive`, `fractions` and `checks`.

    Markers do not show their ancestry, so there each replicate is compared with counts drawn
    from one panel's posterior.
    """
    histograms, values = [], []
    for _ in range(_BATCHES):
        index = rng.integers(len(next(iter(draws.values()))), size=BATCH)
        named = {name: draw[index] for name, draw in draws.items()}
        gametes = np.maximum(model.gametes_of(named), 0)
        size = 2 * model.n_loci + 1
        convolved = np.fft.irfft(np.fft.rfft(gametes, size) ** 2, size)
        expected = np.maximum(convolved, 0)
        expected /= expected.sum(1, keepdims=True)
        frequencies = expected
        if model.drift:
            concentrations = (named["concentration"] * expected.T).T
            frequencies = np.array(list(map(rng.dirichlet, concentrations)))
        if isinstance(sample, Counts):
            observed = np.broadcast_to(sample.histogram, expected.shape)
        else:
            observed = _impute(sample.pairs, gametes, n_individuals, rng)
        both = np.stack([observed, rng.multinomial(n_individuals, frequencies)])
        values.append(_statistics(both / n_individuals, expected))
        histograms.append(both.astype(np.int32))

    observed, replicated = np.concatenate(histograms, axis=1)
    rows = []
    for name in values[0]:
        seen, again = np.concatenate([batch[name] for batch in values], axis=1)
        above, below = ((again >= seen).mean(), (again <= seen).mean())
        p = above if name in ("kolmogorov", "hellinger") else min(1, 2 * min(above, below))
        predicted = estimate("predicted", np.quantile(again, probabilities(level)))
        rows.append({"statistic": name, "observed": seen.mean(), **predicted, "p_value": p})

    def compared(first: np.ndarray) -> dict[str, np.ndarray]:
        """Of the runs of counts that begin at `first`."""
        seen, again = (np.add.reduceat(x, first, axis=1) for x in (observed, replicated))
        quantiles = np.quantile(again, probabilities(level), axis=0).T
        return {"observed": seen.mean(0), **estimate("predicted", quantiles)}

    counts = np.arange(observed.shape[1])
    first = counts[:: -(-len(counts) // _MOST_RUNS)]
    runs = {"first": first, "last": np.append(first[1:], len(counts)) - 1}
    return {
        "predictive": pd.DataFrame({"count": counts} | compared(counts)),
        "fractions": pd.DataFrame(runs | compared(first)),
        "checks": pd.DataFrame(rows),
    }


def _statistics(shares: np.ndarray, expected: np.ndarray) -> dict[str, np.ndarray]:
    """Of `[..., count]` shares of individuals. Kolmogorov's and Hellinger's are from `expected`."""
    fraction = np.linspace(0, 1, shares.shape[-1])
    mean = shares @ fraction
    variance = shares @ fraction**2 - mean**2
    cumulative_gap = np.cumsum(shares - expected, axis=-1)
    return {
        "mean": mean,
        "sd": np.sqrt(np.maximum(variance, 0)),
        "unadmixed": shares[..., 0] + shares[..., -1],
        "half": shares[..., len(fraction) // 2],
        "kolmogorov": np.abs(cumulative_gap).max(-1),
        "hellinger": np.linalg.norm(shares**0.5 - expected**0.5, axis=-1) / 2**0.5,
    }


def _impute(pairs: np.ndarray, gametes: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """A histogram of counts for each row of `gametes`, taking the panels in turn."""
    i, j = np.triu_indices(gametes.shape[1])
    by_count = np.argsort(i + j, kind="stable")
    i, j = i[by_count], j[by_count]
    starts = np.flatnonzero(np.diff(i + j, prepend=-1))
    panels = pairs[:, by_count].reshape(-1, n, len(i))
    histograms = []
    pair_priors = gametes[:, i] * gametes[:, j] * np.where(i == j, 1, 2)
    for turn, prior in enumerate(pair_priors):
        mass = np.add.reduceat(panels[turn % len(panels)] * prior, starts, axis=1).cumsum(1)
        counts = (mass < rng.random((n, 1)) * mass[:, -1:]).sum(1)
        histograms.append(np.bincount(counts, minlength=mass.shape[1]))
    return np.array(histograms)


def misfit_notes(statistics: pd.DataFrame, history: str) -> list[str]:
    """A sentence if the history fails any of `posterior_predictive`'s statistics."""
    failed = statistics["statistic"][statistics["p_value"] < MISFIT]
    if failed.empty:
        return []
    return [
        f"The {history} history does not reproduce the sample (failed checks: "
        f"{', '.join(failed)}). Another history, drift, selection, assortative mating or a mixture "
        "of populations could each cause that; treat the estimates with care."
    ]


def prior_notes(estimates: pd.DataFrame) -> list[str]:
    """For each history, a sentence if the data say little of some parameter."""
    notes = []
    repeats = estimates[estimates["prior_overlap"] >= REPEATS_PRIOR]
    for history, vague in repeats.groupby("history", sort=False):
        shares = [f"{row.parameter} ({row.prior_overlap:.0%})" for row in vague.itertuples()]
        notes.append(
            f"Under the {history} history the posterior mostly repeats the prior for "
            f"{', '.join(shares)}; the data say little about {'them' if shares[1:] else 'it'}."
        )
    return notes
