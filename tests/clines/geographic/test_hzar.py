import numpy as np
import pytest
from scipy.optimize import differential_evolution
from scipy.special import expit, xlogy

import jhz
from jhz.simulate import simulate_counts

X = np.array([0, 15, 28, 37, 44, 49, 53, 60, 70, 84, 100.0])


def stepped(
    x, center, width, left, right, delta_left=1e3, tau_left=1, delta_right=1e3, tau_right=1
):
    """Szymura and Barton's cline, piece by piece."""
    u = 4 * (x - center) / width

    def tail(u, delta, tau):
        join = 4 * delta / width
        return expit(-join) * np.exp(np.minimum(tau * expit(join) * (u + join), 0))

    share = np.where(x < center - delta_left, tail(u, delta_left, tau_left), expit(u))
    share = np.where(x > center + delta_right, 1 - tail(-u, delta_right, tau_right), share)
    return left + (right - left) * share


def log_likelihood(p, count, n):
    p = np.clip(p, 1e-15, 1 - 1e-15)
    saturated = xlogy(count, count / n) + xlogy(n - count, 1 - count / n)
    return (xlogy(count, p) + xlogy(n - count, 1 - p) - saturated).sum(-1)


@pytest.fixture(scope="module")
def fitted():
    """A falling cline with a long left tail, a plain one and a flat locus."""
    table = simulate_counts(X, 50, 20, [0, 0.2, 0.4], [1, 0.9, 0.4], n=300, drift=0, seed=1)
    p = stepped(X, 50, 12, 1, 0, delta_left=3, tau_left=0.15)
    table.loc[table["locus"] == "snp1", "count"] = np.random.default_rng(0).binomial(300, p)
    table.loc[table["locus"] == "snp3", "count"] = 120 + np.arange(11) % 2
    return table, jhz.fit_geoclines(table, model="hzar")


def test_aicc_picks_the_true_models(fitted):
    _, fit = fitted
    assert [name.split("-")[-1] for name in fit.clines["model"]] == ["left", "none", "null"]
    assert list(fit.clines["flat"]) == [False, False, True] and np.isnan(fit.clines["width"][2])
    true = fit.models.set_index(["locus", "model"]).loc["snp1", "none-left"]
    width, delta, tau = true[["width", "delta_left", "tau_left"]]
    assert tau * expit(4 * delta / width) / width == pytest.approx(0.15 * expit(1) / 12, rel=0.15)
    k = fit.models["parameters"]
    aicc = 2 * (k - fit.models["log_likelihood"]) + 2 * k * (k + 1) / (3300 - k - 1)
    np.testing.assert_allclose(fit.models["aicc"], aicc)
    assert sorted(k[:16]) == [1, 2, 2, 4, 4, 4, 4, 4, 4, 4, 6, 6, 6, 6, 6, 8]


def test_every_reported_curve_has_its_reported_likelihood(fitted):
    table, fit = fitted
    for row in fit.models.query("model != 'null'").itertuples(index=False):
        names = (
            "center",
            "width",
            "left",
            "right",
            "delta_left",
            "tau_left",
            "delta_right",
            "tau_right",
        )
        values = {name: getattr(row, name) for name in names if np.isfinite(getattr(row, name))}
        count = table.loc[table["locus"] == row.locus, "count"].to_numpy()
        assert log_likelihood(stepped(X, **values), count, 300) == pytest.approx(
            row.log_likelihood, abs=0.02
        )


@pytest.mark.parametrize("model", ["free-none", "free-left", "free-both"])
def test_maxima_match_a_global_search(fitted, model):
    table, fit = fitted
    count, row = (
        table["count"].to_numpy()[:11],
        fit.models.set_index(["locus", "model"]).loc["snp1", model],
    )
    bounds = [(0, 100), (0.1, 100), (0, 1), (0, 1), *[(0, 100), (0, 1)] * 2][
        : int(row["parameters"])
    ]
    best = differential_evolution(
        lambda v: -log_likelihood(stepped(X, *v[..., None]), count, 300),
        bounds, seed=0, vectorized=True, updating="deferred", polish=False,
    )  # fmt: skip
    assert row["log_likelihood"] > -best.fun - 0.05


def test_support_intervals_match_a_grid_in_either_direction():
    table = simulate_counts(X, 45, 30, n=20, drift=0)
    center, width = np.meshgrid(np.linspace(35, 55, 501), np.linspace(10, 60, 501))
    grid = log_likelihood(
        stepped(X, center[..., None], width[..., None], 0, 1), table["count"].to_numpy(), 20
    )
    inside = grid > grid.max() - 2
    for sign in (1, -1):
        turned = table.assign(distance=sign * table["distance"])
        row = jhz.fit_geoclines(turned, model="hzar", hzar_model="none-none").clines.iloc[0]
        for name, values in (("center", sign * center[inside]), ("width", width[inside])):
            found = row[f"{name}_lo"], row[f"{name}_hi"]
            assert found == pytest.approx((values.min(), values.max()), abs=0.15)
