"""The other engines, the paper's variants, groups, outliers and checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import jhz
from benchmarks import clines_calibration as calibration
from jhz.clines.outliers import enrichment
from jhz.simulate import reads
from jhz.simulate.clines import simulate_clines

PARENTS = ("west", "east")
SDS = calibration.SDS


def simulate(seed, n_loci, hybrids=96, shift=0.0, **options):
    rng = np.random.default_rng(seed)
    h, sources = rng.uniform(size=hybrids), calibration.distinct(rng, n_loci)
    clines = rng.normal(0, 0.3, n_loci) + shift, rng.normal(0, 0.7, n_loci)
    return simulate_clines(rng, h, sources, *clines, **options)


@pytest.fixture(scope="module")
def panel():
    data, truth = simulate(0, 15, depth=4)
    return data, jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h, level=0.9)


def gap(first, second, ends=("", "_lo", "_hi")):
    """The rms difference between two fits' quantiles, in posterior SDs."""
    gaps = []
    for name, scale in (("gradient", np.log10), ("center", logit)):
        sd = (scale(first.loci[f"{name}_hi"]) - scale(first.loci[f"{name}_lo"])) / 3.29
        gaps += [(scale(first.loci[name + e]) - scale(second.loci[name + e])) / sd for e in ends]
    return np.sqrt(np.mean(np.square(gaps)))


@pytest.mark.parametrize("options", [SDS, {}], ids=["by locus", "whole"])
@pytest.mark.parametrize(("method", "tolerance"), [("nuts", 0.1), ("vi", 0.35)])
def test_samplers_agree_with_the_fast_path(panel, options, method, tolerance):
    fast, fit = (jhz.fit_clines(*panel, method=m, **options) for m in ("fast", method))
    assert gap(fast, fit) < tolerance
    assert fit.loci["converged"].all()
    assert set(fit.loci["method"]) == {method}
    assert fit.summary["sigma_center"] == pytest.approx(fast.summary["sigma_center"], rel=tolerance)
    np.testing.assert_allclose(
        fit.posterior["center"].median(("chain", "draw")), fit.loci["center"], 1e-3
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_saved_fit_opens_in_arviz_and_in_jhz(panel, tmp_path):
    import arviz

    fit = jhz.fit_clines(*panel, method="nuts", **SDS)
    fit.save(tmp_path / "fit.nc")
    rhat = arviz.rhat(arviz.from_netcdf(tmp_path / "fit.nc"), var_names=["center"])["center"]
    assert (rhat.to_numpy() <= fit.loci["rhat"] + 1e-3).all()
    assert arviz.extract(arviz.from_netcdf(tmp_path / "fit.nc"))["h"].shape == (116, 2000)
    back = jhz.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(back.loci, fit.loci)
    pd.testing.assert_frame_equal(back.individuals, fit.individuals)
    assert back.summary == fit.summary
    assert back.posterior.equals(fit.posterior)


def test_one_seed_gives_one_answer_and_two_agree(panel, tmp_path):
    data, ancestry = panel
    ancestry.save(tmp_path / "ancestry.nc")
    first, again = (jhz.fit_clines(data, a) for a in (ancestry, jhz.load(tmp_path / "ancestry.nc")))
    pd.testing.assert_frame_equal(first.loci, again.loci)
    other = jhz.fit_clines(data, ancestry, seed=1)
    assert 0 < gap(first, other) < 0.07
    np.testing.assert_allclose(first.loci["outlier_prob"], other.loci["outlier_prob"], atol=0.02)


def test_a_small_panel_is_fitted_jointly_by_default():
    rng = np.random.default_rng(1)
    sources, clines = calibration.distinct(rng, 24), rng.normal(0, [0.3, 0.7], (24, 2)).T
    data, truth = simulate_clines(rng, rng.beta(0.5, 0.5, 48), sources, *clines, depth=3)
    fit = jhz.fit_clines(data, jhz.fit_ancestry(data, PARENTS, level=0.9))
    assert fit.summary["settings"]["joint"]
    assert fit.summary["sampler"]["converged"]
    found = fit.individuals[:48]
    assert (
        (found["h_joint_lo"] < truth.h[:48]) & (truth.h[:48] < found["h_joint_hi"])
    ).mean() > 0.8
    assert fit.individuals["h_joint"][48:].isna().all()


def test_local_ancestry_is_a_diagnostic_marker():
    data, truth = simulate(2, 40, references=0)
    local = reads.as_data(truth.ancestry, data.loci, data.samples)
    cases = (replace(local, kind="ancestry"), None), (local, np.tile([0.0, 1.0], (40, 1)))
    first, second = (
        jhz.fit_clines(d, jhz.fit_ancestry(d, frequencies=p, hybrid_index=truth.h))
        for d, p in cases
    )
    pd.testing.assert_frame_equal(first.loci, second.loci)
    assert np.corrcoef(logit(first.loci["center"]), truth.logit_center)[0, 1] > 0.9


def test_means_subsets_and_sum_to_zero():
    data, truth = simulate(3, 300, shift=0.2)
    known = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h)
    for options in ({}, SDS, {"subset": 100}):
        summary = jhz.fit_clines(data, known, estimate_means=True, **options).summary
        assert summary["mean_gradient_lo"] < truth.log_gradient.mean() < summary["mean_gradient_hi"]
        assert summary["mean_gradient_lo"] > 0.05
        assert summary["sigma_center"] == pytest.approx(0.7, rel=0.2)
    centred = jhz.fit_clines(data, known, sum_to_zero=True, keep_draws=True)
    draws = np.log10(centred.posterior["gradient"])
    assert abs(draws.mean()) < 1e-3
    np.testing.assert_allclose(
        (draws > 0).mean(("chain", "draw")), centred.loci["prob_steeper"], atol=0.02
    )
    np.testing.assert_allclose(
        draws.median(("chain", "draw")), np.log10(centred.loci["gradient"]), atol=0.02
    )


