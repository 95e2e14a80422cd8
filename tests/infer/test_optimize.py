import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from jhz.infer.optimize import minimize, minimize_stepwise


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-3), (np.float64, 1e-5)])
def test_vmapped_normal_fits_match_the_closed_form(dtype, error):
    rng = np.random.default_rng(0)
    scales = np.exp(rng.normal(size=(500, 1)))
    samples = (3 * rng.normal(size=(500, 1)) + scales * rng.normal(size=(500, 80))).astype(dtype)

    def fit(sample):
        def loss(p):
            return -jax.scipy.stats.norm.logpdf(sample, p["mean"], jnp.exp(p["log_sd"])).sum()

        return minimize(loss, {"mean": dtype(0), "log_sd": dtype(0)})

    with jax.enable_x64(True):
        found = jax.device_get(jax.jit(jax.vmap(fit))(samples))
    assert found.converged.all()
    assert found.x["mean"].dtype == dtype
    assert np.abs((found.x["mean"] - samples.mean(1)) / samples.std(1)).max() < error
    np.testing.assert_allclose(found.x["log_sd"], np.log(samples.std(1)), atol=error)


def test_stepwise_search_follows_the_rosenbrock_valley_or_says_it_ran_out():
    def function(x):
        return rosen(np.asarray(x)), rosen_der(np.asarray(x))

    with jax.enable_x64(True):
        start = np.array([-1.2, 1.0])
        found = minimize_stepwise(function, start)
        cut = minimize_stepwise(function, start, max_evaluations=4, max_move=0.01)
    assert found.converged and int(found.evaluations) < 80
    np.testing.assert_allclose(found.x, 1, atol=1e-5)
    assert not cut.converged and int(cut.evaluations) == 4
    assert 0 < np.abs(np.asarray(cut.x) - start).max() <= 0.03 + 1e-12


def test_undefined_regions_bad_starts_and_endless_slopes():
    def fit(start, slope):
        return minimize(lambda x: slope * x - jnp.log(x), start, max_evaluations=100)

    starts, slopes = jnp.array([30.0, 1.0, -1.0, 1.0]), jnp.array([50.0, 1.0, 1.0, -1.0])
    found = jax.jit(jax.vmap(fit))(starts, slopes)
    assert found.converged.tolist() == [True, True, False, False]
    np.testing.assert_allclose(found.x[:2], [0.02, 1], rtol=1e-3)
    assert not np.isfinite(found.value[2])
