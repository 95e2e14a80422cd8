"""Figures show the result's own numbers, and users' names as they were typed."""

import gzip
from contextvars import Context
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import beta

import jhz
from jhz import InputError, plot
from jhz.plot.band import locus_posterior
from jhz.plot.canvas import offscreen, render
from jhz.plot.chromosomes import Track
from jhz.plot.clines import INDEXES, ancestry_curves
from jhz.plot.style import BLUE, VERMILION, plain
from jhz.wording import interval
from tests.plot import examples
from tests.plot.examples import EAST, SCRIPT, WEST, texts


@pytest.fixture(autouse=True)
def without_pyplot():
    with offscreen():
        yield


def dots(ax, **look):
    """The points of every marked line that has these properties."""
    lines = [line for line in ax.lines if line.get_marker() not in ("None", "|")]
    chosen = [x for x in lines if all(getattr(x, f"get_{k}")() == v for k, v in look.items())]
    return np.concatenate([line.get_xydata() for line in chosen])


def curve(ax):
    return next(x for x in ax.lines if x.get_color() == BLUE and x.get_linewidth() > 1).get_data()


def test_a_new_figure_is_pyplots_and_given_axes_keep_their_style(tmp_path):
    import matplotlib.pyplot as plt

    before = dict(plt.rcParams.find_all("^(font|axes|pdf|svg)"))
    ax = Context().run(plot.triangle, examples.ancestry())  # Outside `offscreen`.
    assert plt.gcf() is ax.figure and ax.xaxis.label.get_size() == 8
    own = plt.subplots()[1]
    assert plot.triangle(examples.ancestry(), ax=own) is own and own.xaxis.label.get_size() == 10
    plt.close("all")
    plot.save(ax, tmp_path / "a.SVG")
    assert "Random mating" in texts((tmp_path / "a.SVG").read_bytes())
    assert dict(plt.rcParams.find_all("^(font|axes|pdf|svg)")) == before


def test_the_triangle_holds_every_sample_once():
    fit = examples.ancestry()
    expected = fit.individuals[["h", "q10"]].to_numpy()
    for by in ("class", "population"):
        assert sorted(map(tuple, dots(plot.triangle(fit, by=by)))) == sorted(map(tuple, expected))


def test_each_sample_lies_above_its_populations_name():
    fit = examples.ancestry()
    ax = plot.hybrid_indexes(fit)
    x, h = dots(ax).T
    labels = np.array([label.get_text() for label in ax.get_xticklabels()])
    drawn = pd.Series(labels[np.abs(x[:, None] - ax.get_xticks()).argmin(1)], h).sort_index()
    assert list(drawn) == [plain(name) for name in fit.individuals.sort_values("h")["population"]]


def test_names_stay_text():
    fit = examples.clines()
    shown = texts(render(plot.triangle(fit, by="population"), "svg", 72))
    assert {f"{WEST} (10)", f"{EAST} (10)", f"(0 = {WEST}, 1 = {EAST})"} <= set(shown)
    few = replace(fit, individuals=fit.individuals[8:14].replace({"sample": {SCRIPT: "a\x01\\$"}}))
    assert "a \\$" in texts(render(plot.hybrid_indexes(few), "svg", 72))
    assert "$1$" in texts(render(plot.genome(fit), "svg", 72))
    assert {"_$falls$", SCRIPT} <= set(
        texts(render(plot.center_width(examples.geoclines()), "svg", 72))
    )


def test_curves_are_the_likelihoods():
    center, gradient = np.array([0.2, 0.5, 0.9]), np.array([0.3, 1, 8])
    expected = jhz.clines.cline(np.log10(gradient)[:, None], logit(center)[:, None], INDEXES)
    assert ancestry_curves(center, gradient) == pytest.approx(np.asarray(expected), abs=2e-4)


def test_outliers_are_marked_where_they_are():
    fit = examples.clines()
    row = fit.loci.iloc[6]
    assert dots(plot.center_gradient(fit), color=VERMILION).tolist() == [[row["center"], 3]]
    top, _ = plot.genome(fit, region=row["chrom"])
    assert dots(top, color=VERMILION).tolist() == [[row["pos"], 3]]
    assert len(dots(top)) == (fit.loci["chrom"] == row["chrom"]).sum()


