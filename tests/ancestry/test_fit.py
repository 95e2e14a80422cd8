from dataclasses import replace

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

import jhz
from benchmarks import clines_calibration as calibration
from jhz.ancestry import models
from jhz.ancestry.classes import classify, effective_chromosomes
from jhz.infer.calibration import uniformity
from jhz.simulate import reads, simulate_zone
from jhz.simulate.clines import simulate_clines

PARENTS = ("west", "east")
ENDS = {"": 0.5, "_lo": 0.025, "_hi": 0.975}


def diagnostic(h, n_loci, seed=0, **options):
    flat, frequencies = np.zeros(n_loci), np.tile([0.0, 1.0], (n_loci, 1))
    return simulate_clines(np.random.default_rng(seed), h, frequencies, flat, flat, **options)


@pytest.mark.parametrize("n_loci", [3, 100, 20_000])
def test_local_ancestry_gives_the_conjugate_posteriors(n_loci):
    data, truth = diagnostic(np.array([0, 0.02, 0.3, 0.5, 0.9, 1]), n_loci, references=0)
    found = jhz.fit_ancestry(replace(data, kind="ancestry"), error_rate=1e-4).individuals
    counts = [(truth.ancestry == copies).sum(0) for copies in range(3)]
    exact = {"h": stats.beta(counts[1] + 2 * counts[2] + 0.5, counts[1] + 2 * counts[0] + 0.5)}
    for name, count in zip(("q00", "q10", "q11"), counts, strict=True):
        exact[name] = stats.beta(count + 0.5, n_loci - count + 1)
    for name, beta in exact.items():
        for end, p in ENDS.items():
            slack = 0.002 if name in ("h", "q10") else 0.01  # The others come from 2,000 draws.
            low, high = beta.ppf(p - slack) - 1e-4, beta.ppf(p + slack) + 1e-4
            assert found[name + end].between(low, high).all()


def test_h_and_q_are_calibrated_and_a_wrong_model_is_not():
    assert min(map(uniformity, calibration.individuals("fast", 200).values())) > 0.005
    assert uniformity(calibration.individuals("fast", 200, wrong=True)["h"]) < 1e-6
    assert min(map(uniformity, calibration.frequencies("fast").values())) > 0.005


@pytest.fixture(scope="module")
def small():
    rng, flat = np.random.default_rng(1), np.zeros(16)
    sources = calibration.distinct(rng, 16)
    data, _ = simulate_clines(rng, np.array([0.3, 0.6]), sources, flat, flat, references=3, depth=4)
    return data, jhz.fit_ancestry(data, PARENTS, min_afd=0)


@pytest.mark.parametrize(("method", "tolerance"), [("nuts", 0.12), ("vi", 0.25)])
def test_samplers_agree_with_quadrature(small, method, tolerance):
    data, fast = small
    fit = jhz.fit_ancestry(data, PARENTS, min_afd=0, method=method)
    for table, names in (("individuals", ("h", "q10")), ("loci", ("p0", "p1"))):
        found, exact = getattr(fit, table), getattr(fast, table)
        for name in names:
            gap = 4 * (found[name] - exact[name]) / (exact[f"{name}_hi"] - exact[f"{name}_lo"])
            assert np.sqrt(np.mean(gap**2)) < tolerance
    assert fit.individuals["h_converged"].all()
    assert fit.posterior["p0"].shape == (4, 500, len(fit.loci))


def test_the_public_model_runs_under_numpyro(small):
    data, fast = small
    weights = fast.markers(data).weights(np.arange(len(fast.loci))).swapaxes(0, 1)
    sampler = MCMC(NUTS(models.q_model), num_warmup=200, num_samples=2000, progress_bar=False)
    sampler.run(jax.random.key(0), weights)
    medians = np.median(sampler.get_samples()["q"], axis=0)
    np.testing.assert_allclose(medians, fast.individuals[["q00", "q10", "q11"]], atol=0.04)


def test_pedigree_classes_are_found_and_their_probabilities_hold():
    calls = calibration.pedigree_calls(0, each=60)
    right = calls.groupby("truth")["right"].mean()
    assert right["F1"] >= 0.95
    assert right[["F2", "BC0", "BC1"]].min() >= 0.85
    assert calls["class_prob"].mean() == pytest.approx(calls["right"].mean(), abs=0.03)


