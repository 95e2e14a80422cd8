"""What users meet on the command line: `jhz check`, refusals, and their names in the results."""

import csv

import pandas as pd
import pytest
import typer

import jhz
from benchmarks import writers
from jhz.cli import app

PARENTS = ("--parents", "west", "east")


@pytest.fixture
def given(sequenced, tmp_path):
    """Arguments for the data set, with another sample table if one is passed."""

    def given(samples=sequenced.samples):
        samples.to_csv(tmp_path / "samples.csv", index=False)
        return (*writers.vcf(sequenced, tmp_path), "--samples", tmp_path / "samples.csv")

    return given


def test_check_takes_every_option_of_run():
    commands = typer.main.get_command(app).commands
    check, run = ({tuple(p.opts) for p in commands[name].params} for name in ("check", "run"))
    assert check == run


def test_check_says_what_a_run_would_find(cli, given, sequenced, tmp_path):
    result = cli("check", *given(), *PARENTS, "--region", "chr1,chr2", "-o", tmp_path / "out")
    data = jhz.read(given()[0], sequenced.samples, region=["chr1", "chr2"])
    n_markers = len(jhz.fit_ancestry(data, PARENTS[1:]).loci)
    depths = sequenced.reads[:80].sum(axis=2)
    said = " ".join(result.stdout.split())
    assert result.returncode == 0
    for part in (
        "Read 120 sites × 51 samples",
        "using PL",
        "40 outside the region",
        f"Kept {n_markers}.",
        f"west 10 {(depths[:, :10] == 0).mean():.1%} source 0",
        f"zone 31 {(depths[:, 10:41] == 0).mean():.1%} possible hybrids",
        f"Depth: {depths[depths > 0].mean():.1f}",
        f"Missing: {(depths == 0).mean():.1%}",
        f"Markers: {n_markers} are informative",
        "Time: about",
    ):
        assert part in said
    assert not (tmp_path / "out").exists()


def test_check_lists_the_populations_before_parents_are_chosen(cli, given):
    result = cli("check", *given())
    assert result.returncode == 0
    assert "zone" in result.stdout and "--parents" in result.stdout


def refusal(result):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("command", ["check", "ancestry"])
def test_each_fault_of_the_parents_has_its_own_message(cli, given, sequenced, tmp_path, command):
    table = sequenced.samples

    def said(samples, *parents):
        return refusal(cli(command, *given(samples), "--parents", *parents, "-o", tmp_path / "out"))

    assert "are west, zone, east. Did you mean 'west'?" in said(table, "wset", "east")
    assert "same population" in said(table, "west", "west")
    assert "only one sample" in said(table[9:], "west", "east")
    one_source = said(table[10:], "west", "east")
    assert "Two sources are needed" in one_source and "--frequencies" in one_source
    renamed = table.assign(sample=table["sample"].mask(table.index < 10, table["sample"] + "x"))
    assert "none of its samples has genotypes" in said(renamed, "west", "east")
    elsewhere = table.assign(population="site", taxon=table["population"])
    assert "--population-column 'taxon'" in said(elsewhere, "west", "east")
    assert "--samples" in refusal(cli(command, given()[0], *PARENTS, "-o", tmp_path / "out"))


def test_names_stay_text_and_bad_input_replaces_nothing(cli, given, sequenced, tmp_path, write):
    out = tmp_path / "out"
    table = sequenced.samples.assign(plate="007", note="@home")
    table.loc[:4, "population"] = "far west"
    vcf, *rest = (*given(table), "--parents", "west,far west", "east", "-o", out)
    assert cli("run", vcf, *rest, "--no-joint").returncode == 0
    with (out / "individuals.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["sample"] for row in rows[:4]] == ["001", "NA", "1E5", "'=1+1"]
    assert (rows[0]["plate"], rows[0]["note"]) == ("007", "'@home")
    result = jhz.load(out)
    pd.testing.assert_frame_equal(result.individuals[list(table)], table)
    assert result.summary["counts"]["references"] == [10, 10]
    assert len(result.loci.merge(sequenced.loci, on=["chrom", "pos", "id"])) == len(result.loci)

    before = {path: path.read_bytes() for path in out.iterdir()}
    text = vcf.read_text()
    header = "".join(line for line in text.splitlines(keepends=True) if line.startswith("#"))
    alike = "chr1\t1\t.\tA\tG\t.\t.\t.\tGT" + "\t0/1" * 51 + "\n"
    for name, content, cause in (
        ("cut.vcf", text[:-3], "cut short"),
        ("empty.vcf", "", "is empty"),
        ("ragged.vcf", text + alike[:-5] + "\n", "line 131"),
        ("polyploid.vcf", text + alike[:-1] + "/1\n", "bird50 has a polyploid"),
        ("alike.vcf", header + alike, "No locus is informative"),
    ):
        line = refusal(cli("run", write(name, content), *rest))
        assert name in line and cause in line
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_our_own_results_serve_as_known_indexes_and_frequencies(cli, given, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert cli("ancestry", *given(), *PARENTS, "-o", first).returncode == 0
    known = ("--hybrid-index", first / "individuals.csv", "--frequencies", first / "loci.csv")
    assert cli("ancestry", *given(), *known, "-o", second).returncode == 0
    first, second = jhz.load(first), jhz.load(second)
    assert second.individuals["h"].tolist() == pytest.approx(first.individuals["h"], abs=1e-5)
    both = second.loci.merge(first.loci, on="id")
    assert len(both) == len(second.loci) > 0.9 * len(first.loci)
    assert both["p0_x"].tolist() == pytest.approx(both["p0_y"], abs=1e-5)
