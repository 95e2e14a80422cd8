import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

import jhz
from benchmarks import admixture_calibration as calibration
from jhz.admixture import count_distribution, multinomial_log_likelihood
from jhz.admixture.two_step import frequency_draws, nearest_contributions
from jhz.simulate.admixture import admixed_ancestry

CASE = [0.104, 0.177, 0.719]


def counts(stages=CASE, generations=(), n=1000, n_loci=6):
    return admixed_ancestry(stages, n, n_loci, generations, seed=1).sum(0)


def notes(fit):
    return " ".join(fit.summary["notes"])


def assert_close(table, expected, widths=0.05):
    """Estimates and limits, to a share of each interval's width."""
    found = table[["estimate", "lo", "hi"]].to_numpy()
    assert (abs(found - expected) < widths * (found[:, 2:] - found[:, 1:2])).all()


@pytest.fixture(scope="module")
def fit():
    return jhz.fit_admixture(counts(n=300), n_loci=6)


@jax.enable_x64(True)
@jax.jit
def on_grid(stages, ages):
    histogram = np.bincount(counts(n=300), minlength=13)
    return jax.vmap(
        lambda s, t: multinomial_log_likelihood(count_distribution(s, 6, t), histogram)
    )(stages, ages)


@pytest.fixture(scope="module")
def quadrature():
    """The quantiles and log evidence of constant inflow, whose prior density is 2."""
    a, b = np.random.default_rng(0).random((2, 40_000)) * 0.3
    points = np.stack([a, b, 1 - a - b], axis=1)
    values = np.array(on_grid(points[:, None], np.zeros((len(a), 0))))
    options = {"weights": softmax(values), "method": "inverted_cdf", "axis": 0}
    return np.quantile(points, [0.5, 0.025, 0.975], **options).T, logsumexp(values, b=0.18 / len(a))


def test_posterior_and_evidence_match_brute_force(fit, quadrature):
    assert_close(fit.parameters, quadrature[0])
    assert fit.histories["log_evidence"][0] == pytest.approx(quadrature[1], abs=0.1)
    assert fit.summary["diagnostics"]["converged"] and "constant history" not in notes(fit)


def test_evidence_for_a_pulse_matches_a_sum_over_ages(fit):
    a0, age = np.meshgrid((np.arange(200) + 0.5) / 200, np.arange(1, 101))
    stages = np.zeros((a0.size, 2, 3))
    stages[:, 0, 0], stages[:, 0, 1], stages[:, 1, 2] = a0.ravel(), 1 - a0.ravel(), 1
    prior = np.log1p(1 / age.ravel()) / np.log(101) / 200
    expected = logsumexp(on_grid(stages, age.reshape(-1, 1)), b=prior)
    assert fit.histories["log_evidence"][1] == pytest.approx(expected, abs=0.05)


def test_nuts_matches_brute_force(quadrature):
    fit = jhz.fit_admixture(counts(n=300), n_loci=6, method="nuts", compare=False)
    assert_close(fit.parameters, quadrature[0], 0.08)
    assert fit.summary["diagnostics"]["rhat"] < 1.01 and fit.posterior.sizes["chain"] == 4


def test_the_numpyro_model_agrees_and_drift_widens_intervals():
    from numpyro.infer import MCMC, NUTS

    from jhz.admixture.models import admixture_model

    rng = np.random.default_rng(0)
    drifted = rng.multinomial(2000, rng.dirichlet(60 * np.array(count_distribution(CASE, 6))))
    data = np.repeat(np.arange(13), drifted)
    plain, wide = (
        jhz.fit_admixture(data, n_loci=6, likelihood=name)
        for name in ("multinomial", "dirichlet-multinomial")
    )
    assert "does not reproduce" in notes(plain) and "does not reproduce" not in notes(wide)
    assert (wide.parameters["lo"] < [*CASE, 60]).all() and (
        wide.parameters["hi"] > [*CASE, 60]
    ).all()

    chain = MCMC(NUTS(admixture_model), num_warmup=300, num_samples=1500, progress_bar=False)
    chain.run(jax.random.key(0), drifted, drift=True)
    expected = [np.quantile(chain.get_samples()[name], [0.5, 0.025, 0.975]) for name in "abh"]
    assert_close(wide.parameters[:3], expected, 0.12)


def test_two_steps_invert_the_distribution_and_cover_the_truth():
    truths = np.array([CASE, [0.009, 0.829, 0.162], [0.01, 0.02, 0.97]])
    found, _, converged = nearest_contributions(
        np.array([count_distribution(t, 6) for t in truths])
    )
    np.testing.assert_allclose(found, truths, atol=2e-4)
    assert converged.all()
    fit = jhz.fit_admixture(counts(), n_loci=6, method="two-step", compare=False, level=0.99)
    assert (fit.parameters["lo"] < CASE).all() and (fit.parameters["hi"] > CASE).all()
    assert (fit.parameters["hi"] - fit.parameters["lo"] < 0.15).all() and not notes(fit)


