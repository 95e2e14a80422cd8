"""`jhz run` on public VCFs, against what their sources know of them."""

import numpy as np
import pandas as pd
import pytest

import jhz


@pytest.fixture
def run(real_data, cli, tmp_path):
    def fit(folder, vcf, table, parents, *flags):
        files = real_data / folder / vcf, "--samples", real_data / folder / table
        done = cli("run", *files, "--parents", *parents, *flags, "-o", tmp_path)
        assert done.returncode == 0, done.stderr
        result = jhz.load(tmp_path)
        assert np.isfinite(result.loci.filter(regex="^(center|gradient|p0|p1)")).all(axis=None)
        assert result.loci["converged"].all()
        by_population = result.individuals.groupby("population")["h"].median()
        assert by_population[parents[0]] < 0.05 < 0.95 < by_population[parents[1]]
        return result

    return fit


def test_marsh_wrens_match_admixture(run):
    table = "samples.with.qvalues.plus.song.info.csv"
    flags = "--sample-column", "Tissue.num", "--population-column", "Population"
    fit = run("marsh-wren", "unlinked.filtered.vcf.gz", table, ("NEBRASKA", "LOSTWOODS"), *flags)
    assert [fit.summary["counts"][k] for k in ("sites", "references", "hybrids")] == [
        3087,
        [10, 9],
        118,
    ]
    published = pd.to_numeric(fit.individuals["eastern.qvalue"])
    assert fit.individuals["h"].corr(published) > 0.995
    # ADMIXTURE had no references, so it puts the contact zone's western birds at 0.
    assert abs(fit.individuals["h"] - published).mean() < 0.04


def test_towhees_match_the_published_ancestry(run):
    vcf, parents = "towhee.75.mac2.unlinked.nomito.vcf.gz", ("Tapalpa", "El Venerable")
    fit = run("towhee", vcf, "sample.locs.csv", parents, "--population-column", "Location")
    assert [fit.summary["counts"][k] for k in ("sites", "references", "hybrids")] == [
        2668,
        [4, 4],
        24,
    ]
    assert fit.individuals["h"].corr(pd.to_numeric(fit.individuals["spotted.ancestry"])) > 0.95


def test_five_of_seven_killifish_are_f1s(run):
    fit = run("killifish", "200BestSNPs.vcf.gz", "popmap.tsv", ("Koce", "Kher"))
    hybrids = fit.individuals.set_index("sample").query("population == 'Hybrid'")
    assert hybrids.index[hybrids["class"] != "F1"].tolist() == ["ind33", "ind38"]
    assert len(hybrids) == 7
    assert any("already" in note for note in fit.summary["notes"])


def test_californian_parrots_are_partly_admixed(run):
    parents = "finschi_Mexico", "viridigenalis_Mexico"
    fit = run("parrots", "parrotsnpsunfiltered.vcf.gz", "popmap.tsv", parents)
    assert [fit.summary["counts"][k] for k in ("sites", "references", "hybrids")] == [
        10_870,
        [4, 4],
        22,
    ]
    california = fit.individuals.query("population == 'California'")
    assert 0 < ((california["h_lo"] > 0.1) & (california["h_hi"] < 0.9)).sum() < 22


def test_crayfish_with_most_genotypes_missing(run):
    parents, flags = ("Rusticus", "Samborni"), ("--population-column", "species")
    fit = run("crayfish", "first_filter.vcf.gz", "population_table.csv", parents, *flags)
    assert fit.summary["counts"]["sites"] == 1882
    assert 41 in fit.summary["counts"]["dropped"].values()
    assert any("KOC14_LN2" in note for note in fit.summary["notes"])
