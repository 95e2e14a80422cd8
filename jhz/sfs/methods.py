"""The ways from spectra to ζ: the likelihood, and the paper's reference table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from jhz import progress
from jhz.errors import InputError
from jhz.infer.workers import current, spread
from jhz.sfs import pulses, reference, validation
from jhz.sfs.aggregate import pair_statistics
from jhz.sfs.pairs import DRAWS, Alone, fit_piece
from jhz.sfs.pool import make_pool
from jhz.sfs.priors import Priors
from jhz.sfs.simulate import simulate_counts
from jhz.sfs.spectrum import Design, Spectrum
from jhz.sfs.table import FILE, Recipe, Table, differences, open_table, write_table
from jhz.sfs.validation import Answer

METHODS = ("fast", "nuts", "abc", "forest")
_MORE_SNPS = 1.5
"""How many times the data's SNPs a table may have, before its intervals are far too narrow."""


class Outcome(NamedTuple):
    """What a method found.

    Attributes:
        alone: `[pair, draw, free]` shares, each pair on its own spectrum.
        together: `[draw, pair]` shares of the shared parameter, in the light of all the pairs.
        sharing: each pair's probability of being in a pulse, or NaN if the method cannot tell.
        scores: the tables `validation` and `confusion`.
    """

    answer: Answer
    alone: np.ndarray
    together: np.ndarray
    sharing: np.ndarray
    curves: np.ndarray | None
    scores: tuple[pd.DataFrame, pd.DataFrame] | tuple[None, None]


def fit_pairs(priors: Priors, spectra: Sequence[Spectrum], quick: bool, seed: int) -> list[Alone]:
    """`fit_pair` on each, on every core or worker."""
    fits = []
    with progress.task("Validating" if quick else "Fitting each pair", len(spectra)) as advance:
        for piece in spread(partial(fit_piece, priors, quick, seed), spectra):
            fits.append(Alone(**piece))
            advance(1)
    return fits


def by_likelihood(
    priors: Priors,
    design: Design,
    alone: np.ndarray,
    snps: np.ndarray,
    validate: int,
    level: float,
    seed: int,
) -> Outcome:
    """From `[pair, draw, free]` shares. `validate` pairs are simulated, with the pairs' `snps`."""
    rng = np.random.default_rng([seed, 1])
    curves = np.array([pulses.curve(shares[:, 0]) for shares in alone])
    posterior = pulses.Posterior(priors, curves)
    draws = posterior.draw(alone, DRAWS, rng)
    found = Answer(posterior.zeta, draws), alone, draws.shares[..., 0], posterior.sharing(), curves
    if not validate:
        return Outcome(*found, (None, None))
    pool = make_pool(priors, len(alone), validate, 400 if priors.pulses == (1,) else 100, rng)
    values, sizes = priors.values(pool.shares), rng.choice(snps, len(pool.shares))
    spectra = [
        design.spectrum(counts, sites=sites, name=str(k))
        for k, (counts, sites) in enumerate(
            zip(*simulate_counts(values, design, sizes, rng), strict=True)
        )
    ]
    fits = [fit.shares for fit in fit_pairs(priors, spectra, True, seed)]
    answers = validation.from_pool(priors, fits, pool.picks, rng)
    return Outcome(*found, validation.score(priors, pool.truth, answers, level))


def by_table(
    table: Table,
    spectra: Sequence[Spectrum],
    method: str,
    normalise: str,
    validate: int,
    level: float,
    seed: int,
) -> Outcome:
    """By "abc" or "forest". The first `validate` rows are each left out and answered too."""
    priors = table.recipe.priors
    seen = pair_statistics(spectra, table.recipe.design, priors.calibrated)
    own = np.arange(-1, min(validate, table.recipe.rows // 5))
    queries = np.concatenate([seen[None], reference.table_statistics(table, own[1:])])
    if method == "abc":
        rows = reference.hierarchical_abc(table, queries, own, normalise)
    else:
        rows = reference.random_forest(table, queries, own, 1000, np.random.default_rng([seed, 1]))
    answer, *others = validation.from_rows(table.scenarios(rows))
    alone = reference.single_abc(table, seen, normalise)
    scores = validation.score(priors, table.scenarios(own[1:]), others, level) if others else None
    unknown = np.full(len(spectra), np.nan)
    return Outcome(answer, alone, alone[..., 0].T, unknown, None, scores or (None, None))


@contextmanager
def reference_table(folder: Path | None, wanted: Recipe, rows_given: bool) -> Iterator[Table]:
    """The table in `folder` if it suits the data, or else a new one there or in a temporary one."""
    if folder is None:
        kept = current().checkpoints  # What a killed run leaves among these, the next one removes.
        with TemporaryDirectory(prefix="jhz-", dir=kept.folder if kept else None) as temporary:
            yield write_table(Path(temporary), wanted, kept=kept)
        return
    if not (folder / FILE).exists():
        yield write_table(folder, wanted)
        return
    table = open_table(folder)
    free = {"seed", "snps"} if rows_given else {"seed", "snps", "rows"}
    if differs := [name for name in differences(table.recipe, wanted) if name not in free]:
        raise InputError(
            f"The table in {folder} differs from this fit in {', '.join(differs)}; name a new "
            "folder, and the fit will make its own."
        )
    if table.recipe.snps > _MORE_SNPS * wanted.snps:
        raise InputError(
            f"The table in {folder} has {table.recipe.snps:,} SNPs a pair, but a spectrum is worth "
            f"only {wanted.snps:,}; name a new folder, and the fit will make its own."
        )
    yield Table(table.path, table.recipe._replace(priors=wanted.priors))
