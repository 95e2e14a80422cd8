"""`jhz geocline` from the shell, against fitting one locus at a time with NumPyro or SciPy."""

from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.common import show, time_command, timed
from benchmarks.geographic_calibration import clines
from jhz.clines.geographic import prior
from jhz.clines.geographic.model import model
from jhz.simulate import simulate_counts

X = np.linspace(0, 100, 20)


def nuts(count, n):
    """CPU seconds a locus for 1,000 draws under a known hierarchy, compilation left out."""
    chain = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
    x, known = np.float32(X / 100 - 0.5), jax.numpy.asarray(prior.MEAN)

    @jax.jit
    def draws(count, n):
        chain.run(jax.random.key(0), x, count[None], n[None], known)
        return chain.get_samples()

    jax.block_until_ready(draws(count[0], n[0]))
    with timed() as timing:
        jax.block_until_ready([draws(*row) for row in zip(count, n, strict=True)])
    return timing.cpu / len(n)


def scipy_fits(count, n):
    """CPU seconds a locus for 15 single searches of the plain cline, with no intervals."""

    def loss(v, count, n):
        p = v[2] + (v[3] - v[2]) * expit(4 * (X - v[0]) / v[1])
        return -(count * np.log(p) + (n - count) * np.log1p(-p)).sum()

    bounds = [(0, 100), (0.1, 100), (1e-6, 1 - 1e-6), (1e-6, 1 - 1e-6)]
    with timed() as timing:
        for row in zip(count.astype(float), n.astype(float), strict=True):
            minimize(loss, [50, 30, 0.4, 0.6], row, bounds=bounds)
    return 15 * timing.cpu / len(n)


def main():
    rows = []
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "counts.csv")
        table = simulate_counts(X, **clines(np.random.default_rng(0), 10_000))
        first = [table[name].to_numpy(np.float32).reshape(-1, 20)[:10] for name in ("count", "n")]
        baselines = {"default": nuts(*first), "hzar": scipy_fits(*first), "linear": np.nan}
        for name, loci, cache in [
            ("default", 10_000, "cold"),
            ("default", 10_000, "warm"),
            ("default", 10, "warm"),
            ("hzar", 1000, "cold"),
            ("hzar", 1000, "warm"),
            ("linear", 10_000, "none"),
        ]:
            table[: 20 * loci].to_csv(path, index=False)
            arguments = ("geocline", path, "--model", name, "-o", Path(scratch, "out"))
            timing = time_command(*arguments, cache=Path(scratch, name))
            case = {"model": name, "loci": loci, "cache": cache, **vars(timing)}
            rows.append(case | {"baseline / cpu": baselines[name] * loci / timing.cpu})
    show("Seconds, at 20 sites", rows)


if __name__ == "__main__":
    main()
