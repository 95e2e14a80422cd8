"""`jhz sfs build`, `priors`, `table` and `fit`."""

from copy import copy
from dataclasses import dataclass, fields, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from jhz import progress
from jhz.cli.cache import cache_compiled_code
from jhz.cli.common import (
    Level,
    Out,
    Scheduler,
    Seed,
    analyse,
    find_paths,
    gathering,
    option,
)
from jhz.cli.inputs import Inputs, read_lines
from jhz.errors import InputError, listing
from jhz.overwrite import check_directory, check_overwrite
from jhz.wording import interval

if TYPE_CHECKING:
    import pandas as pd

    from jhz.sfs import Codivergence

group = typer.Typer(
    help="Ask whether pairs of populations split together, from their joint spectra.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Spec = Annotated[Path | None, option("The priors; `jhz sfs priors` prints a start.", "TOML")]
Preset = Annotated[str | None, option("weak, secondary-contact or fixed-time, for --spec.", "NAME")]
Genotypes: Any = make_dataclass(
    "Genotypes",
    [
        (f.name, f.type, f)
        for f in map(copy, fields(Inputs))
        if f.name not in ("parents", "ancestry")
    ],
)
"""The options that read genotypes, less those about two parents."""


@group.command()
@gathering
def build(
    *,
    out: Annotated[Path, option("The dadi file to write.", "FILE.fs", "--out", "-o")],
    populations: Annotated[
        tuple[str, str] | None,
        option("The pair, unless there are only two. Join several with commas.", "P0 P1"),
    ] = None,
    project: Annotated[
        tuple[int, int] | None,
        option("Haploids from each; by default, the sizes that keep most SNPs.", "N0 N1"),
    ] = None,
    ancestral: Annotated[
        str | None,
        option("Do not fold: ref, or an outgroup that shows the ancestral allele.", "NAME"),
    ] = None,
    sites: Annotated[
        float | None, option("Bases surveyed, so that monomorphic sites are counted.", "N")
    ] = None,
    block: Annotated[
        int, Option(metavar="BASES", help="SNPs in different blocks count as unlinked.")
    ] = 1_000_000,
    genotypes: Genotypes,
) -> None:
    """Make a pair's joint spectrum from a VCF, or other genotypes, and a sample table."""
    from jhz.sfs import build

    _check_output(out)
    with progress.shown():
        data = Inputs(**vars(genotypes)).read()
    known = list(data.samples["population"].unique())
    pair = populations or [name for name in known if name != ancestral]
    if len(pair) != 2:
        raise InputError(
            f"The samples are from {listing(known)}; name the pair with --populations, and give "
            "each sample's population with --samples."
        )
    alleles = build.count_alleles(data, pair, ancestral)
    advice = build.projection_advice(alleles)
    spectrum = build.from_alleles(alleles, project, build.surveyed(data, sites), block)
    spectrum.write(out)
    lines = [*read_lines(data), *_advice(advice)]
    lines += [f"Note: {note}" for note in data.report.get("notes", ())]
    lines.append(
        f"Wrote {out}: {' and '.join(pair)}, {spectrum.described()}. Linkage inflates its variance "
        f"{spectrum.linkage:.1f} times, which `jhz sfs fit` allows for."
    )
    typer.echo("\n".join(lines))


def _check_output(out: Path) -> None:
    if out.suffix.lower() != ".fs" or out.is_dir():
        raise InputError(f"{out} is not the name of a spectrum; give a file that ends in .fs.")
    check_directory(out.parent)
    check_overwrite(out.parent, [out.name])


def _advice(advice: "pd.DataFrame") -> list[str]:
    lines = ["SNPs kept at each projection (haploids: SNPs; * keeps most):"]
    for name, table in advice.groupby("population", sort=False):
        step = 2 * (1 + len(table) // 20)
        shown = table[(table["haploids"] % step == 0) | table["chosen"]].itertuples()
        sizes = (f"{row.haploids}: {row.snps:,.0f}{'*' * row.chosen}" for row in shown)
        lines.append(f"  {name}  {'; '.join(sizes)}")
    return lines


@group.command()
def priors(
    preset: Annotated[
        str, typer.Argument(metavar="PRESET", help="weak, secondary-contact or fixed-time.")
    ] = "weak",
) -> None:
    """Print a preset's priors, to save and edit."""
    typer.echo(_priors(None, preset).read_text(encoding="utf-8"), nl=False)


def _priors(spec: Path | None, name: str | None) -> Path:
    from jhz.sfs.priors import preset

    if (spec is None) == (name is None):
        raise InputError("Give the priors with either --spec priors.toml or --preset NAME.")
    return spec or preset(str(name))


@group.command()
def table(
    *,
    out: Annotated[Path, option("Where the table goes.", "FOLDER", "--out", "-o")],
    spec: Spec = None,
    preset: Preset = None,
    pairs: Annotated[int, option("How many pairs the data have.", "N")],
    snps: Annotated[int, option("Unlinked SNPs in the smallest spectrum.", "N")],
    haploids: Annotated[tuple[int, int], Option(metavar="N0 N1", help="From each population.")] = (
        10,
        10,
    ),
    folded: Annotated[bool, Option("--folded/--unfolded", help="As the spectra are.")] = True,
    rows: Annotated[int, Option(metavar="N", help="Draws from the priors.")] = 100_000,
    seed: Seed = 0,
    scheduler: Scheduler = None,
) -> None:
    """Simulate a reference table for `jhz sfs fit --table`. Run it again to resume."""
    from jhz.infer.workers import connected
    from jhz.sfs import make_table

    design: dict[str, Any] = {"pairs": pairs, "snps": snps, "haploids": haploids, "folded": folded}
    source = _priors(spec, preset)
    cache_compiled_code()
    with progress.shown(), connected(scheduler) as client:
        made = make_table(out, source, **design, rows=rows, seed=seed, client=client)
    size = made.path.stat().st_size / 1e6
    typer.echo(f"{made.path} holds {rows:,} rows of {pairs} pairs ({size:,.0f} MB).")


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `jhz.fit_sfs`."""

    method: Annotated[
        str, Option(help="fast or nuts (the likelihood), or the paper's abc or forest.")
    ] = "fast"
    project: Annotated[
        tuple[int, int] | None,
        option("Haploids from each population; by default 10, or as many as all have.", "N0 N1"),
    ] = None
    fold: Annotated[bool, option("Fold any unfolded spectra.", None, "--fold")] = False
    linkage: Annotated[
        float | None,
        option("How many times linked SNPs inflate the variance; at most the SNPs a locus.", "K"),
    ] = None
    validate: Annotated[
        int, Option(metavar="N", help="Simulations on which to test the method; 0 for none.")
    ] = 120
    table: Annotated[
        Path | None, option("Use this reference table, or make and keep it here.", "FOLDER")
    ] = None
    rows: Annotated[int | None, option("Rows of a new table; by default 100,000.", "N")] = None
    normalise: Annotated[
        str | None, option("For abc, divide the ajSFS by none, variance or sd.", "NAME")
    ] = None
    level: Level = 0.95
    seed: Seed = 0


@group.command()
@gathering
def fit(
    *,
    files: Annotated[
        list[Path], typer.Argument(metavar="SPECTRA...", help="A .fs or .obs file for each pair.")
    ],
    out: Out,
    spec: Spec = None,
    preset: Preset = None,
    settings: Settings,
    scheduler: Scheduler = None,
) -> None:
    """Estimate the share (zeta) of pairs that split together, and which they are."""
    source = _priors(spec, preset)

    from jhz.sfs import Codivergence, fit_sfs

    def fitted() -> tuple[Codivergence, list[str]]:
        result = fit_sfs(files, source, **vars(settings))
        return result, _lines(result)

    analyse(Codivergence, out, settings, fitted, find_paths(files, source), scheduler)


def _lines(result: "Codivergence") -> list[str]:
    counts, settings = result.summary["counts"], result.summary["settings"]
    first, second = settings["haploids"]
    lines = [
        f"Fitted {counts['pairs']} pairs with {counts['snps']:,} SNPs in all, at "
        f"{first} × {second} haploids, by the {settings['method']} method."
    ]
    if not result.summary["answered"]:
        return [*lines, "No answer: the priors cannot produce these data."]
    lines.append(f"With {100 * settings['level']:g}% intervals:")
    for name, value, lo, hi in result.parameters.itertuples(index=False):
        if name == "zeta" or name.startswith("pulse"):
            meaning = f"  the share of pairs in a pulse of {settings['shared']}" * (name == "zeta")
            lines.append(f"  {name} = {interval(value, lo, hi)}{meaning}")
    if result.pairs["shared_prob"].notna().any():
        shares = (f"{row.pair} {row.shared_prob:.2f}" for row in result.pairs.dropna().itertuples())
        lines.append(f"Probability of being in a pulse: {', '.join(shares)}.")
    scores = () if result.validation is None else result.validation.itertuples()
    for zeta in (row for row in scores if row.parameter == "zeta"):
        lines.append(
            f"On {zeta.datasets} simulated data sets, zeta had r = {zeta.r:.2f} and RMSE "
            f"{zeta.rmse:.2f}, and {zeta.coverage:.0%} of its intervals held the truth."
        )
    return lines
