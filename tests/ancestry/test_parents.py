from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import jhz
from jhz.ancestry import Choice, Moments, ancestry_weights, find_markers, parents, with_error
from jhz.simulate.clines import simulate_clines
from jhz.simulate.reads import source_frequencies

PARENTS = ("west", "east")


def zone(seed, n_loci, fst, h, **options):
    rng, flat = np.random.default_rng(seed), np.zeros(n_loci)
    return simulate_clines(rng, h, source_frequencies(rng, n_loci, fst), flat, flat, **options)


@pytest.mark.parametrize("references", [8, 400])
def test_jeffreys_posterior_is_the_beta(references):
    data, truth = zone(0, 40, 0.5, np.full(4, 0.5), references=references)
    markers = find_markers(data, Choice(PARENTS, plug_in=True, min_afd=0, error_rate=1e-4))
    count = truth.observations[markers.rows, 4 : 4 + references].sum(1)
    exact = stats.beta(count + 0.5, 2 * references - count + 0.5)
    assert np.abs((markers.moments.p0 - exact.median()) / exact.std()).max() < 0.15


def test_pure_individuals_outside_the_panels_are_pure():
    h = np.repeat([0, 1, 0.25], [6, 6, 4])
    data, _ = zone(1, 40_000, 0.15, h, references=8)
    found = jhz.fit_ancestry(data, PARENTS).individuals["h"][:16]
    assert np.abs(found - h).max() < 0.02
    usual = jhz.fit_ancestry(data, PARENTS, plug_in=True, min_afd=0.3).individuals["h"][:6]
    assert usual.min() > 0.08


def test_a_reference_is_weighed_without_its_own_genotype():
    data, _ = zone(2, 300, 0.4, np.full(4, 0.5), depth=3)
    markers = find_markers(data, Choice(PARENTS))
    cells, weights = markers.cells, markers.weights(np.arange(len(markers)))
    for sample in (5, 20):
        without = data.likelihoods.copy()
        without[:, sample] = 1
        curves = replace(cells, data=replace(data, likelihoods=without)).curves(markers.rows)
        moments = parents.expectations(*curves, markers.prior, np.sin(cells.grid) ** 2)
        own = with_error(data.likelihoods[markers.rows, sample], 0.001)
        expected = ancestry_weights(own, Moments(*moments.T))
        np.testing.assert_allclose(weights[:, sample], expected, rtol=2e-3, atol=1e-5)


def test_the_censored_normal_keeps_the_posteriors_mean_and_spread():
    markers = find_markers(zone(3, 300, 0.6, np.full(4, 0.5))[0], Choice(PARENTS))
    z = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    p0, p1 = map(parents.frequency, parents.angles_at(markers.angles, z))
    for found, expected in zip(Moments.known(p0, p1), markers.moments, strict=True):
        np.testing.assert_allclose(found.mean(0), expected, atol=0.006)
    angles = np.linspace(0, np.pi / 2, 50)
    np.testing.assert_allclose(parents.frequency(angles), np.sin(angles) ** 2, atol=3e-7)


def test_a_file_already_filtered_on_difference_is_recognised():
    data, truth = zone(4, 2000, 0.15, np.full(4, 0.5), references=8)
    calls = truth.observations
    keep = np.abs(calls[:, 4:12].mean(1) - calls[:, 12:].mean(1)) / 2 >= 0.3
    filtered = replace(data, likelihoods=data.likelihoods[keep], loci=data.loci[keep])
    assert "already" in find_markers(filtered, Choice(PARENTS)).notes[0]
    assert find_markers(data, Choice(PARENTS)).notes == []


def test_useless_loci_are_dropped_and_counted():
    data, _ = zone(5, 1200, 1, np.full(4, 0.5))
    data.likelihoods[:600] = [1, 0, 0]
    data.likelihoods[600:607] = 1
    data.likelihoods[607:610, 4:14] = 1
    data.likelihoods[610:615] = [0, 1, 0]
    assert find_markers(data, Choice(PARENTS)).dropped == {
        "monomorphic": 600,
        "no data": 7,
        "no data in one parent": 3,
        "parents differ by under 0.1": 5,
    }
    data.likelihoods[:] = [0, 1, 0]
    with pytest.raises(jhz.InputError, match="No locus is informative"):
        find_markers(data, Choice(PARENTS))
