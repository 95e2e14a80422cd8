"""Answers of any method in one form, and how near they come to simulated truths."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jhz.infer.batch import take
from jhz.results import probabilities
from jhz.sfs import pulses
from jhz.sfs.hierarchy import Scenarios, summaries
from jhz.sfs.priors import Priors

_COLUMNS = ["estimate", "lo", "hi"]


class Answer(NamedTuple):
    """The probability that 1 to n pairs are in pulses, and posterior draws of everything."""

    zeta: np.ndarray
    draws: Scenarios

    @classmethod
    def of(cls, draws: Scenarios) -> "Answer":
        counts = np.bincount((draws.member > 0).sum(1), minlength=draws.member.shape[1] + 1)
        return cls(counts[1:] / counts.sum(), draws)

    def estimates(self, priors: Priors, level: float) -> pd.DataFrame:
        """`estimate`, `lo` and `hi` of each of `summaries`."""
        cuts, n = probabilities(level), len(self.zeta)
        rows = {
            name: np.quantile(known, cuts, method="inverted_cdf") if known.size else cuts * np.nan
            for name, values in summaries(priors, self.draws).items()
            for known in [values[np.isfinite(values)]]
        }
        pair_counts = np.searchsorted(self.zeta.cumsum(), cuts[1:]) + 1
        ends = np.minimum(pair_counts, n) / n
        rows["zeta"] = np.append(np.clip(self.zeta @ np.arange(1, n + 1) / n, *ends), ends)
        return pd.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS)


def from_pool(
    priors: Priors, alone: Sequence[np.ndarray], picks: np.ndarray, rng: np.random.Generator
) -> Iterator[Answer]:
    """The likelihood's answer for each data set of a pool, from `[draw, free]` shares."""
    curves = np.array([pulses.curve(shares[:, 0]) for shares in alone])
    few = np.array([shares[:1000] for shares in alone])
    for pairs in picks:
        posterior = pulses.Posterior(priors, curves[pairs])
        yield Answer(posterior.zeta, posterior.draw(few[pairs], 200, rng))


def from_rows(draws: Scenarios) -> Iterator[Answer]:
    """The answers in `[query, draw, ...]` rows of a reference table."""
    return (Answer.of(take(draws, query)) for query in range(len(draws.member)))


def score(
    priors: Priors, truth: Scenarios, answers: Iterable[Answer], level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `validation` and `confusion` of a result."""
    true = summaries(priors, truth)
    each = [(answer.zeta, answer.estimates(priors, level)) for answer in answers]
    found = np.array([table.to_numpy() for _, table in each]).transpose(1, 2, 0)
    rows = []
    for (name, values), estimates in zip(true.items(), found, strict=True):
        known = np.isfinite(values + estimates[0])
        if known.sum() < 2 or not np.ptp(values[known]):
            continue
        values, (estimate, lo, hi) = values[known], estimates[:, known]
        r = np.corrcoef(values, estimate)[0, 1] if np.ptp(estimate) else np.nan
        slack = 1e-6 * values.std()
        covered = (lo - slack <= values) & (values <= hi + slack)
        rows.append(
            (name, r, np.mean((estimate - values) ** 2) ** 0.5, covered.mean(), len(values))
        )
    validation = pd.DataFrame(rows, columns=["parameter", "r", "rmse", "coverage", "datasets"])

    n = truth.member.shape[1]
    actual, guessed = (np.rint(n * zeta).astype(int) - 1 for zeta in (true["zeta"], found[0, 0]))
    counts, mass = np.zeros((n, n), int), np.zeros((n, n))
    np.add.at(counts, (actual, guessed), 1)
    np.add.at(mass, actual, [zeta for zeta, _ in each])
    first, second = (np.indices((n, n)).reshape(2, -1) + 1) / n
    mass /= np.maximum(counts.sum(1, keepdims=True), 1)
    columns = {"true": first, "estimated": second, "count": counts.ravel()}
    return validation, pd.DataFrame(columns | {"mean_posterior": mass.ravel()})
