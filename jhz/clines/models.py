"""The NumPyro model of genomic clines."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array

from jhz.ancestry.parents import Angles
from jhz.clines.likelihood import genotype_log_likelihood
from jhz.clines.locus import HYPERPRIOR_SD, Locus


def clines_model(
    likelihoods: Array,
    sources: Angles | Array,
    h: Array | None = None,
    *,
    membership: Array | None = None,
    sd: Array | None = None,
    mean: Array | float | None = 0.0,
    hyperprior_sd: Array | float = HYPERPRIOR_SD,
    anchor: Array | None = None,
    precision: Array | float = 0.0,
    pull: Array | float = 0.0,
) -> None:
    """Hierarchical clines. Pairs on a last axis are (log10 v, logit c).

    Records `log_gradient`, `logit_center`, `p0` and `p1` by locus, and `mu` by group.

    Args:
        likelihoods: the hybrids' `[locus, sample, 3]` cells, from `jhz.ancestry.with_error`.
        sources: `Markers.angles` to integrate over the sources' frequencies, or known
            `[locus, 2]` frequencies.
        h: the hybrids' indexes. If None, they are sampled as `h` ~ Beta(½, ½).
        membership: `[locus, group]`, one-hot. Each group has its own means and SDs.
        sd: fixed SDs. If None, they are sampled as `sigma` ~ HalfNormal(`hyperprior_sd`).
        mean: fixed means. If None, they are sampled as `mean` ~ Normal(0, `hyperprior_sd`).
        anchor: `[group]` weights of an average of the means that is held at 0. Free indexes and
            free means would otherwise trade off.
        precision: `[locus, 2]`, of a normal that resembles each locus's likelihood.
        pull: that normal's mean times its precision. These two only choose the sampler's
            coordinates, from non-centred at 0 to centred where the data are strong.
    """
    n_loci, n_samples, _ = likelihoods.shape
    membership = jnp.ones((n_loci, 1)) if membership is None else membership
    shape = membership.shape[1], 2

    def sample(name: str, prior: dist.Distribution, shape: tuple[int, ...]) -> Array:
        return jnp.asarray(numpyro.sample(name, prior.expand(shape).to_event()))

    sd = sample("sigma", dist.HalfNormal(hyperprior_sd), shape) if sd is None else sd
    mu = sample("mean", dist.Normal(0, hyperprior_sd), shape) if mean is None else mean
    mu = jnp.broadcast_to(mu, shape)
    numpyro.deterministic("mu", mu := mu if anchor is None else mu - anchor @ mu)
    centre, spread = membership @ mu, membership @ jnp.broadcast_to(sd, shape)

    scale = spread / jnp.sqrt(1 + precision * spread**2)
    shift = scale * (pull - precision * centre)
    x = centre + scale * (shift + sample("u", dist.Normal(-shift, spread / scale), (n_loci, 2)))
    locus = Locus(likelihoods, sources)
    if locus.dimension == 4:
        x = jnp.concatenate([x, sample("z", dist.Normal(), (n_loci, 2))], axis=1)
    values = x[:, 0], x[:, 1], *locus.frequencies(x.T)
    for name, value in zip(("log_gradient", "logit_center", "p0", "p1"), values, strict=True):
        numpyro.deterministic(name, value)
    h = sample("h", dist.Beta(0.5, 0.5), (n_samples,)) if h is None else h
    a, b, p0, p1 = (value[:, None] for value in values)
    numpyro.factor("data", genotype_log_likelihood(a, b, p0, p1, h, likelihoods).sum())
