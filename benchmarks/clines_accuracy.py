"""The fast path's quantiles against long runs of NumPyro's NUTS on the same model."""

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS
from scipy.special import logit

import jhz
from benchmarks.common import show
from jhz.ancestry import with_error
from jhz.cli.common import cache_compiled_code
from jhz.clines.models import clines_model
from jhz.infer.batch import take
from jhz.simulate.clines import simulate_clines

HYBRIDS = 96
KINDS = ("strong", "weak", "nearly empty")


def errors(each, draws, sds=(0.3, 0.7)):
    """The rms error of the 5%, 50% and 95% quantiles in posterior SDs, for each kind of locus."""
    rng = np.random.default_rng(0)
    kind = np.repeat(KINDS, each)
    difference = np.where(
        kind == "weak", rng.uniform(0.3, 0.5, 3 * each), rng.uniform(0.8, 1, 3 * each)
    )
    p0 = rng.uniform(0, 1 - difference)
    clines = (rng.normal(0, sd, 3 * each) for sd in sds)
    h = rng.uniform(size=HYBRIDS)
    data, truth = simulate_clines(rng, h, np.c_[p0, p0 + difference], *clines, depth=4)
    data.likelihoods[kind == "nearly empty", 3:HYBRIDS] = 1
    known = jhz.fit_ancestry(data, ("west", "east"), hybrid_index=truth.h, level=0.9)
    fast = jhz.fit_clines(data, known, sigma_gradient=sds[0], sigma_center=sds[1]).loci
    markers = known.markers(data)

    def sample(key, cells, angles):
        kernel = NUTS(clines_model, dense_mass=True, target_accept_prob=0.9)
        sampler = MCMC(kernel, num_warmup=500, num_samples=draws, progress_bar=False)
        sampler.run(key, cells[None], take(angles, None), h, sd=np.array(sds))
        return sampler.get_samples()

    cells = with_error(data.likelihoods[markers.rows, :HYBRIDS], 0.001)
    keys = jax.random.split(jax.random.key(0, impl="rbg"), len(cells))
    exact = jax.lax.map(lambda arguments: sample(*arguments), (keys, cells, markers.angles))
    gaps = []
    for name, site, scale in (
        ("gradient", "log_gradient", np.log10),
        ("center", "logit_center", logit),
    ):
        values = np.asarray(exact[site])[..., 0]
        found = scale(fast[[f"{name}_lo", name, f"{name}_hi"]].to_numpy().T)
        gaps.append((found - np.quantile(values, [0.05, 0.5, 0.95], axis=1)) / values.std(1))
    return {k: np.sqrt(np.mean(np.array(gaps)[..., kind[markers.rows] == k] ** 2)) for k in KINDS}


if __name__ == "__main__":
    cache_compiled_code()
    rows = [{"SDs": sds} | errors(20, 40_000, sds) for sds in ((0.3, 0.7), (0.6, 1.2))]
    show("Quantile error in posterior SDs, including that of 40,000 NUTS draws a locus", rows)
