"""Coalescence times along the genome, from dynamax's smoother or its Viterbi path."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jhz.coalhmm.model import HMM, require_float64
from jhz.errors import check_choice
from jhz.io.alignment import Contig

METHODS = ("posterior", "viterbi")
_SHAPES = (2**9, 2**12, 2**15)
_FLANK = 2**11


@cache
def _dynamax() -> Any:
    """Its import changes a setting of JAX's, after which every kernel would compile again."""
    precision = jax.config.jax_default_matmul_precision
    from dynamax import hidden_markov_model

    jax.config.update("jax_default_matmul_precision", precision)
    return hidden_markov_model


def window_counts(contig: Contig, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The callable sites and the differences between each two edges."""
    contig = contig.cut(edges[0], edges[-1])
    if not len(contig.called):
        return np.zeros(len(edges) - 1, int), np.zeros(len(edges) - 1, int)
    total = np.repeat(np.append(0, np.cumsum(np.diff(contig.called))), 2)[1:-1]
    sites = np.rint(np.interp(edges, contig.called.ravel(), total)).astype(int)
    return np.diff(sites), np.diff(np.searchsorted(contig.differences, edges))


def _emissions(hmm: HMM, sites: Any, differences: Any) -> jax.Array:
    equal = jnp.outer(sites - differences, jnp.log1p(-hmm.differ))
    return equal + jnp.outer(differences, jnp.log(hmm.differ))


def site_log_likelihood(hmm: HMM, called: Any, differ: Any) -> jax.Array:
    """The slow twin of `log_likelihood`: dynamax's filter over `[site]` flags, one at a time."""
    require_float64(*hmm)
    emissions = _emissions(hmm, jnp.asarray(called, float), jnp.asarray(differ, float))
    return _dynamax().hmm_filter(hmm.initial, hmm.transitions, emissions).marginal_loglik


@partial(jax.jit, static_argnums=(0, 1))
def _times(method: str, window: int, hmm: HMM, sites: Any, differences: Any, count: Any) -> Any:
    dynamax = _dynamax()
    step = jnp.linalg.matrix_power(hmm.transitions, window)
    emissions = _emissions(hmm, sites, differences)
    if method == "posterior":
        return dynamax.hmm_smoother(hmm.initial, step, emissions).smoothed_probs @ hmm.times

    def still_in_padding(index: jax.Array) -> jax.Array:
        return jnp.where(index < count - 1, step, jnp.eye(len(step)))

    return hmm.times[dynamax.hmm_posterior_mode(hmm.initial, None, emissions, still_in_padding)]


def decode(
    hmm: HMM, contig: Contig, method: str = "posterior", window: int = 100
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The starts of the windows that hold a callable site, and their times, a stretch at a time.

    `method` is "posterior" for the posterior mean, or "viterbi" for the likeliest path. All the
    sites of a window share one state, so a window of 1 is the model itself. Long contigs are
    decoded in stretches that overlap by 2,048 windows.
    """
    check_choice("decoding", method, METHODS)
    require_float64(*hmm)
    _dynamax()  # It must not be first imported under jit.

    first, last = contig.called[0, 0] // window, -(-contig.called[-1, 1] // window)
    stride = _SHAPES[-1] - 2 * _FLANK
    for start in range(first, last, stride):
        index = np.arange(max(start - _FLANK, first), min(start + stride + _FLANK, last) + 1)
        sites, differences = window_counts(contig, index * window)
        keep = (sites > 0) & (index[:-1] >= start) & (index[:-1] < start + stride)
        if keep.any():
            padding = (0, next(size for size in _SHAPES if size >= len(sites)) - len(sites))
            counts = (np.pad(x, padding).astype(float) for x in (sites, differences))
            times = np.asarray(_times(method, window, hmm, *counts, len(sites)))
            yield index[:-1][keep] * window, times[: len(sites)][keep]
