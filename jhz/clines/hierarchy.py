"""The posterior of a group's cline SDs and means, by reweighting each locus's points.

Points that were weighted under one prior give the marginal likelihood of any prior near it. So
the search fits loci under a guess, integrates over the priors within reach, and moves the guess.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jhz import progress
from jhz.ancestry.markers import spread
from jhz.checkpoint import Piece
from jhz.clines import kernel
from jhz.clines.locus import Normal, Panel, Part
from jhz.clines.points import Points, chunk, weigh
from jhz.infer import workers
from jhz.infer.batch import compiled, threaded
from jhz.infer.quadrature import DRAWS, Problem, zoom

_GUESS = Normal(np.zeros(2, np.float32), np.array([0.3, 0.7], np.float32))
_FIRST_LOCI = 512


def draw_hierarchies(
    panel: Panel, sets: list[np.ndarray], subset: int, estimate_means: bool, sd: np.ndarray | None
) -> tuple[list[Normal], np.ndarray]:
    """For each set of loci, `[draw, 2]` stratified draws, and whether they settled.

    Up to `subset` of a set are used. Means are 0 unless estimated, and `sd` may fix the SDs.
    """
    if sd is not None and not estimate_means:
        fixed = Normal(*(np.tile(value, (DRAWS, 1)) for value in (_GUESS.mean, sd)))
        return [fixed] * len(sets), np.ones(len(sets), bool)
    identities = panel.markers.identities
    chosen = (index[spread(identities[index], subset)] for index in sets)
    pieces = ((panel.part(index), spread(identities[index], _FIRST_LOCI)) for index in chosen)
    found = list(workers.spread(partial(_search, panel.hyperprior_sd, estimate_means, sd), pieces))
    return [Normal(x["mean"], x["sd"]) for x in found], np.array([x["settled"] for x in found])


def _search(
    hyperprior_sd: tuple[float, float],
    estimate_means: bool,
    sd: np.ndarray | None,
    piece: tuple[Part, np.ndarray],
) -> Piece:
    """On the first few loci, and then on all."""
    whole, first = piece
    guess = _GUESS if sd is None else _GUESS._replace(sd=sd)
    free = np.array([sd is None, estimate_means])
    for part in [whole.rows(first)] * (len(first) < len(whole.keys)) + [whole]:
        for _ in range(12):
            draws = _reweigh(part, hyperprior_sd, guess, free, sd)
            old, guess = guess, draws.covering()
            settled = np.abs(np.log(guess.sd / old.sd)).max() < 0.25
            if settled := settled and (np.abs(guess.mean - old.mean) < old.sd / 2).all():
                break
    return {name: np.ascontiguousarray(x) for name, x in draws._asdict().items()} | {
        "settled": bool(settled)
    }


def representatives(draws: Normal, count: int) -> Normal:
    """A few `[count, 2]` draws whose margins are evenly spaced quantiles of them all."""
    values = np.concatenate(draws, axis=1)
    step = len(values) / count
    picks = ((np.arange(count) + 0.5) * step).astype(int)
    ranks = values[picks].argsort(0, kind="stable").argsort(0)
    even = np.take_along_axis(np.sort(values, axis=0)[picks], ranks, 0).astype(np.float32)
    mean, sd, min_sd = even[:, :2], even[:, 2:], draws.covering().sd / 4
    return Normal(mean, np.maximum(sd, min_sd))


def _reweigh(
    part: Part,
    hyperprior_sd: tuple[float, float],
    guess: Normal,
    free: np.ndarray,
    sd: np.ndarray | None,
) -> Normal:
    """`free` says whether the SDs and the means are estimated."""
    index, size = np.arange(len(part.keys)), chunk(_FIRST_LOCI, len(part.shared["h"]))
    prior = Normal(*(np.tile(value, (size, 1)) for value in guess))
    starts = range(0, len(index), size)
    chunks = []

    def weighed(rows: np.ndarray) -> Points:
        points = weigh(part.rows(rows), prior, kernel.can_share(guess))
        return points._replace(x=np.array(np.asarray(points.x)[:, :2]))

    with progress.task("Estimating cline SDs", len(starts)) as advance:
        parts = (np.resize(index[start : start + size], size) for start in starts)
        for points in threaded(weighed, parts):
            chunks.append(jax.device_put(points))
            advance(1)

    def complete(values: np.ndarray) -> Normal:
        """From the free parameters' `[gradient or centre, SD or mean, n]` values."""
        both = np.zeros((2, 2, values.shape[-1]), np.float32)
        if sd is not None:
            both[:, 0] = sd[:, None]
        both[:, free] = values
        return Normal(both[:, 1], both[:, 0])

    def log_likelihood(nodes: np.ndarray) -> np.ndarray:
        exponentials = np.exp(nodes[0])
        sides = np.where(is_sd, exponentials, nodes[0]).reshape(2, free.sum(), -1)
        grids = np.array([np.meshgrid(*side, indexing="ij") for side in sides])
        others = complete(grids.reshape(2, free.sum(), -1))

        def marginals(k: int) -> Array:
            return _log_marginals(chunks[k], np.arange(size) < len(index) - k * size, guess, others)

        total = np.sum(list(threaded(marginals, range(len(chunks)))), axis=0, dtype=float)
        return total.reshape(1, *[nodes.shape[-1]] * nodes.shape[1])

    # Far below the guess, few points count, and their noise would add up over loci. The
    # likelihood is even in σ, so it is nearly flat there if the posterior reaches so far.
    floor = guess.sd * np.clip((len(index) / 4096) ** (1 / 3) / 3, 1 / 12, 1 / 3)
    axes = np.tile(free, 2)  # Of (σv, μv, σc, μc).
    is_sd = np.array([True, False, True, False])[axes, None]
    floors = np.repeat(floor, 2)[axes, None]
    bounds = np.concatenate(
        [[[0, 3.5 * s], [m - 3 * s, m + 3 * s]] for m, s in zip(*guess, strict=True)]
    )
    prior_sd = np.repeat(hyperprior_sd, 2)[axes, None]
    problem = Problem(
        bounds[None, axes],
        lambda values, _: -((values / prior_sd) ** 2) / 2,
        lambda values, _: np.where(is_sd, np.log(np.maximum(values, floors)), values),
    )
    draws = zoom(problem, log_likelihood)[0][0]
    return Normal(*(value.T for value in complete(draws.T.reshape(2, free.sum(), -1))))


@compiled
def _log_marginals(points: Points, counted: Array, guess: Normal, others: Normal) -> Array:
    """The loci's summed log marginal likelihood for each pairing of `[2, node]` priors.

    The prior is a product of two normals, so every pairing costs one matrix product.
    """

    def one(points: Points) -> Array:
        def ratios(k: int) -> Array:
            """Of each prior to the guess, with half of each point's weight."""
            own = ((points.x[k] - guess.mean[k]) / guess.sd[k]) ** 2 + points.log_weights
            z = (points.x[k] - others.mean[k, :, None]) * (1 / others.sd[k, :, None])
            return jnp.exp(jnp.maximum(own - z * z, -80) / 2)

        return jnp.log(ratios(0) @ ratios(1).T / jnp.outer(*others.sd) * guess.sd.prod())

    return jnp.where(counted[:, None, None], jax.vmap(one)(points), 0).sum(0)
