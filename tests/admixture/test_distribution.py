from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, chisquare

from jhz.admixture import count_distribution
from jhz.simulate.admixture import admixed_ancestry

CASE = [0.104, 0.177, 0.719]
distribution = jax.jit(count_distribution, static_argnames=("n_loci", "recombination", "grid"))


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@cache
def offspring(n_loci):
    """Every gamete of every pair of haplotypes, under every choice of strand at each locus."""
    first, second, strands = np.indices((2**n_loci,) * 3).reshape(3, -1)
    return first, second, first & strands | second & ~strands


def brute_force(rows, n_loci, recombination=True):
    """Follow all 2^L haplotypes, one generation for each row. The first row founds."""
    first, second, gamete = offspring(n_loci)
    p = np.full(2**n_loci, 0.5**n_loci)
    for a, b, h in rows:
        if recombination:
            p = np.bincount(gamete, p[first] * p[second])
        p = h * p / p.sum()
        p[0] += b
        p[-1] += a
    counts = np.bincount(np.bitwise_count(np.arange(2**n_loci)), p)
    return np.convolve(counts, counts)


@pytest.mark.parametrize("n_loci", range(1, 7))
def test_matches_brute_force(n_loci):
    founding, early = [0.7, 0.3, 0], [0.01, 0.04, 0.95]
    for generations in ([0, 0], [0, 1], [3, 2], [40, 5], [0, 90]):
        rows = np.repeat([founding, early, CASE], [1, *generations], axis=0)
        found = distribution(np.array([founding, early, CASE]), n_loci, np.array(generations))
        np.testing.assert_allclose(found, brute_force(rows, n_loci), atol=1e-8)
    np.testing.assert_allclose(distribution(CASE, n_loci), brute_force(rows, n_loci), atol=1e-8)


def test_matches_brute_force_without_recombination():
    rows = [[0.7, 0.3, 0], CASE, CASE]
    found = distribution(rows[:2], 4, [2], recombination=False)
    np.testing.assert_allclose(found, brute_force(rows, 4, recombination=False), atol=1e-12)


@pytest.mark.parametrize(
    ("n_loci", "contributions", "recombination", "expected"),
    [
        (2, [0.009, 0.829, 0.162], True, ".976784 .003702 .019381 .000037 .000096"),
        (3, CASE, True, ".178459 .194153 .190315 .231110 .111516 .060221 .034227"),
        (3, CASE, False, ".396765 0 0 .466255 0 0 .136979"),
        (
            6, CASE, True,
            ".099762 .090963 .110904 .117507 .111208 .093651 .140302 .075400 .059159 .041996 "
            ".026700 .014320 .018127",
        ),
    ],
)  # fmt: skip
def test_reference_values(n_loci, contributions, recombination, expected):
    expected = np.array(expected.split(), float)
    for x64 in (True, False):
        with jax.enable_x64(x64):
            found = distribution(contributions, n_loci, recombination=recombination)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_grid_agrees_with_the_exact_recursion():
    for contributions in (CASE, [0.002, 0.01, 0.988]):
        exact, grid = (distribution(contributions, 24, grid=grid) for grid in (None, 4096))
        np.testing.assert_allclose(grid, exact, atol=1e-6)


@given(share=st.floats(0, 1), log_inflow=st.floats(-9, 0))
def test_moments_at_1000_loci_have_their_closed_form(share, log_inflow):
    inflow = 10**log_inflow
    p = np.array(distribution(np.array([share * inflow, (1 - share) * inflow, 1 - inflow]), 1000))
    fraction, spread = np.linspace(0, 1, 2001), share * (1 - share)
    pedigree = spread * 2 * inflow / (1 + inflow)
    assert p.min() >= 0 and p.sum() == pytest.approx(1)
    assert p @ fraction == pytest.approx(share, abs=1e-8)
    variance = (pedigree + (spread - pedigree) / 1000) / 2
    assert p @ (fraction - share) ** 2 == pytest.approx(variance, abs=1e-6)


def test_an_old_pulse_is_binomial():
    found = distribution(np.array([[0.3, 0.7, 0], [0, 0, 1]]), 6, np.array([10**6]))
    np.testing.assert_allclose(found, binom.pmf(range(13), 12, 0.3), atol=1e-8)


@pytest.mark.parametrize("n_loci", [4, 60])
def test_gradients_match_finite_differences_up_to_the_edges(n_loci):
    def value(contributions):
        p = count_distribution(contributions, n_loci, [45])
        return p @ jnp.cos(jnp.linspace(0, 5, len(p)))

    both, step = jax.jit(jax.value_and_grad(value)), 1e-6
    edges = [[1e-9, 0.4, 0.6], [0.4, 0, 0.6], [0.3, 0.7, 0], [1, 0, 0], [1e-12, 0, 1], [0, 0, 1]]
    for recent in (CASE, [1e-5, 1e-4, 0.9999], *edges):
        at = np.array([[0.2, 1e-8, 0.8] if recent is CASE else CASE, recent], float)
        for way in np.eye(6).reshape(6, 2, 3):  # One-sided, so as to stay in the simplex.
            values = [both(at + k * step * way)[0] for k in range(3)]
            expected = np.dot([-1.5, 2, -0.5], values) / step
            assert (both(at)[1] * way).sum() == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_vmaps_over_contributions_and_generations():
    stages = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    ages = np.array([[1], [4], [70]])
    batched = jax.vmap(lambda stages, age: distribution(stages, 6, age))(stages, ages)
    singly = [distribution(one, 6, age) for one, age in zip(stages, ages, strict=True)]
    np.testing.assert_allclose(batched, singly, atol=1e-14)


def test_says_what_it_needs():
    with pytest.raises(ValueError, match="generations for each"):
        count_distribution([CASE, CASE], 3)
    with jax.enable_x64(False), pytest.raises(TypeError, match="float64"):
        count_distribution(CASE, 100)


def test_the_simulator_agrees():
    stages = np.array([[0.3, 0.1, 0.6], CASE])
    counts = admixed_ancestry(stages, 20_000, 30, [2]).sum(0)
    expected = np.array(distribution(stages, 30, np.array([2])))
    assert chisquare(np.bincount(counts, minlength=61), 20_000 * expected).pvalue > 0.01


def test_the_simulator_links_loci_by_haldanes_map():
    copies = admixed_ancestry(
        [[0.5, 0.5, 0], [0, 0, 1]], 40_000, 4, [3], chromosomes=2, morgans=0.4
    )
    r = (1 - np.exp(-2 * 0.2)) / 2
    np.testing.assert_allclose(np.corrcoef(copies)[0, 1:3], [(1 - r) ** 3, 0.5**3], atol=0.015)
