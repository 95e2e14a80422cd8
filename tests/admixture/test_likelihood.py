from itertools import product

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import comb

from jhz import admixture

CASE = np.array([0.104, 0.177, 0.719])
HISTOGRAM = np.array([9, 0, 14, 11, 6, 2, 1])
WEIGHTS = np.random.default_rng(0).random((3, 4, 3))
LIKELIHOODS = {
    "multinomial": lambda x: admixture.multinomial_log_likelihood(
        admixture.count_distribution(x, 3), HISTOGRAM
    ),
    "drift": lambda x: admixture.dirichlet_multinomial_log_likelihood(
        admixture.count_distribution(x, 3), HISTOGRAM, 30.0
    ),
    "markers": lambda x: admixture.marker_log_likelihood(
        admixture.gamete_distribution(x, 3), admixture.pair_likelihoods(WEIGHTS)
    ),
}


def independent(name):
    gametes = np.array(admixture.gamete_distribution(CASE, 3))
    p = np.convolve(gametes, gametes)
    if name == "multinomial":
        return stats.multinomial.logpmf(HISTOGRAM, HISTOGRAM.sum(), p)
    if name == "drift":
        return stats.dirichlet_multinomial.logpmf(HISTOGRAM, 30 * p, HISTOGRAM.sum())
    haplotypes = {h: gametes[sum(h)] / comb(3, sum(h)) for h in product((0, 1), repeat=3)}
    total = sum(
        haplotypes[one] * haplotypes[two] * WEIGHTS[range(3), :, np.add(one, two)].prod(0)
        for one, two in product(haplotypes, repeat=2)
    )
    return np.log(total).sum()


@pytest.mark.parametrize("name", LIKELIHOODS)
@jax.enable_x64(True)
def test_value_and_gradient_under_jit_and_vmap(name):
    points = CASE + 1e-6 * np.array([[0, 0, 0], [1, 0, -1], [-1, 0, 1]])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(LIKELIHOODS[name])))(points)
    assert values[0] == pytest.approx(independent(name), rel=1e-10)
    slope = float(values[1] - values[2]) / 2e-6
    assert gradients[0, 0] - gradients[0, 2] == pytest.approx(slope, rel=1e-5)


def test_impossible_empty_classes_leave_the_gradient_finite():
    def value(x):
        p, seen = admixture.count_distribution(x, 2, recombination=False), [3, 0, 4, 0, 1]
        drifted = admixture.dirichlet_multinomial_log_likelihood(p, seen, 9.0)
        return admixture.multinomial_log_likelihood(p, seen) + drifted

    assert np.isfinite(jax.jit(jax.grad(value))(CASE)).all()
