import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import MCMC, NUTS, init_to_value
from scipy.special import expit

import jhz
from benchmarks.geographic_calibration import DENSE, SPARSE, clines, covered, trait_table
from jhz.clines.geographic import prior
from jhz.clines.geographic.hierarchy import Hierarchy
from jhz.clines.geographic.loci import posteriors
from jhz.clines.geographic.model import model
from jhz.clines.geographic.points import Loci
from jhz.infer.batch import unit_keys
from jhz.simulate import simulate_counts

SITES = {"distance": np.linspace(0, 100, 8), "n": 60}
ENDS = ["center_lo", "center", "center_hi"]
WIDTHS = ["width_lo", "width", "width_hi"]


def test_intervals_cover_and_the_hierarchy_is_recovered():
    truth = clines(np.random.default_rng(0), 700)
    fit = jhz.fit_geoclines(simulate_counts(**SPARSE, **truth), level=0.9, tests=False)
    assert covered(fit.clines, truth)[["center", "width"]].mean().between(0.87, 0.93).all()
    assert fit.clines["converged"].all() and fit.clines["flat"].mean() < 0.01
    assert fit.summary["drift"] == pytest.approx(0.05, rel=0.2)
    assert fit.summary["center_sd"] == pytest.approx(5, rel=0.12)
    assert fit.summary["log_width_sd"] == pytest.approx(0.35, abs=0.1)


def test_importance_sampling_agrees_with_nuts():
    table = simulate_counts(SPARSE["distance"], 48, 25, 0.1, 0.9, n=30)
    x = np.float32(SPARSE["distance"] / 100 - 0.5)
    count, n = (table[name].to_numpy(np.float32)[None] for name in ("count", "n"))
    known = prior.MEAN.copy()
    known[[prior.CENTER_SD, prior.WIDTH_SD]] = np.log([0.1, 0.6])
    hierarchy = Hierarchy(known, known[None, : prior.MAIN], known, 1)
    cuts = np.array([0.5, 0.05, 0.95])
    found = posteriors(x, Loci(count, n, unit_keys(0, np.arange(1))), hierarchy, cuts, 8)

    start = init_to_value(values={"points": np.float32([[0, -1.5, -2, 2, -3]])})
    chain = MCMC(
        NUTS(model, init_strategy=start), num_warmup=500, num_samples=5000, progress_bar=False
    )
    chain.run(jax.random.key(0), x, count, n, jax.numpy.asarray(known))
    draws = np.asarray(chain.get_samples()["points"])[:, 0]
    error = (found.quantiles[0, :5].T - np.quantile(draws, cuts, axis=0)) / draws.std(0)
    assert np.abs(error).max() < 0.2


@pytest.fixture(scope="module")
def panel():
    """Thirty loci that agree, one displaced, one wide, and three with no cline."""
    center, width = np.r_[[50] * 30, 75, [50] * 4], np.r_[[25] * 31, 90, [25] * 3]
    left, right = np.r_[[0.02] * 32, 0.5, 0.1, 0], np.r_[[0.98] * 32, 0.5, 0.1, 0]
    table = simulate_counts(**SITES, center=center, width=width, left=left, right=right, drift=0.02)
    return table, jhz.fit_geoclines(table)


def test_flat_loci_get_no_width_and_odd_loci_stand_out(panel):
    table = panel[1].clines
    assert list(table["flat"]) == [False] * 32 + [True] * 3
    assert table.loc[32:, ENDS + WIDTHS].isna().all(axis=None)
    assert 15 < table["displacement_lo"][30] < 25 < table["displacement_hi"][30]
    assert table["width_ratio_lo"][31] > 1.3
    assert table["outlier_probability"][30] > 0.9 > 0.2 > table["outlier_probability"][:30].max()
    assert panel[1].summary["coincidence"]["p_value"] < 1e-3


def test_the_tests_tell_centres_from_widths():
    def p_values(center, width):
        summary = jhz.fit_geoclines(
            simulate_counts(**SITES, center=center, width=width, drift=0.01)
        ).summary
        return summary["coincidence"]["p_value"], summary["concordance"]["p_value"]

    same_center, same_width = p_values(50, [15, 60] * 4), p_values([40, 60] * 4, 30)
    assert same_center[0] > 0.05 and same_center[1] < 1e-3
    assert same_width[0] < 1e-3 and same_width[1] > 0.05