def test_a_crowd_is_thinned_but_keeps_its_extremes_and_its_count():
    fit = examples.enlarged(200_000)
    fit.loci.loc[123_456, "gradient"] = 0.05
    drawn = dots(plot.genome(fit)[0])
    assert len(drawn) < 60_000 and drawn[:, 1].min() == 0.05
    assert plot.center_gradient(fit).collections[0].get_array().sum() == 200_000


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 10**10)), min_size=1))
def test_chromosomes_keep_their_distances_and_never_overlap(places):
    chrom, pos = map(np.array, zip(*places, strict=True))
    track = Track.of(chrom, pos)
    for k, name in enumerate(track.names):
        x = track.x[chrom == name]
        assert np.diff(x) == pytest.approx(np.diff(pos[chrom == name]), abs=1e-3)
        assert track.edges[k] < x.min() <= x.max() < track.edges[k + 1]


def test_loci_with_no_map_go_in_order():
    for chrom in (np.arange(200).astype(str), np.full(200, ".")):
        assert Track.of(chrom, np.full(200, 37)).x.tolist() == list(range(1, 201))


def test_the_band_agrees_with_the_fits_own_draws():
    def band(fit, index):
        draws = locus_posterior(fit, index, examples.zone()[1])[2]
        p0, p1 = draws["p0"][:, None], draws["p1"][:, None]
        fitted = p0 + (p1 - p0) * ancestry_curves(draws["center"], draws["gradient"])
        return np.quantile(fitted, [0.025, 0.5, 0.975], axis=0)

    kept = examples.clines_with_draws()
    for index in (kept.loci["gradient"].idxmax(), kept.loci["center"].idxmin()):
        assert band(examples.clines(), index) == pytest.approx(band(kept, index), abs=0.025)


def test_one_locus_rises_through_its_data_whichever_allele_was_counted():
    fit = examples.clines_with_draws()
    ax = plot.genomic_cline(
        fit, int((fit.loci["p1"] - fit.loci["p0"]).idxmin()), examples.zone()[1]
    )
    h, frequency = dots(ax, markerfacecolor="white").T
    assert frequency[0] < 0.15 and frequency[-1] > 0.85
    assert np.abs(frequency - np.interp(h, *curve(ax))).mean() < 0.12


def test_a_geographic_cline_passes_through_its_sites():
    fit = examples.geoclines()
    ax = plot.geographic_cline(fit, "_$falls$")
    x, p = dots(ax).T
    assert p == pytest.approx(1 - fit.observed["count"][0].to_numpy() / 200)
    assert p == pytest.approx(np.interp(x, *curve(ax)), abs=0.09)
    ends = ax.lines[0].get_ydata()[:2]
    assert ends == pytest.approx(beta(200 * p[0] + 0.5, 200.5 - 200 * p[0]).interval(0.95))
    ax = plot.geographic_cline(examples.traits(), "wing")
    x, wing = dots(ax).T
    assert wing == pytest.approx(np.interp(x, *curve(ax)), abs=1.2)


def test_hzars_tails_are_drawn():
    fit = examples.geoclines()
    tail = {"center": 50.0, "width": 20.0, "left": 0.1, "right": 0.9, "delta_right": 5.0}
    table = fit.clines.assign(**tail, tau_right=0.2, delta_left=np.nan, tau_left=np.nan)
    x, y = curve(plot.geographic_cline(replace(fit, clines=table), SCRIPT))
    tailed = 1 - np.exp(-0.2 * 4 * (x - 55) / 20 / (1 + np.exp(-1))) / (1 + np.e)
    assert y == pytest.approx(0.1 + 0.8 * np.where(x > 55, tailed, 1 / (1 + np.exp(-(x - 50) / 5))))


def test_admixture_is_drawn_on_its_scales():
    fit = examples.admixture()
    bars = plot.admixture_fractions(fit).patches
    assert [bar.get_height() for bar in bars] == list(fit.predictive["observed"])
    assert [bar.get_center()[0] for bar in bars] == pytest.approx(np.linspace(0, 1, 13))
    ((x, y),) = dots(plot.admixture_simplex(fit), marker="+")
    b, h = (fit.posterior[name].mean().item() for name in "bh")
    assert (x, y) == pytest.approx((b + h / 2, h * np.sin(np.pi / 3)))
    for ax in plot.admixture_posterior(fit):
        for density, edges, _ in (steps.get_data() for steps in ax.patches):
            assert density @ np.diff(edges) == pytest.approx(1)


