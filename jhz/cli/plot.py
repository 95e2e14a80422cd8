"""`jhz plot`."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jhz import progress
from jhz.cli.common import option
from jhz.errors import InputError, check_choice, listing

if TYPE_CHECKING:
    from jhz.data import Data

_CHOOSING = ("region", "thin", "one_per_locus", "max_missing", "max_sample_missing")
"""Filters that choose among loci or samples, a choice that the result has already made."""


def command(
    results: Annotated[Path, typer.Argument(help="A command's output folder, or a fit.nc.")],
    out: Annotated[
        Path | None,
        option("Where figures go; by default figures/ beside fit.nc.", "FOLDER", "--out", "-o"),
    ] = None,
    format: Annotated[
        list[str] | None, option("pdf (the default), svg or png; may be repeated.", "NAME")
    ] = None,
    figure: Annotated[
        list[str] | None, option("Draw only this figure; may be repeated.", "NAME")
    ] = None,
    locus: Annotated[
        list[str] | None,
        option(
            "Draw one locus (id or CHROM:POS), trait or pair with its data; may be repeated.",
            "NAME",
            "--locus",
            "--pair",
        ),
    ] = None,
    region: Annotated[
        str | None, option("Draw only this stretch of the genome.", "CHROM[:FROM-TO]")
    ] = None,
    genotypes: Annotated[
        list[Path] | None, option("For --locus, if the input has moved; may be repeated.", "FILE")
    ] = None,
    dpi: Annotated[int, typer.Option(help="Of PNG, and of dense layers in PDF and SVG.")] = 300,
) -> None:
    """Draw a result's figures, fit to print."""
    from jhz.overwrite import write_files
    from jhz.plot.canvas import FORMATS, offscreen, render
    from jhz.results import load

    formats = list(dict.fromkeys(name.lower().lstrip(".") for name in format or ["pdf"]))
    for name in formats:
        check_choice("format", name, FORMATS)
    result = load(results)
    out = out or (results if results.is_dir() else results.parent) / "figures"
    files: dict[str, bytes] = {}
    with warnings.catch_warnings(record=True) as caught, offscreen(), progress.shown():
        drawn = _figures(result, figure or [], region, everything=not locus)
        for stem, axes in (*drawn, *_loci(result, locus or [], genotypes)):
            while f"{stem}.{formats[0]}".casefold() in map(str.casefold, files):
                stem += "_"
            files |= {f"{stem}.{name}": render(axes, name, dpi) for name in formats}
    if not files:
        raise InputError(f"{results} has no figure to draw.")
    write_files(files, out)
    for message in dict.fromkeys(_advice(str(warning.message)) for warning in caught):
        typer.echo(f"Note: {message}")
    typer.echo(f"Figures are in {out}: {', '.join(files)}.")


def _advice(warning: str) -> str:
    if re.match("Glyph .* missing", warning):
        return (
            "The font lacks some letters of your names. Use --format svg, or name another "
            "font.family in matplotlibrc."
        )
    return warning


def _figures(
    result: Any, names: list[str], region: str | None, everything: bool
) -> Iterator[tuple[str, Any]]:
    """Each file's stem and axes. A figure that cannot be drawn is an error if it was named."""
    from jhz.plot.catalog import figures

    entries = figures(result)
    names = [name.lower().replace("-", "_") for name in names]
    for name in names:
        check_choice("figure", name, entries)
    along = [name for name, entry in entries.items() if entry.takes_region]
    chosen = dict.fromkeys(names or (along if region else entries if everything else ()))
    if region and not chosen.keys() & along:
        raise InputError("--region is for figures along the genome, and none of these is one.")
    for name in chosen:
        options = {"region": region} if region and name in along else {}
        try:
            yield (
                "_".join([name, *map(_safe, options.values())]),
                entries[name].function(result, **options),
            )
        except InputError as error:
            if names or len(chosen) == 1:
                raise
            typer.echo(f"Skipped {name}. {error}")


def _loci(result: Any, names: list[str], genotypes: list[Path] | None) -> Iterator[tuple[str, Any]]:
    from jhz import plot
    from jhz.plot.canvas import is_one_of
    from jhz.plot.locus import find_locus

    names = list(dict.fromkeys(names))
    if names and is_one_of(result, ("Clines",)):
        from jhz.plot.band import check_priors

        check_priors(result)
        rows = [find_locus(result.loci, name) for name in names]
        data = _read_again(result, rows, genotypes)
        for name, row in zip(names, rows, strict=True):
            yield f"cline_{_safe(name)}", plot.genomic_cline(result, row, data)
    elif genotypes:
        raise InputError("--genotypes is only for --locus, with a result of `jhz run`.")
    elif is_one_of(result, ("Geoclines",)):
        yield from ((f"cline_{_safe(name)}", plot.geographic_cline(result, name)) for name in names)
    elif is_one_of(result, ("Codivergence",)):
        yield from ((f"spectra_{_safe(name)}", plot.spectra(result, name)) for name in names)
    elif names:
        raise InputError("--locus and --pair need a result of `jhz run`, `geocline` or `sfs fit`.")


def _read_again(result: Any, rows: list[int], genotypes: list[Path] | None) -> "Data":
    """These loci, read as they were for the fit."""
    from jhz.io import read

    record = result.summary["input"]
    options = record.get("read") or {"source": record.get("source", "").split(", ")} | record.get(
        "filters", {}
    )
    options = {name: value for name, value in options.items() if name not in _CHOOSING}
    recorded = [Path(name) for name in options.pop("source")]
    files = genotypes or recorded
    if not genotypes and (lost := [path for path in files if not path.name or not path.exists()]):
        raise InputError(
            f"--locus reads the genotypes again, and cannot find {listing(lost)}; run it where the "
            "analysis ran, or give --genotypes."
        )
    if not Path(options.get("samples", "")).is_file():  # The result can stand in for the table.
        table = result.individuals
        options["samples"] = table[table.columns.intersection(["sample", "population", "sex"])]
        options |= {"sample_column": "sample", "population_column": "population"}
    places = result.loci.iloc[rows]
    if not places["chrom"].str.contains(r"^\.$|,").any():
        options["region"] = [f"{row.chrom}:{row.pos}" for row in places.itertuples()]
    return read(files, **options)


def _safe(name: str) -> str:
    """A user's text as part of a file's name."""
    return re.sub(r"[^\w.-]+", "_", name)[:60]