def test_two_steps_give_unseen_classes_no_mass_at_many_loci():
    rng = np.random.default_rng(0)
    assert frequency_draws(np.eye(13)[0], 5, rng).all()
    assert not frequency_draws(np.eye(41)[0], 5, rng)[:, 1:].any()


@pytest.mark.parametrize(("n_loci", "replicates"), [(6, 100), (200, 12)])
def test_simulation_based_calibration(n_loci, replicates):
    truth, histograms = calibration.simulate("constant", n_loci, replicates)
    draws, converged = calibration.by_importance("constant", histograms)
    assert converged.all()
    assert min(row["p"] for row in calibration.rank_table(truth, draws)) > 0.005


def test_calibration_fails_if_linked_loci_are_counted_as_unlinked():
    truth, histograms = calibration.simulate("constant", 6, 30, chromosomes=2, morgans=0.3)
    draws, _ = calibration.by_importance("constant", histograms)
    assert calibration.rank_table(truth, draws)[2]["p"] < 1e-6


@pytest.mark.parametrize(
    ("history", "stages", "age"),
    [
        ("pulse", [[0.3, 0.7, 0], [0, 0, 1]], 2),
        ("two-stage", [[0.5, 0.02, 0.48], [0.02, 0.3, 0.68]], 1),
    ],
)
def test_the_true_history_wins(history, stages, age):
    fit = jhz.fit_admixture(counts(stages, [age], n=3000), n_loci=6)
    assert fit.histories.set_index("history")["probability"][history] > 0.95
    assert f"The {history} history fits better" in notes(fit) and "not reproduce" in notes(fit)
    estimates = fit.history_parameters.set_index(["history", "parameter"])["estimate"]
    assert estimates[history, "generations"] == age


def test_a_known_age_is_not_estimated():
    data = counts([[0.3, 0.7, 0], [0, 0, 1]], [2])
    fit = jhz.fit_admixture(data, n_loci=6, history="pulse", generations=2, compare=False)
    assert list(fit.parameters["parameter"]) == ["a0", "b0"]
    assert fit.parameters["estimate"][0] == pytest.approx(0.3, abs=0.02)


def test_a_forgotten_stage_is_reported():
    fit = jhz.fit_admixture(counts(), n_loci=6, history="two-stage")
    assert "repeats the prior for a_early" in notes(fit)
    assert (fit.history_parameters.query("parameter == 'h'")["prior_overlap"] < 0.3).all()


def test_without_recombination_h_is_its_prior():
    data = admixed_ancestry(CASE, 500, 6, chromosomes=1, morgans=0).sum(0)
    fit = jhz.fit_admixture(data, n_loci=6, recombination=False, compare=False)
    assert "repeats the prior" in notes(fit) and fit.history_parameters["prior_overlap"][2] > 0.95
    assert_close(fit.parameters[2:], 1 - np.sqrt([0.5, 0.975, 0.025]))


@pytest.mark.parametrize("data", [[0] * 500, [12] * 500, [6] * 500, [3], [0, 12] * 250])
def test_extreme_samples_give_finite_answers(data):
    fit = jhz.fit_admixture(data, n_loci=6)
    assert fit.summary["diagnostics"]["converged"]
    assert np.isfinite(fit.history_parameters.select_dtypes("number")).all(axis=None)
    assert ("not reproduce" in notes(fit)) == (data[1:2] == [6] or data[:2] == [0, 12])


def test_one_seed_gives_one_answer_which_survives_saving(fit, tmp_path):
    jhz.fit_admixture(counts(n=300), n_loci=6).save(tmp_path / "fit.nc")
    again = jhz.load(tmp_path / "fit.nc")
    for name in fit.TABLES:
        pd.testing.assert_frame_equal(getattr(again, name), getattr(fit, name), check_dtype=False)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2], {"n_loci": None}, "number of loci"),
        ([1, 2], {"n_loci": 10**6}, "1 to 20,000"),
        ([1, 13], {}, "0 to 12"),
        ([0.5], {}, "whole number"),
        ([], {}, "No individual"),
        ([0, 5], {"recombination": False}, "one is 5"),
        ([1], {"history": "puls"}, "Did you mean 'pulse'"),
        ([1], {"generations": 4}, "no age"),
        ([1], {"history": "pulse", "generations": 0}, "whole number"),
        ([1], {"history": "pulse", "method": "nuts"}, "--generations"),
        ([1], {"history": "pulse", "method": "two-step"}, "only constant"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(jhz.InputError, match=message):
        jhz.fit_admixture(data, **{"n_loci": 6} | options)
