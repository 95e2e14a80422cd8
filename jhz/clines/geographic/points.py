"""Weighted points that stand for each locus's likelihood, and their weights under any hierarchy.

Drawing them is the costly part, and is compiled for one shape. Reweighting is matrix products.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import logit

from jhz.clines.geographic import prior
from jhz.clines.geographic.adapt import WIDEN, adapt, resample
from jhz.clines.geographic.likelihood import log_likelihood
from jhz.clines.geographic.prior import FLAT, NORMAL_AXES, OUTLIER, TYPICAL
from jhz.clines.geographic.scale import with_blanks
from jhz.clines.geographic.starts import center_sd, rough_clines
from jhz.infer import importance
from jhz.infer.batch import compiled, mix_keys, take
from jhz.infer.importance import Proposal

LANES = 32
"""Samplers that run at once. A locus with `copies` takes that many, and pools their points."""


class Loci(NamedTuple):
    """`[locus, site]` counts and sample sizes, and each locus's random key."""

    count: Any
    n: Any
    keys: Any


class Points(NamedTuple):
    """`[locus, 5, point]` points of one kind, and `[locus, point]` log weights.

    With the log prior added, a locus's weights sum to its marginal likelihood of that kind.
    """

    points: Any
    log_weights: Any


def sample(
    x: np.ndarray, loci: Loci, guide: np.ndarray, rounds: int, copies: int, start: Any = None
) -> tuple[list[Points], list[Proposal]]:
    """Points of each kind for `LANES / copies` loci, adapted to the hierarchy `guide`.

    Also returns the proposals, from which a later call may `start`.
    """
    keys = np.stack([mix_keys(loci.keys, copy) for copy in range(copies)], 1).reshape(-1, 2)
    lanes = take(loci, np.arange(LANES) // copies)._replace(keys=keys)
    mean, log_sd, _ = _single(prior.normals(guide))
    terms = _single(prior.end_terms(guide))
    proposals = list(start or _first_proposals(x, lanes, mean[TYPICAL], np.exp(log_sd[TYPICAL])))
    x, count, n = with_blanks(x, lanes.count, lanes.n)
    lanes = Loci(count, n, keys)
    for kind in (TYPICAL, OUTLIER):
        arguments = mean[kind], log_sd[kind], terms, rounds
        proposals[kind] = _adapt(x, lanes, proposals[kind], *arguments)
    drawn, proposals = jax.device_get(([_draw(x, lanes, p) for p in proposals], proposals))
    size = len(loci.n)
    pooled = [
        Points(
            points.reshape(size, copies, 5, -1).swapaxes(1, 2).reshape(size, 5, -1),
            log_weights.reshape(size, -1) - np.float32(np.log(log_weights.size / size)),
        )
        for points, log_weights in drawn
    ]
    return pooled, proposals


def _single(tree: Any) -> Any:
    return jax.tree.map(lambda array: np.asarray(array, np.float32), tree)


def _first_proposals(x: np.ndarray, loci: Loci, usual: Any, spread: Any) -> list[Proposal]:
    """One for each kind, from least squares and the typical cline's prior."""
    count, n = loci.count.astype(float), loci.n.astype(float)
    weight = n / (1 + n * 0.5 / (1 + np.exp(-usual[2])))
    rough = rough_clines(x, count / np.maximum(n, 1e-9), weight)
    edge = np.clip(2 / (n.sum(1, keepdims=True) + 4), 0.01, 0.2)
    ends = logit(np.clip(rough[:, 2:], edge, 1 - edge))
    mean = np.c_[rough[:, 0], np.log(rough[:, 1]), ends, np.full(len(n), usual[2])]
    sd = np.c_[center_sd(x, rough), np.tile([0.8, 1.2, 1.2, spread[2]], (len(n), 1))]

    near, near_sd = mean.copy(), sd.copy()
    own = spread[:2] ** 2 / (spread[:2] ** 2 + sd[:, :2] ** 2)
    near[:, :2] = own * mean[:, :2] + (1 - own) * usual[:2]
    near_sd[:, :2] *= np.sqrt(own)

    # A flat locus has two axes and a plain posterior, so this proposal needs no adapting.
    size = weight.sum(1) + 1
    p = ((count * weight / np.maximum(n, 1e-9)).sum(1) + 0.5) / size
    flat = np.c_[logit(p), mean[:, 4]], 1.5 * np.c_[(size * p * (1 - p)) ** -0.5, sd[:, 4]]
    pairs: tuple[Any, ...] = ((near, near_sd), (mean, sd), flat)
    return _single([Proposal(m, s[:, None] * np.eye(s.shape[1])) for m, s in pairs])


def _likelihood(points: Array, x: Array, locus: Loci) -> Array:
    return log_likelihood(prior.cline(points), prior.drift(points[4]), x, locus.count, locus.n)


@compiled
def _adapt(x: Any, loci: Loci, proposals: Any, mean: Any, log_sd: Any, terms: Any, n: Any) -> Any:
    log_prior = partial(prior.log_prior, mean=mean, log_sd=log_sd, terms=terms)

    def one(locus: Loci, proposal: Proposal) -> Proposal:
        return adapt(
            lambda p: _likelihood(p, x, locus) + log_prior(p), proposal, locus.keys, 256, n
        )

    return jax.vmap(one)(loci, proposals)


@compiled
def _draw(x: Any, loci: Loci, proposals: Any) -> Points:
    def one(locus: Loci, proposal: Proposal) -> Points:
        flat = len(proposal.mean) == 2
        points, log_q = importance.draw(proposal, locus.keys, 128 if flat else 1024, WIDEN)
        if flat:
            level, drift = points
            points = jnp.stack([level, 0 * level, level, level, drift])
        return Points(points, _likelihood(points, x, locus) - log_q)

    return jax.vmap(one)(loci, proposals)


class Weigher:
    """Some loci's points, laid out to be weighed under hierarchies near `reference`.

    Every log prior is linear in a few features of the points, which are made once.
    """

    def __init__(self, drawn: list[Points], reference: np.ndarray) -> None:
        self.drawn = drawn
        self.origin = prior.normals(reference).mean
        self.features = []
        for origin, (points, _) in zip(self.origin.astype(np.float32), drawn, strict=True):
            offset = points[:, NORMAL_AXES] - origin[:, None]
            self.features.append(np.concatenate([1 + 0 * offset[:, :1], offset, offset**2], 1))
        self.ends = [np.stack(prior.end_features(p[:, 2], p[:, 3]), 1) for p, _ in drawn[:FLAT]]

    def coefficients(self, hierarchy: np.ndarray) -> np.ndarray:
        """`[..., kind, feature]`, for the log prior of all but the ends."""
        mean, log_sd, log_share = prior.normals(hierarchy)
        precision, mean = np.exp(-2 * log_sd), mean - self.origin
        level = log_share - (precision * mean**2 / 2 + log_sd + np.log(2 * np.pi) / 2).sum(-1)
        return np.concatenate([level[..., None], precision * mean, -precision / 2], -1)

    def _with_ends(self, hierarchy: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Log weights with the ends' prior, and each of its terms' share of that prior."""
        terms = _single(prior.end_terms(hierarchy))
        log_weights, shares = [part.log_weights for part in self.drawn], []
        for kind, features in enumerate(self.ends):
            share = np.exp(np.maximum(terms @ features, -40))
            density = share.sum(1)
            log_weights[kind] = log_weights[kind] + np.log(density)
            shares.append(share / density[:, None])
        return log_weights, shares

    def _normalise(self, log_weights: Any, coefficients: np.ndarray) -> tuple[Any, np.ndarray]:
        parts = [
            _single(coefficients[:, kind]) @ self.features[kind] + log_weights[kind][:, None]
            for kind in range(3)
        ]
        top = np.max([part.max(-1, keepdims=True) for part in parts], 0)
        for part in parts:  # The floor spares the processor its slow subnormal numbers.
            np.exp(np.maximum(part - top, -50, out=part), out=part)
        total = np.sum([part.sum(-1, keepdims=True) for part in parts], 0)
        for part in parts:
            part /= total
        return parts, (top + np.log(total, dtype=float))[..., 0]

    def weigh(self, hierarchy: np.ndarray, mains: np.ndarray | None = None) -> tuple[Any, Any]:
        """Each kind's `[locus, draw, point]` posterior weights, and `[locus, draw]` log evidence.

        Each of `[draw, MAIN]` `mains` stands in turn for the hierarchy's main parameters.
        """
        hierarchies = np.tile(hierarchy, (1 if mains is None else len(mains), 1))
        if mains is not None:
            hierarchies[:, : prior.MAIN] = mains
        return self._normalise(self._with_ends(hierarchy)[0], self.coefficients(hierarchies))

    def slope(self, hierarchy: np.ndarray) -> tuple[float, np.ndarray]:
        """The log evidence of all the loci, and its gradient: the prior's, averaged over points."""
        log_weights, shares = self._with_ends(hierarchy)
        weights, evidence = self._normalise(log_weights, self.coefficients(hierarchy[None]))
        main = [(f @ w.mT).sum(0, dtype=float) for f, w in zip(self.features, weights, strict=True)]
        ends = sum(
            ((shares[kind] * weights[kind]) @ features.mT).sum(0, dtype=float)
            for kind, features in enumerate(self.ends)
        )
        directions = np.multiply.outer([1, -1], np.eye(len(hierarchy)))
        nudged = hierarchy + 1e-7 * directions
        up, down = (self.coefficients(nudged) * np.array(main)[..., 0]).sum((-2, -1)) + (
            prior.end_terms(nudged) * ends
        ).sum((-2, -1))
        return evidence.sum(), (up - down) / 2e-7

    def thinned(self, hierarchy: np.ndarray, sizes: list[int]) -> list[Points]:
        """A few points of each kind, resampled so that they estimate the same integrals."""
        log_weights, _ = self._with_ends(hierarchy)
        kept = []
        for kind, row in enumerate(_single(self.coefficients(hierarchy))):
            points, before = self.drawn[kind]
            after = log_weights[kind] + row @ self.features[kind]
            top = after.max(1, keepdims=True)
            weights = np.exp(after - top)
            index = resample(weights, sizes[kind])
            each = top + np.log(weights.sum(1, keepdims=True) / sizes[kind])
            log_prior = np.take_along_axis(after - before, index, 1)
            kept.append(Points(np.take_along_axis(points, index[:, None], 2), each - log_prior))
        return kept
