"""The default model in NumPyro, for loci known to be clines: a start for models of your own."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from jhz.clines.geographic import prior
from jhz.clines.geographic.likelihood import log_likelihood


def model(x: np.ndarray, count: Array, n: Array, hierarchy: Array | None = None) -> None:
    """`[locus, site]` counts at `[site]` positions from −½ to ½.

    The sites `points` (`[locus, 5]`) and, unless it is given, `hierarchy` are as in `prior`.
    """
    if hierarchy is None:
        hierarchy = jnp.asarray(
            numpyro.sample("hierarchy", dist.Normal(*prior.hyperprior(x)).to_event(1))
        )
    anywhere = dist.ImproperUniform(dist.constraints.real, (), (len(count), 5))
    points = jnp.asarray(numpyro.sample("points", anywhere)).T
    mean, log_sd, log_share = prior.normals(hierarchy)
    typical, outlier = (
        log_share[kind]
        + prior.log_prior(points, mean[kind], log_sd[kind], prior.end_terms(hierarchy))
        for kind in (prior.TYPICAL, prior.OUTLIER)
    )
    numpyro.factor("prior", jnp.logaddexp(typical, outlier))
    each = jax.vmap(log_likelihood, (0, 0, None, 0, 0))
    numpyro.factor(
        "counts", each(prior.cline(points), prior.drift(points[4]), jnp.asarray(x), count, n)
    )
