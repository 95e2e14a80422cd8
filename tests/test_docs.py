"""The manual's examples run as they are written, on small files of the names that they use."""

import gzip
import re
import shlex
import shutil
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import typer
from markdown_it import MarkdownIt

import jhz
from benchmarks import coalhmm_data, everything, writers
from jhz.cli import app
from jhz.simulate import simulate_counts, simulate_zone
from jhz.simulate.admixture import admixed_ancestry
from jhz.simulate.reads import write_vcf

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
NOT_RUN = ("uv ", "make ", "source ", "python -m benchmarks.")
SMALL_ZONE = {"loci": 300, "fst": 0.6, "generations": 50}
DISTANCES = np.arange(14) * 10


class Example(NamedTuple):
    """A line of `sh`, a block of `python`, a file to `save` as `name`, or what `sh` `prints`."""

    kind: str
    text: str
    runs: bool = True
    name: str = ""


def examples(page):
    tokens = MarkdownIt().parse(PAGES[page].read_text())
    for before, block in pairwise(token for token in tokens if token.content):
        if block.type != "fence":
            continue
        runs = not before.content.startswith("<!-- not run:")
        if block.info == "sh":
            for line in filter(None, block.content.replace("\\\n", " ").splitlines()):
                yield Example("sh", line, runs and not line.startswith(NOT_RUN))
        elif block.info == "python":
            yield Example("python", block.content, runs)
        elif saved := re.search(r"as\s`(\S+)`:$", before.content):
            yield Example("save", block.content, name=saved[1])
        elif before.content.endswith("prints:"):
            yield Example("prints", block.content)


@pytest.fixture
def follow(tmp_path, monkeypatch, cli):
    """Do what a page says, in an empty folder, and return the names that its Python defined."""

    def follow(page, **names):
        printed = ""
        for example in (example for example in examples(page) if example.runs):
            if example.kind == "sh":
                program, *arguments = shlex.split(example.text, comments=True)
                assert program == "jhz", f"Mark this as not run: {example.text}"
                done = cli(*everything.expanded(arguments))
                assert done.returncode == 0, f"{example.text}\n{done.stderr}"
                printed = done.stdout
            elif example.kind == "python":
                exec(compile(example.text, PAGES[page].name, "exec"), names)
            elif example.kind == "save":
                Path(example.name).write_text(example.text)
            else:
                assert example.text in printed
        return names

    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield follow
    plt.close("all")


@pytest.fixture(scope="module")
def zone():
    zone = simulate_zone(**SMALL_ZONE, migration=0.3)
    zone.samples["wing"] = 60 + 5 * zone.individuals["h"] + np.random.default_rng(0).random(140)
    return zone


@pytest.fixture(scope="module")
def fitted(zone, tmp_path_factory):
    """What a page may take from the README, and the folder of the zone's files."""
    zone.write(folder := tmp_path_factory.mktemp("zone"))
    data = jhz.read(folder / "zone.vcf.gz", samples=folder / "samples.csv")
    ancestry = jhz.fit_ancestry(data, parents=("west", "east"))
    results = {"data": data, "ancestry": ancestry, "clines": jhz.fit_clines(data, ancestry)}
    return {"jhz": jhz, "jax": jax, "np": np, "pd": pd} | results, folder


def by_source(zone, *names):
    """The columns of the first source, the second and the hybrids, under those names."""
    source = zone.samples["population"].map({"west": 0, "east": 1}).fillna(2)
    return {name: np.flatnonzero(source == index) for index, name in enumerate(names)}


def bgc_files(zone):
    for name, columns in by_source(zone, "P0.txt", "P1.txt", "admixed.txt").items():
        part = writers.Sequenced(zone.observations[:, columns], zone.loci, zone.samples)
        writers.bgc(part, Path())[0].rename(name)
    zone.loci[["chrom", "pos"]].to_csv("genetic_map.txt", sep="\t", index=False)


def other_programs_files(zone):
    for name, columns in by_source(zone, "P0.csv", "P1.csv", "hybrids.csv").items():
        matrix = pd.DataFrame(zone.genotypes[:, columns].T, range(1, len(columns) + 1))
        matrix.rename(columns=lambda column: f"V{column + 1}").to_csv(name)

    copies = np.stack([zone.genotypes.T > 0, zone.genotypes.T > 1], 1).reshape(-1, len(zone.loci))
    samples = zone.samples.replace({"west": "Oslo", "east": "Lesina"})
    samples.loc[:4, "population"] = "Kralove"
    labels = pd.MultiIndex.from_frame(
        samples[["sample", "population"]], names=["INDLABEL", "POPID"]
    )
    pd.DataFrame(copies + 1, labels.repeat(2), zone.loci["id"]).to_csv("gghybrid.csv")

    share = simulate_counts(DISTANCES, 60, 30)["count"] / 40
    sites = {"distance": DISTANCES, "ada.A": share, "ada.B": 1 - share, "ada.nSamples": 40}
    pd.DataFrame(sites).to_csv("hzar.csv", index=False)