def test_without_the_hierarchy_estimates_are_less_shrunk(panel):
    shared, apart = (jhz.fit_clines(*panel, hierarchical=flag).loci for flag in (True, False))
    assert np.log(apart["gradient"]).std() > 1.1 * np.log(shared["gradient"]).std()
    assert apart["outlier_prob"].isna().all()


def test_a_steep_z_chromosome_is_its_own_group():
    linked = np.arange(600) < 150
    data, truth = simulate(4, 600, shift=0.25 * linked)
    rng = np.random.default_rng(4)
    female = np.arange(116) % 2 == 0
    calls = truth.observations.copy()
    one_copy = np.where(calls == 1, 2 * rng.integers(2, size=calls.shape), calls)
    calls[np.ix_(linked, female)] = one_copy[np.ix_(linked, female)]
    loci = data.loci.assign(chrom=data.loci["chrom"].mask(linked, "Z"))
    data = reads.as_data(calls, loci, data.samples.assign(sex=np.where(female, "F", "M")))
    fit = jhz.fit_clines(data, jhz.fit_ancestry(data, PARENTS, z_chrom="Z", hybrid_index=truth.h))
    z = fit.groups.set_index("group").loc["sex-linked"]
    realised = truth.log_gradient[linked].mean() - truth.log_gradient[~linked].mean()
    assert 0 < z["diff_mean_gradient_lo"] < realised < z["diff_mean_gradient_hi"]
    assert z["prob_higher_mean_gradient"] > 0.99
    assert z["diff_mean_center_lo"] < 0 < z["diff_mean_center_hi"]
    assert (fit.loci["het_p"][fit.loci["chrom"] == "Z"] < 0.01).mean() < 0.03


def test_planted_outliers_are_found_within_the_stated_rate():
    true, false, planted = sum(calibration.outlier_calls(seed, 6) for seed in range(3))
    assert false <= 0.05 * (true + false)
    assert true > 0.4 * planted


def test_enrichment_counts_a_linked_run_as_one_event():
    place = np.arange(1000)
    names, members = pd.DataFrame({"chrom": "1", "pos": place}), place < 200
    run = enrichment((place >= 50) & (place < 70), members, names)
    assert run["enrichment_p"] == pytest.approx(181 / 1000)
    scattered = np.random.default_rng(0).random(1000) < 0.1
    assert (
        enrichment(scattered & (np.random.default_rng(1).random(1000) < 0.3), scattered, names)[
            "enrichment_p"
        ]
        == 0.001
    )


