"""A NumPyro model over the pure likelihoods, to run or to build on."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike

from jhz.admixture import histories
from jhz.admixture.posterior import Counts, Model


def admixture_model(
    histogram: ArrayLike,
    *,
    history: str = "constant",
    generations: int = 1,
    drift: bool = False,
    recombination: bool = True,
) -> None:
    """The model that `fit_admixture` fits to counts, with each parameter a deterministic site.

    Args:
        histogram: `[2L + 1]`, how many individuals have each count of A alleles.
        history: "constant", "pulse" or "two-stage".
        generations: since the pulse, or since the second stage began.
        drift: use the Dirichlet–multinomial likelihood.
        recombination: whether loci are unlinked, or else never recombine.
    """
    model = Model(np.shape(histogram)[0] // 2, recombination, drift)
    uniform = dist.Uniform(jnp.zeros(histories.dimension(history, drift)), 1).to_event(1)
    span = histories.age_spans(history, generations)[0][0]
    named = histories.parameters(history, numpyro.sample("cube", uniform), span)
    for name, value in named.items():
        numpyro.deterministic(name, value)
    gametes = model.gametes(*histories.stages(named))
    value = model.log_likelihood(gametes, named.get("concentration"), Counts(histogram))
    numpyro.factor("counts", value)
