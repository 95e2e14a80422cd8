"""The distribution of admixture fractions in an infinite, randomly mating population.

Each generation a parent comes from source A, source B or the population itself, with
probabilities (a, b, h). A history is a list of such contributions, one for each stage, oldest
first. The oldest has lasted for ever, and `generations` gives the lengths of the others:

    stationary                   [a, b, h]
    t generations from founding  [[a0, b0, 0], [a, b, h]], generations=[t]
    one pulse, t generations ago [[a0, b0, 0], [0, 0, 1]], generations=[t]

Only the mean ancestry is forgotten slowly, at rate h, and it has a closed form. Every higher
moment at least halves each generation. So the recursion starts from the exact mean a fixed number
of generations ago, and neither its cost nor its error grows as h approaches 1.
"""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from scipy.fft import next_fast_len

from jhz.admixture import tables

Numbers = ArrayLike | Sequence

EXACT_LOCI = 24
"""Up to this many loci the recursion runs on counts, and above it on a grid of fractions."""
FLOOR = 1e-14
"""Added to each probability that an FFT makes, so that rounding leaves none negative."""
_EXACT_DEPTH = 32


def gamete_distribution(
    contributions: Numbers,
    n_loci: int,
    generations: Numbers = (),
    *,
    recombination: bool = True,
    grid: int | None = None,
) -> Array:
    """Probabilities that a gamete which forms the present generation has 0…L A alleles.

    Args:
        contributions: `[stage, 3]` or `[3]`, rows (a, b, h), oldest first, each divided by its
            sum. The oldest needs a + b > 0. The result is differentiable in them.
        n_loci: L, the number of diagnostic loci. Static under `jit`, as are the keywords.
        generations: `[stage - 1]` whole numbers, the length of every stage but the oldest.
        recombination: whether loci are unlinked, or else never recombine.
        grid: intervals in the grid of fractions, a multiple of 16. By default there is no grid
            up to `EXACT_LOCI` loci, and above that about 32 √L. A grid needs float64.
    """
    stages = jnp.atleast_2d(jnp.asarray(contributions, float))
    lengths = jnp.atleast_1d(jnp.asarray(generations, float))
    if stages.shape != (len(lengths) + 1, 3):
        raise ValueError(
            f"Contributions of shape {stages.shape} do not fit {len(lengths)} stage lengths: give "
            "(a, b, h) for each stage, and generations for each but the oldest."
        )
    stages /= stages.sum(1, keepdims=True)
    if not recombination:
        return _unmixed(_recent(stages, lengths, 0)[0], n_loci)
    if grid is None and n_loci <= EXACT_LOCI:
        mean, recent = _recent(stages, lengths, _EXACT_DEPTH)
        meiosis = jnp.asarray(tables.meiosis(n_loci), stages.dtype)
        return _evolve(_unmixed(mean, n_loci), recent, lambda p: p @ jnp.tensordot(p, meiosis, 1))
    if stages.dtype != jnp.float64:
        raise TypeError(
            f"More than {EXACT_LOCI} loci, or a grid, need float64: use `jax.enable_x64(True)`."
        )
    grid = grid or max(512, 2 ** math.ceil(math.log2(32 * math.sqrt(n_loci))))
    points, binomial = tables.binomial_blocks(n_loci, grid)
    fractions = _fractions(stages, lengths, grid)
    return jnp.einsum("bkw,bw->bk", binomial, fractions[points]).ravel()[: n_loci + 1]


def count_distribution(
    contributions: Numbers,
    n_loci: int,
    generations: Numbers = (),
    *,
    recombination: bool = True,
    grid: int | None = None,
) -> Array:
    """Probabilities that a diploid has 0…2L A alleles. Arguments as for `gamete_distribution`."""
    return two_gametes(
        gamete_distribution(
            contributions, n_loci, generations, recombination=recombination, grid=grid
        )
    )


def two_gametes(gametes: Array) -> Array:
    """The distribution `[2L + 1]` of the sum of two independent gametes, each `[L + 1]`."""
    if len(gametes) > EXACT_LOCI + 1:
        return jnp.maximum(_square(gametes) + FLOOR, FLOOR / 100)
    counts = jnp.arange(len(gametes))
    total = jnp.zeros(2 * len(gametes) - 1, gametes.dtype)
    return total.at[counts[:, None] + counts].add(jnp.outer(gametes, gametes))


def _recent(stages: Array, lengths: Array, depth: int) -> tuple[Array, Array]:
    """Mean ancestry `depth` generations ago, and the contributions `[depth, 3]` since then."""
    began = jnp.cumsum(lengths[::-1])[::-1]
    mean = stages[0, 0] / (stages[0, 0] + stages[0, 1])
    for (a, b, h), before in zip(stages[1:], jnp.clip(began - depth, 0, lengths), strict=True):
        kept = jnp.where(before > 0, h ** jnp.maximum(before, 1), 1)
        mean = kept * mean + a * _geometric_sum(a + b, before, kept)
    ago = jnp.arange(depth)[::-1]
    return mean, stages[(ago[:, None] < began).sum(-1)]


def _geometric_sum(inflow: Array, terms: Array, kept: Array) -> Array:
    """(1 - kept) / inflow, where kept = (1 - inflow) ** terms, without cancellation near 0."""
    negligible = inflow * (terms + 1) < jnp.finfo(inflow.dtype).eps ** 0.5
    safe = jnp.where(negligible, 1, inflow)
    lost = jnp.where(safe < 0.25, -jnp.expm1(terms * jnp.log1p(-jnp.minimum(safe, 0.5))), 1 - kept)
    return jnp.where(negligible, terms * (1 - inflow * (terms - 1) / 2), lost / safe)


def _unmixed(mean: Array, intervals: int) -> Array:
    """Gametes that are wholly A or wholly B."""
    return jnp.zeros(intervals + 1, mean.dtype).at[0].set(1 - mean).at[-1].set(mean)


def _evolve(gametes: Array, contributions: Array, cross: Callable[[Array], Array]) -> Array:
    """One generation for each row. `cross` gives the gametes of the population's own members."""
    place = jnp.arange(len(gametes))

    def generation(p: Array, row: Array) -> tuple[Array, None]:
        own = cross(p)
        # Unless it is reset to 1, an error in the total doubles each generation.
        migrants = row[0] * (place == len(p) - 1) + row[1] * (place == 0)
        return migrants + row[2] * own / own.sum(), None

    return jax.lax.scan(generation, gametes, contributions)[0]


def _fractions(stages: Array, lengths: Array, grid: int) -> Array:
    """The distribution of X, a gamete's expected share of A given its pedigree, on `grid + 1`.

    The variance that rounding adds halves each generation, so the earlier ones use coarser grids.
    """
    mean, recent = _recent(stages, lengths, 2 * grid.bit_length() + 2)
    fractions = _evolve(_unmixed(mean, grid // 16), recent[:-9], _midpoint)
    for rows in (recent[-9:-4], recent[-4:]):
        finer = jnp.zeros(4 * len(fractions) - 3).at[::4].set(fractions)
        fractions = _evolve(finer, rows, _midpoint)
    return fractions


def _midpoint(fractions: Array) -> Array:
    """The mean of two independent draws. Mass between grid points is split, keeping the mean."""
    fine = jnp.pad(_square(fractions), 1)
    return fine[1::2] + (fine[:-1:2] + fine[2::2]) / 2


def _square(p: Array) -> Array:
    """A vector convolved with itself."""
    size = next_fast_len(2 * len(p) - 1, real=True)
    return jnp.fft.irfft(jnp.fft.rfft(p, size) ** 2, size)[: 2 * len(p) - 1]
