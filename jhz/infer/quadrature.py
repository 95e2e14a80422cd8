"""Posteriors of one to four dimensions, by quadrature that zooms in on their mass.

A log likelihood is costly but smooth, so it is computed at a few Chebyshev nodes and
interpolated to a fine grid. The box shrinks until the interpolation is accurate.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from jhz.infer import engines

DRAWS = engines.CHAINS * engines.DRAWS  # So that they can be stored beside a sampler's.
_NODES = {1: 16, 2: 12, 4: 7}
_CELLS = {1: 512, 2: 96, 4: 22}
_DROP = 11.0  # Mass is ignored where the log density is this far below its peak.
_TOLERANCE = 0.02
_ROUNDS = 14

AxisFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""`(values [unit, dimension, n], which units those are) -> an array of the same shape`."""


class Problem(NamedTuple):
    """Independent posteriors, each within a box.

    Attributes:
        bounds: `[unit, dimension, 2]`.
        log_prior: each axis's own term, up to a constant.
        warp: a map, never decreasing, to coordinates in which the log likelihood is smooth.
    """

    bounds: np.ndarray
    log_prior: AxisFunction = lambda values, units: np.zeros_like(values)
    warp: AxisFunction = lambda values, units: values


def zoom(
    problem: Problem,
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Stratified draws `[unit, DRAWS, dimension]`, and the box that holds the mass.

    `log_likelihood` maps warped nodes `[unit, dimension, n]` to its values on their product
    grid, `[unit, n, ..., n]`. `start` is a box to try first. Every k-th draw is a stratified
    sample too; shuffle the draws before comparing units.
    """
    return zoom_together([problem], lambda nodes: [log_likelihood(nodes[0])], [start])[0]


def zoom_together(
    problems: Sequence[Problem],
    log_likelihoods: Callable[[list[np.ndarray]], Iterable[np.ndarray]],
    starts: Sequence[np.ndarray | None],
) -> list[tuple[np.ndarray, np.ndarray]]:
    """`zoom` on several problems in step, so that one pass over the data serves all that remain."""
    searches = list(map(_search, problems, starts))
    asked, answers = dict(enumerate(map(next, searches))), {}
    while asked:
        for k, values in zip(list(asked), log_likelihoods(list(asked.values())), strict=True):
            try:
                asked[k] = searches[k].send(values)
            except StopIteration as stop:
                answers[k] = stop.value
                del asked[k]
    return [answers[k] for k in range(len(problems))]


def _search(
    problem: Problem, start: np.ndarray | None
) -> Generator[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Yields nodes, and is sent the log likelihood there."""
    bounds = problem.bounds
    box = np.array(bounds if start is None else start, float)
    n_units, dimension, _ = box.shape
    nodes = chebpts1(_NODES[dimension])
    to_series = np.linalg.inv(chebvander(nodes, len(nodes) - 1))
    draws, mass = np.empty((n_units, DRAWS, dimension), np.float32), box.copy()
    pending = np.arange(n_units)
    for attempt in range(_ROUNDS):
        span = problem.warp(box, np.arange(n_units))
        values = yield _between(span, (nodes + 1) / 2)
        unsettled = []
        step = max(2**20 // _CELLS[dimension] ** dimension, 1)
        for units in np.split(pending, range(step, len(pending), step)):
            series = _along_axes(values[units], np.tile(to_series, (len(units), dimension, 1, 1)))
            tails = (np.abs(series.take([-2, -1], axis + 1)) for axis in range(dimension))
            error = np.sum([tail.reshape(len(units), -1).max(1) for tail in tails], axis=0)
            old = new = box[units]
            for _ in range(_ROUNDS):  # Interpolating is cheap, so close in without new values.
                last = new
                new = _mass(_log_density(problem, series, span, new, units), new, 3 * error)
                if (np.diff(new) > 0.7 * np.diff(last)).all():
                    break
            escapes = (new == old) & (old != bounds[units])
            shrinks = (np.diff(new) < 0.8 * np.diff(old)).any((1, 2))
            again = escapes.any((1, 2)) | (shrinks & (error > _TOLERANCE))
            again &= attempt < _ROUNDS - 1
            done = units[~again]
            if len(done):
                density = _log_density(problem, series[~again], span, new[~again], done)
                draws[done], mass[done] = _draw(density, new[~again]), new[~again]
            margin = np.where(escapes, 2 * np.diff(old), 0.1 * np.diff(new))
            wider = new + margin * [-1, 1]
            low, high = bounds[units, :, :1], bounds[units, :, 1:]
            box[units] = np.clip(wider, low, high)
            unsettled.append(units[again])
        pending = np.concatenate(unsettled)
        if not len(pending):
            break
    return draws, mass


def _between(box: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    return box[..., :1] + np.diff(box) * fractions


def _along_axes(tensor: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply each axis of `[unit, n, ..., n]` by its matrix from `[unit, dimension, m, n]`."""
    n_units, dimension, m, n = matrices.shape
    for axis in range(dimension):  # Each product moves the first axis to the end.
        tensor = tensor.reshape(n_units, n, -1).mT @ matrices[:, axis].mT
    return tensor.reshape(n_units, *[m] * dimension)


def _log_density(
    problem: Problem, series: np.ndarray, span: np.ndarray, box: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """At the centres of a fine grid's cells, with a peak of 0."""
    dimension = box.shape[1]
    cells = _CELLS[dimension]
    centres = _between(box, (np.arange(cells) + 0.5) / cells)
    extent = np.diff(span[units])
    width = np.maximum(extent, 1e-12)
    x = 2 * (problem.warp(centres, units) - span[units, :, :1]) / width - 1
    density = _along_axes(series, chebvander(x, series.shape[1] - 1))
    prior = problem.log_prior(centres, units)
    for axis in range(dimension):
        density += np.expand_dims(prior[:, axis], [k + 1 for k in range(dimension) if k != axis])
    density -= density.max(tuple(range(1, dimension + 1)), keepdims=True)
    return density


def _mass(density: np.ndarray, box: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The part of the box that may hold mass, to the next cell's centre."""
    dimension, cells = box.shape[1], density.shape[1]
    inside = (-_DROP - doubt < density.T).T
    result = np.empty_like(box)
    for axis in range(dimension):
        held = inside.any(tuple(k + 1 for k in range(dimension) if k != axis))
        empty = np.stack([held.argmax(1), held[:, ::-1].argmax(1)], axis=1)
        trim = np.maximum(empty - 0.5, 0) / cells * np.diff(box[:, axis])
        result[:, axis] = box[:, axis] + trim * [1, -1]
    return result


def _draw(density: np.ndarray, box: np.ndarray) -> np.ndarray:
    n_units, dimension, _ = box.shape
    count = np.arange(DRAWS) + 0.5
    cumulative = np.exp(density.reshape(n_units, -1)).cumsum(1)
    edges = np.arange(cumulative.shape[1] + 1)
    levels = count / DRAWS
    flat = np.array([np.interp(levels * c[-1], np.r_[0, c], edges) for c in cumulative])
    cell = np.unravel_index(flat.astype(int), density.shape[1:])
    within = [*(count * root % 1 for root in np.sqrt([2, 3, 5])[: dimension - 1]), flat % 1]
    fractions = np.stack([k + u for k, u in zip(cell, within, strict=True)], axis=1)
    return _between(box, fractions / density.shape[1]).mT