def transect_files(zone):
    simulate_counts(DISTANCES, [55, 60, 70], 30).to_csv("counts.csv", index=False)


def admixture_files(zone):
    counts = admixed_ancestry([0.1, 0.2, 0.7], 500, 6).sum(0)
    pd.DataFrame({"sample": range(500), "count": counts}).to_csv("counts.csv", index=False)


def genome_files(zone):
    length = 100_000
    (contig,) = coalhmm_data.simulate(coalhmm_data.HUMAN_LIKE, 1, length, piece=length).contigs
    coalhmm_data.write_fasta(contig, Path("pair.fa"))
    rows = zip(("hg18", "panTro2"), coalhmm_data.letters(contig), strict=True)
    block = "".join(f"s {name}.chr1 0 {length} + {length} {row.decode()}\n" for name, row in rows)
    with gzip.open("apes.maf.gz", "wt") as file:
        file.write(f"##maf version=1\na score=0\n{block}")
    loci = pd.DataFrame({"chrom": "chr1", "pos": contig.differences + 1, "id": "."})
    write_vcf(Path("calls.vcf.gz"), np.tile([0, 2], (len(loci), 1)), loci, ["west1", "east1"])
    Path("callable.bed").write_text(f"chr1\t0\t{length}\n")


FILES = {
    "input": bgc_files,
    "coming-from": other_programs_files,
    "geographic-clines": transect_files,
    "admixture": admixture_files,
    "coalhmm": genome_files,
}
# Where a function's defaults take many seconds, it runs with these settings instead.
QUICKER = {
    "jhz.coalhmm.fit_coalhmm": {"model": "i", "rate_classes": 1, "correct": False},
    "jhz.simulate.simulate_zone": SMALL_ZONE,
    "jhz.simulate.zone.simulate_zone": SMALL_ZONE,
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != "tutorial" and any(e.runs for e in examples(page))]
)
def test_a_pages_examples_run(page, follow, zone, fitted, monkeypatch):
    names, folder = fitted
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    if page in FILES:
        FILES[page](zone)
    for name, settings in QUICKER.items():
        real = resolve_name(name)
        monkeypatch.setattr(name, lambda *a, real=real, s=settings, **k: real(*a, **k | s))
    if page != "figures":  # A report takes longer than most of these fits, and has its own tests.
        monkeypatch.setattr("jhz.report.write_report", lambda result, path: Path(path).touch())
    follow(page, **names)


def test_the_tutorial_finds_what_it_says(follow, real_data):
    shutil.copy(real_data / "marsh-wren/unlinked.filtered.vcf.gz", "wrens.vcf.gz")
    shutil.copy(real_data / "marsh-wren/samples.with.qvalues.plus.song.info.csv", "birds.csv")
    names = follow("tutorial")
    birds, loci = names["birds"], names["clines"].loci
    assert names["agreement"] > 0.995
    assert (birds["class"] == "F1").sum() == 9
    assert set(birds.query("h < 0.15 and not reference")["class"]) == {"other"}
    assert loci["outlier"].sum() <= 3
    assert 24 <= loci["differs_from_average"].sum() < 100
    clearest = loci.loc[loci["outlier_prob"].idxmax()]
    assert (clearest["chrom"], clearest["pos"]) == ("7063", 19)
    assert clearest["gradient_hi"] < 1
    assert pd.read_csv("transect/traits.csv")["center"].tolist() == pytest.approx([300] * 2, abs=50)
    for name in ("out/report.html", "out/figures/triangle.pdf", "wrens.pdf"):
        assert Path(name).is_file()


@pytest.mark.parametrize("page", PAGES)
def test_examples_that_cannot_run_here_still_parse(page):
    for example in (example for example in examples(page) if not example.runs):
        if example.kind == "python":
            compile(example.text, page, "exec")
        elif example.text.startswith("jhz "):
            command, words = typer.main.get_command(app), shlex.split(example.text, True)[1:]
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("jhz", words)


@pytest.mark.parametrize("page", PAGES)
def test_the_benchmarks_that_a_page_names_exist(page):
    names = re.findall(r"-m\s(benchmarks\.\w+)", PAGES[page].read_text())
    assert [name for name in names if not find_spec(name)] == []


def test_the_table_of_timings_has_a_row_for_every_command(capsys):
    timed = {feature.shell.split()[0] for feature in everything.FEATURES.values()}
    assert timed >= set(typer.main.get_command(app).commands)
    everything.main(["help"])
    assert re.search(r"shell / Python\n +help +\d", capsys.readouterr().out)
