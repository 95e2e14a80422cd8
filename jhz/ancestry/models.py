"""NumPyro models of parental frequencies, hybrid index and Q.

Each takes one unit's data, or many units' along leading axes.
"""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from jhz.ancestry.likelihood import (
    frequency_log_likelihood,
    hybrid_index_log_likelihood,
    q_log_likelihood,
)
from jhz.ancestry.parents import RIGHT_ANGLE


def frequencies_model(first: Array, second: Array, prior: Array | None = None) -> None:
    """Both sources' frequencies `p`, from their panels' `[..., sample, 3]` likelihoods.

    `prior` is `Markers.prior`, which is blurred just enough to be smooth between its nodes.
    Without it, the frequencies are independent Beta(½, ½).
    """
    uniform = dist.Uniform(0, RIGHT_ANGLE).expand([*first.shape[:-2], 2])
    angle = jnp.asarray(numpyro.sample("angle", uniform.to_event()))
    if prior is not None:
        steps = len(prior) - 1
        offset = angle[..., None] * (steps / RIGHT_ANGLE) - jnp.arange(steps + 1)
        reflected = (0, 2 * jnp.arange(steps + 1), 2 * (jnp.arange(steps + 1) - steps))
        kernel = sum(jnp.exp(-(((offset + shift) / 0.6) ** 2) / 2) for shift in reflected)
        density = ((kernel[..., 0, :] @ prior) * kernel[..., 1, :]).sum(-1)  # type: ignore[index]
        numpyro.factor("prior", jnp.log(density).sum())
    p = jnp.asarray(numpyro.deterministic("p", jnp.sin(angle) ** 2))
    numpyro.factor("first", frequency_log_likelihood(p[..., :1], first).sum())
    numpyro.factor("second", frequency_log_likelihood(p[..., 1:], second).sum())


def hybrid_index_model(weights: Array) -> None:
    """`h` ~ Beta(½, ½), from `[..., locus, 3]` ancestry weights."""
    h = jnp.asarray(numpyro.sample("h", dist.Beta(0.5, 0.5).expand(weights.shape[:-2]).to_event()))
    numpyro.factor("data", hybrid_index_log_likelihood(h[..., None], weights).sum())


def q_model(weights: Array) -> None:
    """`q` = (Q00, Q10, Q11) ~ Dirichlet(½, ½, ½), from `[..., locus, 3]` ancestry weights."""
    prior = dist.Dirichlet(jnp.full(3, 0.5)).expand(weights.shape[:-2]).to_event()
    q = jnp.asarray(numpyro.sample("q", prior))
    numpyro.factor("data", q_log_likelihood(jnp.moveaxis(q, -1, 0)[..., None], weights).sum())
