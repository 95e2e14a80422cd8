import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, gammaln

from jhz.ancestry.sex import Ploidy
from jhz.clines.geographic import prior
from jhz.clines.geographic.counts import site_counts
from jhz.clines.geographic.likelihood import (
    Cline,
    Tails,
    binomial_log_likelihood,
    curve,
    linear_log_likelihood,
    log_likelihood,
    trait_log_likelihood,
)
from jhz.clines.geographic.linear import Sums, lines
from jhz.clines.geographic.points import Points, Weigher

X = np.array([0.0, 2, 4, 5, 7, 10])
N = np.array([10.0, 0, 24, 8, 300, 40])
COUNT = np.array([0.0, 0, 9, 5, 270, 40])
CLINE = Cline(4.5, 3.0, 0.05, 0.98)
P = 0.05 + 0.93 * expit(4 * (X - 4.5) / 3)
quick = jax.jit(log_likelihood)


@given(st.floats(-4, -0.3), st.floats(0.001, 0.999), st.sampled_from([1, 30]))
def test_the_count_likelihood_is_the_beta_binomial(log_drift, left, times):
    drift, count, n = 10**log_drift, COUNT * times, N * times
    p, size = left + (0.98 - left) * expit(4 * (X - 4.5) / 3), 1 / drift - 1
    choose = gammaln(n + 1) - gammaln(count + 1) - gammaln(n - count + 1)
    expected = (stats.betabinom.logpmf(count, n, p * size, (1 - p) * size) - choose).sum()
    found = quick(CLINE._replace(left=left), drift, X, count, n)
    assert found == pytest.approx(expected, abs=0.02, rel=1e-4)


def test_hzars_likelihood_is_measured_from_the_saturated_binomial():
    saturated = stats.binom.logpmf(COUNT, N, COUNT / np.maximum(N, 1))
    expected = (stats.binom.logpmf(COUNT, N, P) - saturated).sum()
    assert binomial_log_likelihood(CLINE, X, COUNT, N) == pytest.approx(expected, abs=1e-3)


def test_the_normal_likelihoods_match_scipy():
    mean, share = COUNT / 300, (P - 0.05) / 0.93
    sd = np.sqrt(0.02 + 0.1**2 + 4 * share * (1 - share) * 0.3**2)
    found = trait_log_likelihood(CLINE, 0.1, 0.3, X, mean, np.full(6, 0.02))
    assert found == pytest.approx(stats.norm.logpdf(mean, P, sd).sum(), abs=1e-3)
    expected = stats.norm.logpdf(mean, 0.1 * X - 1, 0.5)[N > 0].sum()
    assert linear_log_likelihood(-1, 0.1, 0.5, X, mean, N > 0) == pytest.approx(expected, abs=1e-3)


def test_width_is_the_inverse_slope_and_tails_join_with_a_share_of_the_slope():
    plain, tails = Cline(0.0, 2.0), Tails(0.5, 0.3, 1.0, 0.6)
    slope = jax.jit(jax.grad(lambda x: curve(plain, x, tails)))
    assert slope(0.0) == pytest.approx(1 / 2)
    for join, tau in ((-0.5, 0.3), (1.0, 0.6)):
        assert curve(plain, 1.0001 * join, tails) == pytest.approx(expit(2 * join), abs=1e-4)
        assert slope(1.0001 * join) / slope(0.9999 * join) == pytest.approx(tau, rel=0.01)
    assert slope(-3.0) / curve(plain, -3.0, tails) == pytest.approx(2 * 0.3 * expit(1), rel=1e-3)


@pytest.mark.parametrize(
    "function",
    [
        lambda c: log_likelihood(CLINE._replace(center=c), 0.05, X, COUNT, N),
        lambda c: binomial_log_likelihood(
            CLINE._replace(center=c), X, COUNT, N, Tails(1, 0.5, 1, 0.5)
        ),
        lambda c: trait_log_likelihood(CLINE._replace(center=c), 0.1, 0.2, X, P, P / 100),
        lambda c: linear_log_likelihood(c, 0.1, 0.5, X, P, N > 0),
    ],
)
def test_likelihoods_jit_vmap_and_differentiate(function):
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(function)))(jnp.array([3.4, 3.45, 3.5]))
    assert slopes[1] == pytest.approx(float(values[2] - values[0]) / 0.1, rel=0.01)


