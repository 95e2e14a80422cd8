import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jhz
from jhz.simulate import simulate_zone


@pytest.fixture(scope="module")
def zone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zone")
    made = simulate_zone(loci=800, sampled=8, fst=0.6)
    made.write(folder)
    return made, [folder / "zone.vcf.gz", "--samples", folder / "samples.csv"]


def test_the_main_job_from_the_shell(zone, shell, tmp_path):
    made, files = zone
    done = shell("run", *files, "--parents", "west", "east", "-o", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    for words in ("Read 800 sites", "Dropped", "parents differ by under 0.1", str(tmp_path)):
        assert words in done.stdout
    individuals, loci = (pd.read_csv(tmp_path / f"{n}.csv") for n in ("individuals", "loci"))
    for table, plain, estimates in (
        (individuals, ["sample", "population", "n_loci"], ["h", "q00", "q10", "q11"]),
        (loci, ["chrom", "pos", "id", "method", "ess"], ["p0", "p1", "center", "gradient"]),
    ):
        assert table[plain].notna().all(axis=None)
        for name in estimates:
            assert table[name].between(table[f"{name}_lo"], table[f"{name}_hi"]).all()
    assert np.abs(individuals["h"] - made.individuals["h"]).mean() < 0.015
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["counts"]["loci"] + sum(summary["counts"]["dropped"].values()) == 800
    assert {"sigma_center", "sigma_gradient", "settings", "versions"} <= set(summary)

    data = jhz.read(files[0], samples=files[2])
    direct = jhz.fit_clines(data, jhz.fit_ancestry(data, parents=("west", "east")))
    pd.testing.assert_frame_equal(jhz.load(tmp_path / "fit.nc").loci, direct.loci)


def test_flags_reach_the_fit(zone, cli, tmp_path):
    made, files = zone
    made.individuals[["sample", "h"]][5:-15].to_csv(tmp_path / "h.csv", index=False)
    (tmp_path / "a.bed").write_text("chr1\t0\t100000000\tfirst\n")
    flags = ["--level", 0.5, "--min-afd", 0.4, "--seed", 3, "--groups", tmp_path / "a.bed"]
    flags += ["--hybrid-index", tmp_path / "h.csv", "-o", tmp_path / "out"]
    done = cli("run", *files, "--parents", "west", "east", *flags)
    assert "Clines leave out those with no hybrid index" in done.stdout
    fit = jhz.load(tmp_path / "out")
    np.testing.assert_allclose(fit.individuals["h"][5:-15], made.individuals["h"][5:-15])
    assert fit.individuals["h"].isna().sum() == 5
    assert fit.groups["group"].tolist() == ["first", "other"]
    assert abs(fit.loci["p1"] - fit.loci["p0"]).quantile(0.05) > 0.35
    assert [fit.summary["settings"][name] for name in ("level", "seed")] == [0.5, 3]


def test_ancestry_stops_early_and_its_frequencies_stand_in_for_parents(zone, cli, tmp_path):
    _, files = zone
    assert (
        cli("ancestry", *files, "--parents", "west", "east", "-o", tmp_path / "a").returncode == 0
    )
    known = ["--frequencies", tmp_path / "a" / "loci.csv"]
    assert cli("ancestry", files[0], *known, "-o", tmp_path / "b").returncode == 0
    first, second = (jhz.load(tmp_path / name) for name in "ab")
    assert "center" not in first.loci
    np.testing.assert_allclose(first.individuals["h"], second.individuals["h"], atol=0.03)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--parents", "wets", "east"], "Did you mean 'west'"),
        ([], "Two sources are needed"),
        (["--parents", "west", "east", "--level", 95], "such as 0.95"),
        (["--parents", "west", "east", "--min-afd", 1], "No locus is informative"),
        (["--parents", "west", "east", "--z-chrom", "chr1"], "sex column"),
        (["--parents", "west", "east", "--hybrid-index", "nowhere.csv"], "nowhere.csv"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(zone, cli, tmp_path, flags, words):
    done = cli("run", *zone[1], *flags, "-o", tmp_path / "out")
    assert done.returncode == 1
    assert words in done.stderr
    assert done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_help_imports_no_jax_and_the_library_changes_no_setting():
    script = """
import sys, jhz, jhz.cli
assert "jax" not in sys.modules and "pandas" not in sys.modules
import jax
before = dict(jax.config.values)
[getattr(jhz, name) for name in jhz.__all__]
assert before.items() <= jax.config.values.items()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
