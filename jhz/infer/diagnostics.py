"""Rank-normalised R-hat and effective sample size (Vehtari et al. 2021), for many units."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri


class Draws(NamedTuple):
    """Posterior draws and the evidence for them. Each diagnostic is a unit's worst."""

    values: np.ndarray  # [unit, chain, draw, dimension]
    rhat: np.ndarray
    ess: np.ndarray  # The lesser of the bulk and tail sizes.
    divergences: np.ndarray
    converged: np.ndarray
    each: Any = None  # R-hat and ESS again, as `[unit, quantity]`.


@np.errstate(invalid="ignore", divide="ignore")
def diagnose(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """R-hat, bulk ESS and tail ESS of `[..., chain, draw]` values. A constant counts as perfect."""
    from numpyro.diagnostics import effective_sample_size, gelman_rubin

    *shape, chains, draws = values.shape
    half = draws // 2
    flat = values[..., : 2 * half].reshape(-1, chains * 2 * half)
    total = flat.shape[1]
    scores = ndtri((np.arange(2 * total - 1) / 2 + 0.625) / (total + 0.25)).astype(np.float32)
    places = np.arange(total, dtype=np.int32)

    def normalised(rows: np.ndarray) -> np.ndarray:
        """Normal scores as `[half chain, draw, row]`. Ties share their mean rank."""
        order = np.argsort(rows, axis=1)
        new = np.diff(np.sort(rows, axis=1), prepend=-np.inf, append=np.inf) > 0
        run_starts = places * new[:, :-1]
        first = np.maximum.accumulate(run_starts, axis=1)
        run_ends = places * new[:, :0:-1]
        from_end = np.maximum.accumulate(run_ends, axis=1)[:, ::-1]
        ranked = np.empty(rows.shape, np.float32)
        np.put_along_axis(ranked, order, scores[first + (total - 1) - from_end], axis=1)
        return np.moveaxis(ranked.reshape(-1, 2 * chains, half), 0, -1)

    def size(series: np.ndarray) -> np.ndarray:
        sizes = effective_sample_size(series)
        most = total * np.log10(total)
        return np.where((sizes > 0) & (sizes < most), sizes, most)

    rhat, bulk, tail = (np.empty(len(flat)) for _ in range(3))
    for start in range(0, len(flat), 128):
        part = slice(start, start + 128)
        rows = flat[part]
        ranked = normalised(rows)
        deviations = rows - np.median(rows, axis=1, keepdims=True)
        folded = normalised(np.abs(deviations))
        rhat[part] = np.fmax(gelman_rubin(ranked), gelman_rubin(folded))
        bulk[part] = size(ranked)
        below = (ranked <= ndtri(p) for p in (0.05, 0.95))
        tail[part] = np.minimum(*(size(flags.astype(np.float32)) for flags in below))
    constant = np.ptp(flat, axis=1) == 0
    rhat[constant], bulk[constant], tail[constant] = 1, total, total
    return rhat.reshape(shape), bulk.reshape(shape), tail.reshape(shape)


def warning(what: str, converged: np.ndarray) -> list[str]:
    """A plain sentence if any unit failed, for a result's notes."""
    failed = np.size(converged) - np.count_nonzero(converged)
    if not failed:
        return []
    share = f" ({failed:,} of {np.size(converged):,})" if np.size(converged) > 1 else ""
    return [
        f"The fit of {what}{share} did not converge, even when extended. "
        "Do not rely on those estimates."
    ]
