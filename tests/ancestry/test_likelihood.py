from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads

from jhz.ancestry import (
    Moments,
    ancestry_weights,
    frequency_log_likelihood,
    hybrid_index_log_likelihood,
    q_log_likelihood,
    with_error,
)
from jhz.clines import cline, cline_log_likelihood, genotype_log_likelihood
from jhz.infer.batch import log_product

unit = st.floats(0.01, 0.99)
RNG = np.random.default_rng(0)
CELLS = RNG.uniform(0.05, 1, (4, 8, 3))
H = RNG.uniform(0.05, 0.95, 8)


def enumerated(cell, chances, p):
    """P(data), summed over both copies' sources and alleles."""
    total = 0
    for sources, alleles in product(product((0, 1), repeat=2), repeat=2):
        each = [p[s] if a else 1 - p[s] for s, a in zip(sources, alleles, strict=True)]
        total += chances[sources] * np.prod(each) * cell[sum(alleles)]
    return total


@given(cell=st.tuples(unit, unit, unit), p=st.tuples(unit, unit), h=unit, mixed=unit)
def test_index_and_q_match_enumeration(cell, p, h, mixed):
    weights = ancestry_weights(jnp.array([cell]), Moments.known(*p))
    expected = enumerated(cell, np.outer([1 - h, h], [1 - h, h]), p)
    assert np.exp(hybrid_index_log_likelihood(h, weights)) == pytest.approx(expected, rel=1e-4)
    q = np.array([(1 - mixed) * (1 - h), mixed, (1 - mixed) * h])
    expected = enumerated(cell, np.array([[q[0], q[1] / 2], [q[1] / 2, q[2]]]), p)
    assert np.exp(q_log_likelihood(q, weights)) == pytest.approx(expected, rel=1e-4)


@given(p=st.tuples(unit, unit), h=unit, c=unit, a=st.floats(-1, 1))
def test_the_cline_matches_the_papers_form(p, h, c, a):
    v, b = 10**a, np.log(c / (1 - c))
    phi = h**v / (h**v + (1 - h) ** v * np.exp(v * b))
    assert cline(a, b, h) == pytest.approx(phi, abs=1e-5)
    cell = CELLS[0, :1]
    expected = np.log(enumerated(cell[0], np.outer([1 - phi, phi], [1 - phi, phi]), p))
    weights = ancestry_weights(cell, Moments.known(*p))
    assert cline_log_likelihood(a, b, h, weights) == pytest.approx(expected, abs=1e-4)
    assert genotype_log_likelihood(a, b, *p, h, cell) == pytest.approx(expected, abs=1e-4)


def test_weights_average_over_uncertain_frequencies():
    p0 = RNG.beta(1, 5, 5000)
    p1 = (p0 + RNG.beta(3, 2, 5000)).clip(0, 1)
    each = Moments.known(p0, p1)
    mean = ancestry_weights(CELLS[0, 0], Moments(*np.mean(each, axis=1)))
    np.testing.assert_allclose(mean, ancestry_weights(CELLS[0, 0], each).mean(0), rtol=1e-4)


@given(p=st.tuples(unit, unit), h=unit)
def test_a_haploid_cell_is_one_copy_and_a_missing_cell_is_nothing(p, h):
    weights = ancestry_weights(jnp.array([[0, 0.5, 1], [1, 1, 1]]), Moments.known(*p))
    expected = np.log((1 - h) * p[0] + h * p[1])
    assert hybrid_index_log_likelihood(h, weights) == pytest.approx(expected, abs=1e-4)


def test_one_wrong_call_is_not_impossible():
    weights = ancestry_weights(with_error(np.eye(3)[:1], 0.003), Moments.known(0.0, 1.0))
    assert hybrid_index_log_likelihood(1.0, weights) == pytest.approx(np.log(0.001), rel=1e-4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, cells: frequency_log_likelihood(x[0], cells),
        lambda x, cells: hybrid_index_log_likelihood(x[0], cells),
        lambda x, cells: q_log_likelihood(x[:3], cells),
        lambda x, cells: cline_log_likelihood(x[0], x[1], H * x[2], cells),
        lambda x, cells: genotype_log_likelihood(*x, H, cells),
    ],
)
def test_each_likelihood_under_jit_vmap_and_grad(function):
    x = np.array([0.3, 0.2, 0.5, 0.9])
    with jax.enable_x64(True):
        batched = jax.jit(jax.vmap(function, (None, 0)))(x, CELLS)
        np.testing.assert_allclose(batched, [function(x, cells) for cells in CELLS])
        check_grads(jax.jit(lambda x: function(x, CELLS[0])), (x,), 1, modes=["rev"])


def test_pure_individuals_and_steps_keep_gradients_finite():
    h = jnp.array([0.0, 1.0, 0.5])
    np.testing.assert_allclose(cline(-1.0, 2.0, h)[:2], [0, 1], atol=1e-6)
    gradient = jax.grad(cline_log_likelihood, (0, 1, 2))
    for log_gradient in (-50.0, 0.0, 50.0):
        assert np.isfinite(np.hstack(gradient(log_gradient, 0.3, h, CELLS[0, :3]))).all()


def test_the_fast_product_matches_the_sum_at_the_least_error_rate():
    factors = np.full((32, 2), [1e-4 / 3, 0.7], np.float32)
    np.testing.assert_allclose(log_product(lambda x: x, factors), np.log(factors).sum(0), 1e-5)