def test_unit_direction_and_row_order_change_nothing(panel):
    table, fit = panel
    turned = table.assign(distance=7e6 - 1000 * table["distance"]).sample(frac=1, random_state=0)
    other = (
        jhz.fit_geoclines(turned, tests=False).clines.set_index("locus").loc[fit.clines["locus"]]
    )
    same = {"rtol": 1e-5, "atol": 1e-5}
    np.testing.assert_allclose((7e6 - other[ENDS[::-1]]) / 1000, fit.clines[ENDS], **same)
    np.testing.assert_allclose(other[WIDTHS] / 1000, fit.clines[WIDTHS], **same)
    np.testing.assert_allclose(other["left"], fit.clines["right"], **same)
    np.testing.assert_allclose(
        -other["displacement_hi"] / 1000, fit.clines["displacement_lo"], **same
    )


def test_a_site_without_data_changes_nothing():
    table = simulate_counts(**SITES, center=50, width=20)
    longer = pd.concat([table, table[:1].assign(site="far", distance=1e4, count=0, n=0)])
    pd.testing.assert_frame_equal(*(jhz.fit_geoclines(t).clines for t in (table, longer)))


def test_distant_references_do_not_blur_a_narrow_zone():
    distance = np.r_[0, np.linspace(4990, 5010, 12), 9000]
    fit = jhz.fit_geoclines(simulate_counts(distance, [5000, 5001], 5, drift=0.01), tests=False)
    birds = trait_table(np.random.default_rng(0), distance, 20, 5000, 5)
    table = pd.concat([fit.clines, jhz.fit_geoclines(birds, traits="size").traits])
    assert table["converged"].all() and not fit.summary["notes"]
    np.testing.assert_allclose(table["center"], [5000, 5001, 5000], atol=0.8)
    np.testing.assert_allclose(table["width"], 5, rtol=0.35)


def test_a_panel_with_no_clines_has_no_typical_cline():
    p = np.linspace(0.1, 0.9, 6)
    fit = jhz.fit_geoclines(simulate_counts(**SITES, center=50, width=20, left=p, right=p))
    assert fit.clines["flat"].all() and not {"center", "coincidence"} & fit.summary.keys()


def test_huge_samples_without_drift_give_the_exact_cline():
    table = simulate_counts(SITES["distance"], 43, 31, 0.1, 0.8, n=10**8, drift=0)
    row = jhz.fit_geoclines(table).clines.iloc[0]
    assert row["converged"] and row["center_hi"] - row["center_lo"] < 8
    assert (row["center"], row["width"]) == pytest.approx((43, 31), rel=0.02)


def test_a_result_survives_a_round_trip(panel, tmp_path):
    panel[1].write(tmp_path)
    pd.testing.assert_frame_equal(jhz.load(tmp_path).clines, panel[1].clines)


def test_a_trait_cline_follows_the_means_whatever_the_variances():
    rng, x = np.random.default_rng(0), np.tile(DENSE["distance"], 20)
    share = expit(4 * (x - 45) / 40)
    table = pd.DataFrame({"distance": x, "h": rng.normal(share, 2 * (share * (1 - share)) ** 2)})
    table["noise"] = rng.normal(size=len(x))
    h, noise = jhz.fit_geoclines(table, traits=["h", "noise"]).traits.to_dict("records")
    assert (h["center"], h["width"]) == pytest.approx((45, 40), rel=0.06)
    assert h["converged"] and not h["flat"] and noise["flat"] and np.isnan(noise["width"])


def test_a_trait_needs_no_replicates_and_ignores_units():
    table = trait_table(np.random.default_rng(0), DENSE["distance"], 1, 50, 20)
    one = jhz.fit_geoclines(table, traits="size").traits.iloc[0]
    assert one["center_lo"] < 50 < one["center_hi"] and one["width_lo"] < 20 < one["width_hi"]
    other = jhz.fit_geoclines(table * [-3, 1000], traits="size").traits.iloc[0]
    assert (other["center"] / -3, other["left"] / 1000) == pytest.approx(
        (one["center"], one["right"]), rel=1e-4
    )


def test_the_linear_model_recovers_the_mean_and_sd_of_slopes():
    rng = np.random.default_rng(0)
    slope, center, left = rng.normal(0.04, 0.008, 300), rng.normal(50, 5, 300), np.arange(300) % 2
    table = simulate_counts(
        np.linspace(25, 75, 15), center, 4 / slope, left, 1 - left, n=400, drift=0
    )
    fit = jhz.fit_geoclines(table, model="linear", level=0.9)
    assert fit.summary["slope_mean"] == pytest.approx(slope.mean(), rel=0.02)
    assert fit.summary["slope_sd"] == pytest.approx(slope.std(), rel=0.06)
    found = covered(fit.clines, {"center": center, "width": 4 / slope})
    assert found[["center", "width"]].mean().between(0.84, 0.95).all()