def test_times_are_scaled_and_break_at_gaps():
    fit = examples.coalhmm()
    ax = plot.segments(fit)[0]
    size = {"1,000": 1e3, "million": 1e6}[ax.get_ylabel().split("(")[1].split()[0]]
    assert sorted(dots(ax)[:, 1] * size * 1e-8) == pytest.approx(sorted(fit.segments["split_time"]))
    x, y = plot.coalescence_times(fit, region="_$a$").lines[0].get_data()
    (gap,) = np.flatnonzero(np.isnan(y))
    assert (x[gap - 1], x[gap + 1], y[0] * size * 1e-8) == pytest.approx(
        (30_000, 40_000, fit.decoded["time"][0].item())
    )


def test_spectra_and_their_checks_lie_the_right_way_round():
    fit = examples.codivergence()
    axes = plot.spectra(fit, SCRIPT)[0]
    seen, _, residual = (ax.collections[0].get_array() for ax in axes)
    pair = fit.spectra.sel(pair=SCRIPT)
    assert axes[0].get_xlim() == (-0.5, 6.5) and seen[1, 0] == pair["observed"][1, 0]
    pearson = ((pair["observed"] - pair["expected"]) / pair["expected"] ** 0.5).to_numpy()
    assert residual.compressed() == pytest.approx(pearson[~seen.mask], abs=0.4)
    assert [bar.get_height() for bar in plot.zeta(fit).patches] == list(fit.zeta["posterior"])
    cells = {text.get_position(): text.get_text() for text in plot.confusion(fit).texts}
    assert cells == {(0.5, 0.5): "1", (0.5, 1): "2", (1, 1): "5"}
    ax = plot.pair_estimates(fit)
    assert [label.get_text() for label in ax.get_yticklabels()] == [SCRIPT, plain("_$r$")]
    assert dots(ax, color=BLUE)[:, 0] == pytest.approx([5e4, 2e5], rel=0.2)


def test_what_cannot_be_drawn_is_refused_plainly():
    clines, data = examples.clines(), examples.zone()[1]
    others = replace(data, samples=data.samples.assign(sample="x" + data.samples["sample"]))
    wide = replace(
        examples.admixture(), predictive=pd.DataFrame({"count": range(201)}), fractions=None
    )
    for words, draw in {
        "class Clines, not Ancestry": lambda: plot.genome(examples.ancestry()),
        "2 panels": lambda: plot.genome(clines, ax=plot.triangle(clines)),
        "Nothing lies in 'chr99'": lambda: plot.genome(clines, region="chr99"),
        "Did you mean 'population'": lambda: plot.triangle(clines, by="populations"),
        "other names": lambda: plot.genomic_cline(clines, 0, others),
        "priors.*again": lambda: plot.genomic_cline(replace(clines, frequency_prior=None), 0, data),
        "sites' data.*again": lambda: plot.geographic_panels(
            replace(examples.geoclines(), observed=None)
        ),
        "ranges of counts": lambda: plot.admixture_fractions(wide),
        "--decode": lambda: plot.coalescence_times(replace(examples.coalhmm(), decoded=None)),
    }.items():
        with pytest.raises(InputError, match=words):
            draw()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((208.64, 207.1, 210.2), "208.6 (207.1 to 210.2)"),
        ((-0.0123, -0.02, 0.004), "−0.012 (−0.020 to 0.004)"),
        ((3.51e6, 2.44e6, 4.39e6), "3,500,000 (2,400,000 to 4,400,000)"),
        ((2e-8, 1e-8, 3e-8), "2e-08 (1e-08 to 3e-08)"),
        ((0.25, 0.25, 0.25), "0.25"),
        ((np.nan, np.nan, np.nan), ""),
    ],
)
def test_intervals_in_words(values, text):
    assert interval(*values) == text


