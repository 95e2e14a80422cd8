"""hzar's null and 15 clines (Derryberry et al. 2014), by maximum likelihood."""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import xlogy

from jhz import progress
from jhz.clines.geographic import maximum
from jhz.clines.geographic.maximum import CENTER, HIGH, LOW, WIDTH, Problems, joined, maximize
from jhz.clines.geographic.scale import Scale, interval
from jhz.clines.geographic.starts import rough_clines
from jhz.infer.batch import take

ENDS = {"none": 0, "fixed": 0, "free": 2}
"""hzar's scalings (at 0 and 1, at the extreme frequencies seen, or fitted) and their parameters."""
TAILS = {"none": 0, "left": 2, "right": 2, "mirror": 2, "both": 4}
MODELS = ("null", *(f"{ends}-{tails}" for tails, ends in product(TAILS, ENDS)))
PARAMETERS = np.array([1, *(2 + t + e for t, e in product(TAILS.values(), ENDS.values()))])
SUPPORT = 2.0
"""Intervals hold the values within this many log-likelihood units of the best."""

_LEFT_TAIL, _RIGHT_TAIL = slice(4, 6), slice(6, 8)
_BLOCK = 1024
# Tailed clines have many local maxima. Each start is the plain cline with its centre moved (in
# widths) and its width scaled, then a tail's delta (in the new widths) and tau.
_SHAPES = (
    (0, 0.7, 0.25, 0.5),
    (0, 0.9, 0.6, 0.2),
    (0, 0.15, 0.1, 0.1),
    (-0.15, 0.3, 0.3, 0.15),
    (0.15, 0.3, 0.3, 0.15),
    (0, 0.6, 0.9, 0.02),
)