def test_the_predictive_check_finds_too_many_and_too_few_heterozygotes():
    data, truth = simulate(5, 100)
    calls = truth.observations.copy()
    calls[0, :96][abs(truth.h[:96] - 0.5) < 0.4] = 1
    calls[1, :96] = np.where(calls[1, :96] == 1, np.arange(96) % 2 * 2, calls[1, :96])
    data = reads.as_data(calls, data.loci, data.samples)
    loci = jhz.fit_clines(data, jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h)).loci
    assert (loci["het_p"][:2] < 1e-3).all()
    assert loci["het_excess"][0] > 0.2 > -0.2 > loci["het_excess"][1]
    assert (loci["het_p"][2:] < 0.01).sum() <= 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "nut"}, "Did you mean 'nuts'"),
        ({"sigma_center": 1}, "both"),
        ({"fdr": 5}, "between 0 and 1"),
        ({"joint": True}, "known ones"),
        ({"groups": ["a"]}, "each of the 15 loci"),
        ({"level": 95}, "0.95"),
    ],
)
def test_bad_settings_are_named(panel, options, message):
    with pytest.raises(jhz.InputError, match=message):
        jhz.fit_clines(*panel, **options)


def test_a_tiny_group_leaves_the_overall_sds_alone():
    data, truth = simulate(5, 100)
    known = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h)
    one, many = (
        jhz.fit_clines(data, known, groups=groups, estimate_means=False)
        for groups in (None, ["a", "b"] + ["c"] * 98)
    )
    assert many.groups["diff_sigma_center"][0] == pytest.approx(
        many.groups["sigma_center"][0] - many.groups["sigma_center"][2], abs=0.1
    )
    assert many.summary["sigma_gradient"] == pytest.approx(one.summary["sigma_gradient"])


def test_pure_individuals_say_nothing_about_gradients():
    rng, flat = np.random.default_rng(6), np.zeros(30)
    h, sources = np.arange(96) % 2.0, calibration.distinct(rng, 30)
    data, truth = simulate_clines(rng, h, sources, flat, flat)
    known = jhz.fit_ancestry(data, PARENTS, hybrid_index=truth.h, level=0.9)
    loci = jhz.fit_clines(data, known, sigma_gradient=2, sigma_center=1).loci
    np.testing.assert_allclose(np.log10(loci["gradient_lo"]), -1.645 * 2, atol=0.2)


def test_clines_on_other_loci_and_at_another_level():
    data, _ = simulate(7, 200)
    data.samples["sex"] = "M"
    ancestry = jhz.fit_ancestry(data, PARENTS, z_chrom="chr1")
    for rows in (slice(0, 10), slice(10, 40)):
        part = replace(data, likelihoods=data.likelihoods[rows], loci=data.loci[rows])
        fit = jhz.fit_clines(part, ancestry, level=0.5)
        assert set(fit.loci["id"]) == set(part.loci["id"]) & set(ancestry.loci["id"])
        np.testing.assert_array_equal(
            ancestry.markers(part).prior, ancestry.frequency_prior["mass"]
        )
        assert (fit.individuals["h_hi"] < ancestry.individuals["h_hi"]).all()


def test_a_narrow_hyperprior_shrinks_the_sds(panel):
    wide, narrow = (jhz.fit_clines(*panel, hyperprior_sd=sd).summary for sd in (2, 0.05))
    assert narrow["sigma_center"] < 0.5 * wide["sigma_center"]


def test_a_joint_fit_of_groups_holds_their_average_at_zero():
    first = np.arange(48) < 24
    data, _ = simulate(8, 48, shift=np.where(first, 0.25, -0.25))
    ancestry = jhz.fit_ancestry(data, PARENTS)
    fit = jhz.fit_clines(data, ancestry, groups=np.where(first, "a", "b"), joint=True, method="vi")
    np.testing.assert_allclose(fit.posterior["mean_gradient"], 0, atol=1e-5)
    assert fit.groups["diff_mean_gradient"][0] == pytest.approx(0.5, abs=0.2)