def test_an_old_zone_is_mostly_other_and_linkage_tempers_certainty():
    zone = simulate_zone(demes=3, generations=60, migration=0.02, loci=1000, chromosomes=20)
    found = jhz.fit_ancestry(zone.data, PARENTS).individuals
    admixed = found["class"][zone.individuals["h"].between(0.05, 0.95)]
    assert len(admixed) > 15
    assert (admixed == "other").mean() > 0.9
    assert effective_chromosomes(zone.loci) == pytest.approx(20)
    assert effective_chromosomes(zone.loci.assign(chrom=zone.loci["id"])) == 20
    # As a million loci would pin it down: between a first and a second backcross, an F1, a parent.
    exact = np.array([[0.63, 0.37, 0], [0, 1, 0], [1, 0, 0]], np.float32)
    probabilities, _ = classify(np.repeat(exact[:, None], 30, 1), 20)
    assert 0.2 < probabilities[0, 4] < 0.95
    assert probabilities.argmax(1)[1:].tolist() == [2, 0]
    np.testing.assert_allclose(probabilities.sum(1), 1)


def test_classes_are_finite_and_right_at_a_million_loci():
    kinds = ["P0", "P1", "F1", "F2", "BC0", "BC1"]
    options = {"demes": 0, "references": 0, "chromosomes": 20, "depth": 0, "fst": 1}
    zone = simulate_zone(
        loci=10**6, classes=dict.fromkeys(kinds, 1), genotype_error=0.02, **options
    )
    found = jhz.fit_ancestry(zone.data, frequencies=zone.loci[["p0", "p1"]].to_numpy()).individuals
    assert np.isfinite(found.select_dtypes("number")).all(axis=None)
    assert found["class"].tolist() == kinds


def test_an_admixed_reference_is_flagged():
    rng, flat = np.random.default_rng(2), np.zeros(1500)
    sources = reads.source_frequencies(rng, 1500, 0.4)
    data, _ = simulate_clines(rng, np.array([0.25, 0.5, 0.5, 0.5]), sources, flat, flat)
    data.samples.loc[0, "population"] = "west"
    fit = jhz.fit_ancestry(data, PARENTS)
    assert np.flatnonzero(fit.individuals["admixed_reference"]).tolist() == [0]
    assert "s1." in fit.summary["notes"][-1]


@pytest.mark.parametrize(("option", "haploid"), [("z_chrom", "Female"), ("x_chrom", "m")])
def test_the_heterogametic_sex_is_haploid_and_h_comes_from_autosomes(option, haploid):
    data, _ = diagnostic(np.full(4, 0.5), 100)
    data.samples["sex"] = [haploid, haploid, "", {"m": "F", "Female": "M"}[haploid]] * 6
    before = jhz.fit_ancestry(data, PARENTS, **{option: "chr1"})
    data.likelihoods[:5, :4] = [[0, 0, 1], [0, 1, 0], [0, 0, 1], [0, 0, 1]]
    after = jhz.fit_ancestry(data, PARENTS, **{option: "chr1"})
    cells = after.markers(data).cells.block(np.array([0]), np.arange(4))[0]
    np.testing.assert_array_equal(cells, [[0, 0.5, 1], [1, 1, 1], [1, 1, 1], [0, 0, 1]])
    np.testing.assert_allclose(before.individuals["h"], after.individuals["h"], atol=1e-4)
    assert (after.individuals["n_loci"] == 95).all()
    data.samples["sex"] = "1"
    with pytest.raises(jhz.InputError, match="sex column holds 1"):
        jhz.fit_ancestry(data, PARENTS, **{option: "chr1"})


def test_known_indexes_are_reported_and_reversed_ones_refused():
    data, truth = diagnostic(np.array([0.1, 0.3, 0.6, 0.8]), 100)
    data.samples["h"] = "mine"
    found = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h).individuals
    np.testing.assert_array_equal(found["h"], truth.h)
    np.testing.assert_allclose(found["h_estimated"], truth.h, atol=0.1)
    assert set(found["input_h"]) == {"mine"}
    with pytest.raises(jhz.InputError, match="swap the parents"):
        jhz.fit_ancestry(data, PARENTS, hybrid_index=list(1 - truth.h))


def test_a_sample_with_no_informative_data_has_no_estimate():
    data, _ = diagnostic(np.array([0.1, 0.3, 0.6, 0.8]), 100)
    data.likelihoods[:, 1] = 1
    fit = jhz.fit_ancestry(data, PARENTS)
    assert fit.individuals["h"].isna().tolist() == [False, True] + [False] * 22
    assert fit.individuals["class"][1] == ""
    assert "s2" in fit.summary["notes"][-1]


def test_a_haploid_sample_has_an_index_but_no_class():
    data, _ = diagnostic(np.array([0.1, 0.3, 0.6, 0.8]), 100)
    data.likelihoods[:, 1] = np.repeat([[0, 0.5, 1], [1, 0.5, 0]], [30, 70], axis=0)
    found = jhz.fit_ancestry(data, PARENTS).individuals
    assert found["h"][1] == pytest.approx(0.3, abs=0.01)
    assert np.flatnonzero(found["q10"].isna()).tolist() == [1]
    assert np.flatnonzero(found["class"] == "").tolist() == [1]