def fit_hzar(
    scale: Scale, count: np.ndarray, n: np.ndarray, only: str | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Columns for each locus's best model (or `only` that one), and `[locus, model]` columns."""
    parts = []
    with progress.task("Fitting hzar's models", len(n)) as advance:
        for start in range(0, len(n), _BLOCK):
            rows = slice(start, start + _BLOCK)
            parts.append(_fit_block(scale, count[rows].astype(float), n[rows].astype(float), only))
            advance(_BLOCK)
    found, value, aicc, best, bounds = joined(parts)
    found[:, 0] = np.nan
    left, right = scale.sides(found[..., maximum.LEFT], found[..., maximum.RIGHT])
    models = {"center": scale.place(found[..., CENTER]), "width": scale.span(found[..., WIDTH])}
    models |= {"left": left, "right": right}
    sides = scale.sides(found[..., _LEFT_TAIL], found[..., _RIGHT_TAIL])
    for side, tail in zip(("left", "right"), sides, strict=True):
        has = np.array([name.endswith((side, "mirror", "both")) for name in MODELS])
        models[f"delta_{side}"] = np.where(has, scale.length * tail[..., 0], np.nan)
        models[f"tau_{side}"] = np.where(has, tail[..., 1], np.nan)
    models |= {"log_likelihood": value, "aicc": aicc}

    chosen = {name: column[np.arange(len(n)), best] for name, column in models.items()}
    loci = interval("center", np.c_[chosen.pop("center"), scale.place(bounds[:, :2])])
    loci |= interval("width", np.c_[chosen.pop("width"), scale.span(bounds[:, 2:])])
    loci |= {"flat": best == 0, "model": np.array(MODELS)[best], **chosen}
    models = {"model": np.tile(MODELS, (len(n), 1)), **models}
    models["parameters"] = np.tile(PARAMETERS, (len(n), 1))
    models["delta_aicc"] = aicc - aicc.min(1, keepdims=True)
    return loci, models


def _fit_block(scale: Scale, count: np.ndarray, n: np.ndarray, only: str | None) -> Any:
    x, size = scale.x, len(n)
    found, value, problems = _fit_models(scale, count, n)
    pooled = (count.sum(1) / n.sum(1))[:, None]
    saturated = xlogy(count, count) + xlogy(n - count, n - count) - xlogy(n, n)
    null = (xlogy(count, pooled) + xlogy(n - count, 1 - pooled) - saturated).sum(1)
    value = np.c_[null, value.reshape(-1, size).T]
    found = np.concatenate([found[:size], found]).reshape(-1, size, 8).swapaxes(0, 1)

    spare = n.sum(1, keepdims=True) - PARAMETERS - 1
    numerator = PARAMETERS * (PARAMETERS + 1)
    penalty = np.divide(numerator, spare, where=spare > 0, out=spare + np.inf)
    aicc = 2 * (PARAMETERS - value + penalty)
    # Models often coincide, as when the extremes seen are 0 and 1; the first then wins.
    first = (aicc <= aicc.min(1, keepdims=True) + 0.005).argmax(1)
    best = first if only is None else np.full(size, MODELS.index(only))

    bounds = np.full((size, 4), np.nan)
    if len(rows := np.flatnonzero(best)):
        winners = take(problems, (best[rows] - 1) * size + rows)
        top = rows, best[rows]
        bounds[rows] = _support(x, count, n, winners, found[top], value[top])
    return found, value, aicc, best, bounds


def _fit_models(scale: Scale, count: np.ndarray, n: np.ndarray) -> tuple[Any, Any, Problems]:
    """Parameters, log likelihoods and bounds, with the loci of each of the 15 models in turn."""
    x, size = scale.x, len(n)
    p = np.divide(count, n, out=np.full(n.shape, np.nan), where=n > 0)
    rises = (np.nansum((p - np.nanmean(p, 1)[:, None]) * x, 1) >= 0)[:, None]
    extremes = np.c_[np.nanmin(p, 1), np.nanmax(p, 1)]
    lows, highs = np.tile(LOW, (3, size, 1)), np.tile(HIGH, (3, size, 1))
    for index, ends in enumerate((np.array([0, 1]), extremes)):
        oriented = np.where(rises, ends, ends[..., ::-1])
        lows[index, :, 2:4] = highs[index, :, 2:4] = oriented
    low, high = lows.reshape(-1, 8), highs.reshape(-1, 8)

    def problems(tails: str) -> Problems:
        """A tail that is absent begins beyond the transect."""
        bound = low.copy()
        for side, axes in zip(scale.sides("left", "right"), (_LEFT_TAIL, _RIGHT_TAIL), strict=True):
            if tails not in (side, "mirror", "both"):
                bound[:, axes] = 1
        mirror = np.full(len(low), tails == "mirror")
        return Problems(np.tile(np.arange(size), 3), bound, high, mirror)

    def climb(names: tuple[str, ...], starts: list[Any], nested: list[Any]) -> Any:
        """A model does at least as well as the `nested` fits, which it contains."""
        result = maximize(x, count, n, joined([problems(name) for name in names]), np.array(starts))
        for found, value in nested:
            worse = result[1] < value
            result[0][worse], result[1][worse] = found[worse], value[worse]
        return result

    starts = []
    for widths in ([0.003, 0.01], [0.03, 0.06, 0.12], [0.25, 0.5, 0.9]):
        rough = rough_clines(x, np.nan_to_num(p), n, np.array(widths))
        log_width = np.log(rough[:, 1])
        start = np.c_[rough[:, 0], log_width, rough[:, 2:].clip(0.01, 0.99)]
        starts.append(np.tile(np.c_[start, np.ones((size, 4))], (3, 1)))
    plain = climb(("none",), starts, [])

    starts = [_tailed(np.tile(plain[0], (3, 1)), *shape) for shape in _SHAPES]
    single = climb(("left", "right", "mirror"), starts, [joined([plain] * 3)])
    singles = list(zip(*(np.split(part, 3) for part in single), strict=True))
    starts = [_tailed(plain[0], *shape) for shape in _SHAPES[3:5]]
    for (found, _), delta in product(singles, (0.2, 0.7)):
        absent = np.repeat(found[:, ::2] >= 1, 2, axis=1) & (np.arange(8) >= 4)
        starts.append(np.where(absent, _tailed(found, 0, 1, delta, 0.4), found))
    found, value = joined([plain, single, climb(("both",), starts, singles)])
    return found, value, joined([problems(name) for name in TAILS])


def _tailed(plain: np.ndarray, move: float, factor: float, delta: float, tau: float) -> np.ndarray:
    start = plain.copy()
    start[:, CENTER] += move * np.exp(plain[:, WIDTH])
    start[:, WIDTH] += np.log(factor)
    start[:, 4::2], start[:, 5::2] = delta * np.exp(start[:, [WIDTH]]), tau
    return start


def _support(
    x: np.ndarray, count: np.ndarray, n: np.ndarray, problems: Problems, best: Any, top: Any
) -> np.ndarray:
    """`[locus, 4]` ends of the profile-likelihood intervals of centre and log width.

    The root of twice the fall in log likelihood is nearly linear, so secants find each end.
    """
    problems, best, top = joined([(problems, best, top)] * 4)
    rows = np.arange(len(top))
    axis = np.repeat([CENTER, CENTER, WIDTH, WIDTH], len(top) // 4)
    side = np.repeat([-1, 1, -1, 1], len(top) // 4)
    origin = best[rows, axis]
    bound = np.where(side < 0, LOW[axis], HIGH[axis])
    room = np.abs(bound - origin)
    target = np.sqrt(2 * SUPPORT)
    near, near_root, start = np.zeros(len(top)), np.zeros(len(top)), best.copy()
    far, far_root = np.full(len(top), np.inf), np.full(len(top), np.inf)
    center_step = 0.003 + 0.1 * np.exp(best[:, WIDTH])
    first_step = np.where(axis == CENTER, center_step, 0.3)
    step = np.minimum(first_step, room)
    for _ in range(16):
        held = take(problems, rows).fixing(axis[rows], (origin + side * step)[rows])
        found, value = maximize(x, count, n, held, np.array([start[rows], best[rows]]))
        root = np.sqrt(2 * np.maximum(top[rows] - value, 0))
        inside, outside = rows[root <= target], rows[root > target]
        near[inside], near_root[inside] = step[inside], root[root <= target]
        far[outside], far_root[outside] = step[outside], root[root > target]
        start[inside] = found[root <= target]
        rows = rows[(np.abs(root - target) > 0.01) & (near < room)[rows]]
        rows = rows[far[rows] - near[rows] > 0.002 * near[rows]]
        if not len(rows):
            break
        with np.errstate(invalid="ignore"):
            between = near + (far - near) * ((target - near_root) / (far_root - near_root)).clip(
                0.1, 0.9
            )
        ratio = target / (near_root + 1e-9)
        extrapolated = near * np.clip(ratio, 1.05, 3)
        beyond = np.minimum(extrapolated, room)
        step[rows] = np.where(np.isfinite(far), between, beyond)[rows]
    return (origin + side * step).reshape(4, -1).T