def test_the_command_writes_each_format_and_replaces_only_its_own(cli, tmp_path):
    examples.ancestry().write(tmp_path)
    flags = "--figure", "triangle", "--format", "pdf", "--format", "SVG", "--format", "png"
    assert cli("plot", tmp_path, *flags).returncode == 0
    first = {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()}
    assert first["triangle.pdf"].startswith(b"%PDF") and b"/Type3" not in first["triangle.pdf"]
    assert first["triangle.png"].startswith(b"\x89PNG")
    assert "Random mating" in texts(first["triangle.svg"])
    assert cli("plot", tmp_path / "fit.nc", *flags).returncode == 0
    assert {path.name: path.read_bytes() for path in (tmp_path / "figures").iterdir()} == first

    (tmp_path / "figures/triangle.svg").write_text("mine")
    done = cli("plot", tmp_path, *flags)
    assert done.returncode == 1 and "triangle.svg, edited or not from" in done.stderr
    assert (tmp_path / "figures/triangle.svg").read_text() == "mine"


def test_the_command_reads_a_locus_again(cli, tmp_path):
    fit, (vcf, data) = examples.clines(), examples.zone()
    fit.save(tmp_path / "fit.nc")
    row = fit.loci.iloc[6]
    flags = "--locus", f"{row['chrom']}:{row['pos']}", "--format", "svg"
    expected = render(plot.genomic_cline(fit, 6, data), "svg", 300)
    assert cli("plot", tmp_path, *flags).returncode == 0
    (path,) = (tmp_path / "figures").iterdir()
    assert (path.name, path.read_bytes()) == (f"cline__1_{row['pos']}.svg", expected)

    for record in ({"read": {"source": ["gone.vcf"], "samples": "gone.csv"}}, {"read": None}):
        replace(fit, summary=fit.summary | {"input": record}).save(tmp_path / "fit.nc")
        assert "--genotypes" in cli("plot", tmp_path, *flags).stderr
    path.unlink()
    assert cli("plot", tmp_path, *flags, "--genotypes", vcf).returncode == 0
    assert path.read_bytes() == expected


def test_a_locus_whose_genotypes_have_changed_is_refused(cli, tmp_path):
    fit, (vcf, data) = examples.clines(), examples.zone()
    fit.save(tmp_path / "fit.nc")
    name, lines = fit.loci["id"][6], gzip.decompress(vcf.read_bytes()).decode().splitlines()
    flags = "--locus", name, "--genotypes", (copy := tmp_path / "copy.vcf")
    copy.write_text("\n".join([*lines, ""]))
    assert cli("plot", tmp_path, *flags).returncode == 0
    index = next(k for k, line in enumerate(lines) if f"\t{name}\t" in line)
    fields = lines[index].split("\t")
    fields[40] = "./."
    lines[index] = "\t".join(fields)
    copy.write_text("\n".join([*lines, ""]))
    done = cli("plot", tmp_path, *flags)
    assert done.returncode == 1 and f"genotypes of {name} in {copy} have changed" in done.stderr

    reordered = replace(data, likelihoods=data.likelihoods[:, ::-1], samples=data.samples[::-1])
    assert plot.genomic_cline(fit, 6, reordered).get_title("left").startswith(name)
    with pytest.raises(InputError, match="have changed"):
        plot.genomic_cline(fit, 6, replace(reordered, samples=data.samples))


def test_a_locus_of_a_result_without_checksums_is_drawn_with_a_note(cli, tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    flags = "--locus", "snp2", "--genotypes", stored / "0.2.0/simulation/zone.vcf.gz"
    done = cli("plot", stored / "format-2/clines", *flags, "-o", tmp_path)
    assert "Note: This result has no checksums" in done.stdout
    assert (tmp_path / "cline_snp2.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_skips_or_refuses_in_one_line(cli, tmp_path):
    replace(examples.geoclines(), observed=None).save(tmp_path / "fit.nc")
    for words, flags in {
        "sites' data": ("--figure", "geographic-panels"),
        "Did you mean 'center_width'": ("--figure", "centre_width"),
        "no format 'jpg'": ("--format", "jpg"),
        "--region is for": ("--region", "chr1"),
        "dots an inch": ("--dpi", 100_000),
        "not a folder": ("--figure", "center_width", "-o", tmp_path / "fit.nc"),
    }.items():
        done = cli("plot", tmp_path, *flags)
        assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "figures").exists()
    done = cli("plot", tmp_path, "--format", "svg")
    assert "Skipped geographic_panels" in done.stdout and "center_width.svg" in done.stdout
