"""The sources' allele frequencies, under a joint prior that is learned from the file's own sites.

Markers are chosen on the same reference samples that estimate them, so an observed difference
overstates the true one. A prior fitted to every site, before any is dropped, takes that out.
It lives on a grid that is even in the angle θ = arcsin √p, in which sampling error is constant.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import ndtr

from jhz.ancestry.likelihood import Moments, mixture, with_error
from jhz.infer.batch import compiled, log_product

RIGHT_ANGLE = np.pi / 2
_UNIFORM_LOCI = 2  # The prior keeps the weight of this many loci spread evenly.


class Angles(NamedTuple):
    """A normal distribution on both sources' angles. Beyond 0 or π/2, an allele is fixed.

    That puts mass on fixation, as the posterior does, and leaves the normal's thin tails.
    """

    loc: Array  # [..., 2]
    scale: Array  # [..., 2]
    correlation: Array


def grid(n_references: int) -> np.ndarray:
    """Angles no further apart than the sampling error of the larger reference panel."""
    steps = np.clip(32 * np.ceil(np.sqrt(n_references / 50)), 32, 256)
    return np.linspace(0, RIGHT_ANGLE, int(steps) + 1, dtype=np.float32)


def jeffreys_prior(size: int) -> np.ndarray:
    """Independent Beta(½, ½) frequencies, which is uniform in the angles."""
    width = np.r_[0.5, np.ones(size - 2), 0.5] / (size - 1)
    return np.outer(width, width).astype(np.float32)


@compiled
def curves(likelihoods: Array, angles: Array, error_rate: Array) -> Array:
    """`[locus, angle]` likelihoods, with a peak of 1, from one panel's padded cells."""
    p = jnp.sin(angles) ** 2
    cells = with_error(likelihoods, error_rate).swapaxes(0, 1)
    log = log_product(lambda sample: mixture(sample[:, None], p), cells)
    return jnp.exp(jnp.maximum(log - log.max(1, keepdims=True), -30))


def learn_prior(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The `[angle, angle]` prior that best explains two panels' curves, by EM.

    It is the same whichever allele is called the alternate. Stopping early keeps it smooth, so
    the number of steps grows with the evidence.
    """
    prior = uniform = jeffreys_prior(first.shape[1])
    for _ in range(min(int(2 * np.sqrt(len(first))) + 1, 200)):
        evidence = np.einsum("lg,lg->l", first @ prior, second)
        counts = prior * (first.T @ (second / evidence[:, None]))
        counts = (counts + counts[::-1, ::-1]) / 2 + _UNIFORM_LOCI * uniform
        prior = counts / counts.sum()
    return prior


def marginals(first: np.ndarray, second: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """`[source, locus, angle]` posterior probabilities."""
    joint = np.stack([first * (second @ prior.T), second * (first @ prior)])
    return joint / joint.sum(-1, keepdims=True)


def expectations(
    first: np.ndarray, second: np.ndarray, prior: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The posterior `Moments` of any quantity that takes `values` on the grid, as `[locus, 5]`."""
    both = marginals(first, second, prior)
    product = np.einsum("lg,lg->l", (first * values) @ prior, second * values)
    product /= np.einsum("lg,lg->l", first @ prior, second)
    (mean0, mean1), (square0, square1) = both @ values, both @ values**2
    return np.stack([mean0, mean1, square0, product, square1], axis=1)


def quantiles(marginal: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Quantiles of a frequency, `[..., probability]`, from its `[..., angle]` probabilities."""
    size = marginal.shape[-1]
    edges = np.clip(np.arange(size + 1) - 0.5, 0, size - 1) * RIGHT_ANGLE / (size - 1)
    cumulative = marginal.cumsum(-1)
    cell = np.stack([(cumulative[..., :-1] < p).sum(-1) for p in probabilities], axis=-1)
    above = np.take_along_axis(cumulative, cell, -1) - probabilities
    share = np.clip(above / np.maximum(np.take_along_axis(marginal, cell, -1), 1e-30), 0, 1)
    return np.sin(edges[cell + 1] - share * np.diff(edges)[cell]) ** 2


def match_angles(moments: np.ndarray) -> Angles:
    """The censored normal that has these `[locus, 5]` moments of the angles."""
    mean = moments[:, :2].astype(float)
    variance = moments[:, [2, 4]] - mean**2
    sd = np.sqrt(np.maximum(variance, 1e-6))
    correlation = (moments[:, 3] - mean.prod(1)) / sd.prod(1)
    to_boundary = np.minimum(mean, RIGHT_ANGLE - mean)
    gap = np.maximum(to_boundary, 1e-5)
    # For a unit normal at r, censored at 0, the mean over the SD fixes r.
    r = np.linspace(-3.5, 6, 400)
    density = np.exp(-(r**2) / 2) / np.sqrt(2 * np.pi)
    unit_mean = r * ndtr(r) + density
    unit_sd = np.sqrt((r**2 + 1) * ndtr(r) + r * density - unit_mean**2)
    scale = sd / np.interp(gap / sd, unit_mean / unit_sd, unit_sd)
    offset = gap - scale * np.interp(gap / sd, unit_mean / unit_sd, unit_mean - r)
    loc = np.where(mean < RIGHT_ANGLE / 2, offset, RIGHT_ANGLE - offset)
    return Angles(*(x.astype(np.float32) for x in (loc, scale, correlation.clip(-0.9, 0.9))))


def angles_at(angles: Angles, z: Array) -> tuple[Array, Array]:
    """The sources' angles at standard normal coordinates `z[0]` and `z[1]`."""
    (loc0, loc1), (scale0, scale1) = (jnp.moveaxis(x, -1, 0) for x in angles[:2])
    rho = angles.correlation
    return loc0 + scale0 * z[0], loc1 + scale1 * (rho * z[0] + jnp.sqrt(1 - rho**2) * z[1])


def frequency(angle: Array) -> Array:
    """sin² of the censored angle, by its series about π/4, which is quicker than XLA's sine."""
    x = 2 * jnp.clip(angle, 0, RIGHT_ANGLE) - RIGHT_ANGLE
    square, half_sine = x * x, jnp.zeros_like(x)
    for k in range(6, -1, -1):
        half_sine = half_sine * square + (-1) ** k / 2 / math.factorial(2 * k + 1)
    return jnp.clip(0.5 + x * half_sine, 0, 1)


def moments_without_each(
    likelihoods: Array, own: Array, other: Array, prior: Array, angles: Array, error_rate: Array
) -> Moments:
    """`[locus, sample]` moments for a panel's members, each from everyone else's data.

    `p0` is the panel's own source, which is the first axis of `prior`.
    """
    p = jnp.sin(angles) ** 2
    rest = [own * ((other * p**power) @ prior.T) for power in range(3)]
    terms = jnp.stack([rest[0], rest[0] * p, rest[1], rest[0] * p**2, rest[1] * p, rest[2]], 1)
    cells = with_error(likelihoods, error_rate)
    sums = jax.vmap(lambda t, c: t @ (1 / mixture(c, p[:, None])), out_axes=1)(terms, cells)
    return Moments(*(sums[1:] / sums[0]))
