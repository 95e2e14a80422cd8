"""`jhz simulate`."""

from typing import Annotated, Any

import typer
from typer import Option

from jhz import progress
from jhz.cli.common import Out, Seed
from jhz.errors import InputError


def command(
    out: Out,
    demes: Annotated[int, Option(help="Demes in a chain between the two sources.")] = 12,
    deme_size: Annotated[int, Option(help="Adults in each deme.")] = 200,
    generations: Annotated[int, Option(help="Generations since contact.")] = 50,
    migration: Annotated[float, Option(help="Share of a deme born next door.")] = 0.1,
    spacing: Annotated[float, Option(help="Distance between demes.")] = 10.0,
    loci: Annotated[int, Option(help="SNPs, evenly spaced.")] = 3000,
    chromosomes: Annotated[int, Option(help="Number of chromosomes.")] = 10,
    morgans: Annotated[float, Option(help="Length of each chromosome.")] = 1.0,
    fst: Annotated[float, Option(help="Between the sources; 1 gives fixed differences.")] = 0.4,
    selection: Annotated[float, Option(help="s for each selected locus or pair.")] = 0.0,
    underdominant: Annotated[int, Option(help="Loci selected against mixed ancestry.")] = 0,
    epistatic: Annotated[int, Option(help="Incompatible pairs of loci.")] = 0,
    sampled: Annotated[int, Option(help="Individuals sampled from each deme.")] = 10,
    references: Annotated[int, Option(help="Individuals sampled from each source.")] = 10,
    classes: Annotated[
        str, Option(metavar="F1=10,BC0=10", help="Pedigree classes to add to the sample.")
    ] = "",
    depth: Annotated[float, Option(help="Mean read depth; 0 writes calls alone.")] = 8.0,
    genotype_error: Annotated[float, Option(help="Share of genotypes that are wrong.")] = 0.0,
    seed: Seed = 0,
) -> None:
    """Simulate a hybrid zone: a VCF, a sample table and the truth."""
    settings: dict[str, Any] = dict(locals()) | {"classes": _counts(classes)}
    del settings["out"]

    from jhz.simulate.zone import FILES, check_folder, simulate_zone

    check_folder(out)
    with progress.shown():
        zone = simulate_zone(**settings)
    zone.write(out)
    typer.echo(f"Simulated {loci:,} SNPs in {len(zone.samples):,} samples; parents west and east.")
    typer.echo(f"Files are in {out}: {', '.join(FILES)}.")


def _counts(text: str) -> dict[str, int]:
    try:
        pairs = (item.split("=") for item in text.split(",") if item.strip())
        return {name.strip(): int(count) for name, count in pairs}
    except ValueError:
        raise InputError(f"--classes takes a list like F1=10,BC0=10, not {text!r}.") from None