def test_the_linear_model_integrates_its_loci_exactly():
    x, y = X - X.mean(), np.array([-1.5, -1, 0.2, 0, 1.1, 1.7])
    sums = Sums(6, x.sum(), y.sum(), x @ x, x @ y, y @ y)
    covariance = 0.4**2 * np.eye(6) + 3.0**2 + 0.1**2 * np.outer(x, x)
    evidence, _, slope, *_ = lines(sums, 0.2, 0.1, 0.4, 3.0)
    assert evidence == pytest.approx(stats.multivariate_normal.logpdf(y, 0.2 * x, covariance))
    assert slope == pytest.approx(0.2 + 0.1**2 * x @ np.linalg.solve(covariance, y - 0.2 * x))


def test_the_prior_on_the_ends_is_a_density_that_ignores_the_choice_of_allele():
    hierarchy = np.random.default_rng(0).normal(prior.MEAN, prior.SD)
    a, b = np.meshgrid(*[np.linspace(-25, 25, 401)] * 2)
    density = np.exp(np.stack(prior.end_features(a, b), -1) @ prior.end_terms(hierarchy).T).sum(-1)
    assert density.sum() / 64 == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(density, density[::-1, ::-1])


def test_reweighting_uses_the_same_prior_and_its_true_gradient():
    rng = np.random.default_rng(1)
    hierarchy = rng.normal(prior.MEAN, prior.SD / 3)
    points = rng.normal([0, -2, -2, 2, -3], [0.1, 0.5, 1, 1, 0.5], (3, 2, 50, 5)).swapaxes(2, 3)
    weigher = Weigher([Points(p, np.zeros((2, 50))) for p in points], prior.MEAN)
    weights, evidence = weigher.weigh(hierarchy)
    mean, log_sd, share = prior.normals(hierarchy)
    for kind in (prior.TYPICAL, prior.OUTLIER):
        direct = prior.log_prior(
            points[kind, 0], mean[kind], log_sd[kind], prior.end_terms(hierarchy)
        )
        np.testing.assert_allclose(
            np.log(weights[kind][0, 0]) + evidence[0], direct + share[kind], atol=1e-3
        )
    step = 1e-2 * rng.normal(0, prior.SD)
    change = (weigher.slope(hierarchy + step)[0] - weigher.slope(hierarchy - step)[0]) / 2
    assert weigher.slope(hierarchy)[1] @ step == pytest.approx(change, rel=0.02)


@given(st.integers(0, 1000), st.sampled_from([1, 7, 400]), st.floats(0, 1))
def test_called_genotypes_give_plain_counts(seed, samples, p):
    cells = np.array([*np.eye(3), [1, 0.5, 0], [0, 0.5, 1], [1, 1, 1]], np.float16)
    chances = np.array([1 - p, 2 * p * (1 - p), p, 1 - p, p, 0.3])
    calls = np.random.default_rng(seed).choice(6, (3, samples), p=chances / chances.sum())
    count, n = site_counts(cells[calls], [np.arange(samples)])
    for found, each in ((count, [0, 1, 2, 0, 1, 0]), (n, [2, 2, 2, 1, 1, 0])):
        np.testing.assert_allclose(found[:, 0], np.array(each)[calls].sum(1), atol=2e-3, rtol=1e-4)


def test_a_female_has_one_z():
    ploidy = Ploidy(np.array([False, True]), np.array([True, False]), np.array([False, False]))
    count, n = site_counts(np.eye(3)[[[2, 1], [2, 1]]], [np.arange(2)], ploidy)
    np.testing.assert_allclose([count[:, 0], n[:, 0]], [[3, 2], [4, 3]], atol=2e-3)


def test_one_read_of_a_diploid_is_one_allele():
    reads = np.array([[1, 0.5, 0]] * 6 + [[0, 0.5, 1]] * 3, np.float16)
    np.testing.assert_allclose(
        np.ravel(site_counts(reads[None], [np.arange(9)])), [3, 9], atol=2e-3
    )
