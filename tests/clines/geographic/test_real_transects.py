import pytest

import jhz
from benchmarks.geographic_data import WREN_INTERVALS, crow_table, wren_table


def test_the_wrens_support_intervals_match_the_published_ones(real_data):
    fit = jhz.fit_geoclines(wren_table(real_data), model="hzar", hzar_model="fixed-none")
    assert (fit.models.query("model == 'fixed-none'")["delta_aicc"] < 0.2).all()
    for name, published in WREN_INTERVALS.items():
        found = fit.clines.set_index("locus").loc[
            name, ["center_lo", "center_hi", "width_lo", "width_hi"]
        ]
        assert list(found) == pytest.approx(published, abs=0.5)


def test_the_manakins_markers_change_between_localities_h_and_j(real_data):
    fit = jhz.fit_geoclines(real_data / "manakin/manakinMolecular.csv.gz", tests=False)
    table = fit.clines.set_index("locus").drop("ada")
    assert table["center"].between(201.25, 215).all() and table["width"].between(5, 20).all()


def test_the_crows_mitochondrial_cline_lies_in_british_columbia(real_data):
    row = jhz.fit_geoclines(crow_table(real_data)).clines.iloc[0]
    assert (
        1907 < row["center_lo"] < row["center_hi"] < 2778 and row["left"] < 0.1 < 0.9 < row["right"]
    )
