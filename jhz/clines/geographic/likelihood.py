"""Geographic clines and their likelihoods, as pure functions.

Data hold one locus or trait, with sites on their only axis. Parameters may have any shapes that
broadcast together, and the result has that shape. Distances are in any one unit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Cline(NamedTuple):
    """A sigmoid between two ends.

    Attributes:
        center: where it is half way between them.
        width: the distance that its steepest tangent takes to go from one to the other.
        left: its limit at small distances.
        right: its limit at large distances.
    """

    center: Any
    width: Any
    left: Any = 0.0
    right: Any = 1.0


class Tails(NamedTuple):
    """Exponential tails (Szymura and Barton 1986), in hzar's terms.

    Each begins `delta` from the centre, with `tau` times the slope that the sigmoid has there.
    """

    delta_left: Any
    tau_left: Any
    delta_right: Any
    tau_right: Any


def _shares(cline: Cline, distance: Array, tails: Tails | None = None) -> tuple[Array, Array]:
    """The weights of the left and right ends. They sum to 1, and each is accurate when small."""
    u = (distance - cline.center) * (4 / cline.width)
    before = u < 0
    depth = jnp.where(before, -u, u)
    if tails is None:
        odds = jnp.exp(-depth)
        far = odds / (1 + odds)
    else:
        start = jnp.where(before, tails.delta_left, tails.delta_right) * (4 / cline.width)
        tau = jnp.where(before, tails.tau_left, tails.tau_right)
        inner = jnp.minimum(depth, start)
        odds = jnp.exp(-inner)
        far = odds / (1 + odds) * jnp.exp(-tau * (depth - inner) / (1 + odds))
    return jnp.where(before, 1 - far, far), jnp.where(before, far, 1 - far)


def curve(cline: Cline, distance: Array, tails: Tails | None = None) -> Array:
    """The expected frequency or trait value at a distance."""
    left, right = _shares(cline, distance, tails)
    return left * cline.left + right * cline.right


def _alleles(cline: Cline, distance: Array, tails: Tails | None, floor: float) -> tuple[Any, Any]:
    left, right = _shares(cline, distance, tails)
    p = left * cline.left + right * cline.right
    return p + floor, left * (1 - cline.left) + right * (1 - cline.right) + floor


def _sum_over_sites(term: Callable[..., Array], parameters: Any, *data: Array) -> Array:
    """A scan keeps the parameters on the fast axis. Sites at a NaN distance cost nothing."""
    leaves = jax.tree.leaves(parameters)
    shape = jnp.broadcast_shapes(*map(jnp.shape, leaves))
    zero = jnp.zeros(shape, jnp.result_type(float, *leaves, *data))

    def add(total: Array, site: tuple[Array, ...]) -> tuple[Array, None]:
        return jax.lax.cond(jnp.isnan(site[0]), lambda: total, lambda: total + term(*site)), None

    return jax.lax.scan(add, zero, data)[0]


def log_likelihood(cline: Cline, drift: Any, distance: Array, count: Array, n: Array) -> Array:
    """Beta-binomial log likelihood of `count` alleles in `n`, without binomial coefficients.

    A site's frequency has the cline's value p as its mean and `drift * p * (1 - p)` as its
    variance, so `drift` is an Fst. Counts need not be whole, and a site with `n` = 0 adds
    nothing. In float32 it is good to about 0.01 a site for `drift` ≥ 1e-4 and `n` ≤ 10,000.
    """
    size = (1 - drift) / drift

    def site(distance: Array, count: Array, n: Array) -> Array:
        p, q = _alleles(cline, distance, None, 1e-6)
        scale = 1 / (size + n + 2)
        first, first_ratio = _rising(p * size, count, scale)
        second, second_ratio = _rising(q * size, n - count, scale)
        both, both_ratio = _rising(size, n, None)
        return first + second - both + jnp.log(first_ratio * second_ratio / both_ratio)

    return _sum_over_sites(site, (cline, drift), distance, count, n)


def _rising(a: Array, k: Array, scale: Array | None) -> tuple[Array, Array]:
    """Γ(a + k) / Γ(a) × (e × scale)ᵏ as a logarithm and a factor.

    Stirling's series, two steps up the recurrence, is good to 3e-5, and unlike a difference of
    `gammaln`s it is quick and does not cancel. A scale of None stands for 1 / (a + k + 2).
    """
    low, high = a + 2, a + k + 2
    u, v = 1 / low, 1 / high
    log = (low - 0.5) * jnp.log(1 + k * u) + (v - u) / 12 - (v**3 - u**3) / 360
    if scale is not None:
        log += k * jnp.log(high * scale)
    return log, a * (a + 1) / ((a + k) * (a + k + 1))


def binomial_log_likelihood(
    cline: Cline, distance: Array, count: Array, n: Array, tails: Tails | None = None
) -> Array:
    """hzar's log likelihood: binomial, less that of a curve through every observed frequency."""
    cline, tails = jax.tree.map(lambda value: jnp.asarray(value)[..., None], (cline, tails))
    p, q = _alleles(cline, distance, tails, 1e-18)
    other = n - count
    total = count * jnp.log(jnp.where(count > 0, p * (n / jnp.where(count > 0, count, 1)), 1))
    total += other * jnp.log(jnp.where(other > 0, q * (n / jnp.where(other > 0, other, 1)), 1))
    return total.sum(-1)


def trait_log_likelihood(
    cline: Cline, sd_ends: Any, sd_center: Any, distance: Array, mean: Array, error: Array
) -> Array:
    """Normal log likelihood of each site's `mean`, whose sampling variance is `error`.

    Sites also scatter about the cline, by `sd_ends` everywhere and by a further `sd_center` at
    its centre, fading on both sides as the variance of ancestry does.
    """

    def site(distance: Array, mean: Array, error: Array) -> Array:
        left, right = _shares(cline, distance)
        variance = error + sd_ends**2 + 4 * left * right * sd_center**2
        miss = mean - left * cline.left - right * cline.right
        return -0.5 * (jnp.log(2 * jnp.pi * variance) + miss**2 / variance)

    return _sum_over_sites(site, (cline, sd_ends, sd_center), distance, mean, error)


def linear_log_likelihood(
    intercept: Any, slope: Any, sd: Any, distance: Array, logit: Array, used: Array
) -> Array:
    """bgchm's log likelihood: the `used` sites' logit frequencies are normal about a line."""

    def site(distance: Array, logit: Array, used: Array) -> Array:
        return used * jax.scipy.stats.norm.logpdf(logit, intercept + slope * distance, sd)

    return _sum_over_sites(site, (intercept, slope, sd), distance, logit, used)
