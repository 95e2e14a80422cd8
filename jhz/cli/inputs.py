"""The arguments and options of every command that reads genotypes, declared once."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jhz.cli.common import option
from jhz.errors import InputError

if TYPE_CHECKING:
    from jhz.data import Data


@dataclass(frozen=True)
class Inputs:
    """What to read. Each field is an argument or option, and all but `parents` go to `jhz.read`."""

    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="GENOTYPES...",
            help="VCF, BCF, VCF Zarr, PLINK, beagle, mpgl, STRUCTURE, bgc, local ancestry or a "
            "table. Several files, such as one a chromosome, are one data set.",
        ),
    ]
    samples: Annotated[
        Path | None, option("Table with a sample and a population column.", "FILE")
    ] = None
    parents: Annotated[
        tuple[str, str] | None,
        option("The two source populations. Join several with commas: a,b c.", "P0 P1"),
    ] = None
    sample_column: Annotated[str | None, option("Header of the sample names.", "NAME")] = None
    population_column: Annotated[str | None, option("Header of the populations.", "NAME")] = None
    samples_in_order: Annotated[
        bool, option("Match the table's rows by order, not name.", None, "--samples-in-order")
    ] = False
    format: Annotated[
        str | None,
        option(
            "vcf, vcz, plink, beagle, mpgl, structure, bgc, rfmix, ancestry-hmm or table, if the "
            "contents do not show it.",
            "NAME",
        ),
    ] = None
    field: Annotated[
        str | None, option("Use PL, GL, AD, GP or GT, not each genotype's best.", "NAME")
    ] = None
    ancestry: Annotated[
        bool,
        option("The values count copies from the second source.", None, "--local-ancestry"),
    ] = False
    locus_map: Annotated[
        Path | None, option("chrom, pos and id, for a format without them.", "FILE", "--map")
    ] = None
    region: Annotated[
        list[str] | None, option("Keep only this region; may be repeated.", "CHROM[:FROM-TO]")
    ] = None
    min_qual: Annotated[float | None, option("Drop sites with a lower QUAL.", "Q")] = None
    keep_filtered: Annotated[
        bool, option("Keep sites that failed their FILTER.", None, "--keep-filtered")
    ] = False
    min_depth: Annotated[int | None, option("Mask genotypes with fewer reads.", "N")] = None
    max_depth: Annotated[int | None, option("Mask genotypes with more reads.", "N")] = None
    min_gq: Annotated[float | None, option("Mask genotypes with a lower GQ.", "Q")] = None
    max_sample_missing: Annotated[
        float | None, option("Drop samples that lack a larger share of loci.", "SHARE")
    ] = None
    max_missing: Annotated[
        float | None, option("Drop loci that a larger share of samples lack.", "SHARE")
    ] = None
    one_per_locus: Annotated[
        bool, option("Keep one SNP on each RAD locus.", None, "--one-per-locus")
    ] = False
    thin: Annotated[int | None, option("Keep SNPs at least this far apart.", "BASES")] = None

    def read(self) -> "Data":
        """Read the files. Refuses parents that the samples cannot be sorted into."""
        from jhz.io import read

        options = {field.name: getattr(self, field.name) for field in fields(self)}
        del options["parents"]
        data = read(options.pop("files"), **options)
        if self.parents:
            self._check_parents(data, self.parents)
        return data

    def _check_parents(self, data: "Data", parents: tuple[str, str]) -> None:
        from jhz.io.samples import UNASSIGNED

        table = data.samples
        if self.samples is None and (table["population"] == UNASSIGNED).all():
            raise InputError(
                f"{data.report['source']} does not say which population each sample is from; give "
                "a table of them with --samples."
            )
        names = {part.strip() for parent in parents for part in (parent, *parent.split(","))}
        if not table["population"].isin(names).any():
            for column in table.columns[2:]:
                if table[column][table[column].isin(names)].nunique() > 1:
                    raise InputError(
                        f"{self.samples}: {' and '.join(parents)} are in the column {column!r}, "
                        f"not among the populations; add --population-column {column!r}."
                    )


def read_lines(data: "Data", dropped: dict[str, int] | None = None) -> list[str]:
    """What was read, and what was dropped and why. `dropped` adds what a fit dropped later."""
    report = data.report
    origin = f" from {report['source']} ({report['format']})" if "source" in report else ""
    sites = report.get("sites", len(data.loci))
    used = _shares(report.get("fields", {}))
    lines = [f"Read {sites:,} sites × {len(data.samples):,} samples{origin}{used}."]
    if reasons := {k: n for k, n in (report.get("dropped", {}) | (dropped or {})).items() if n}:
        total = sum(reasons.values())
        lines.append(f"Dropped {total:,} sites: {_counts(reasons)}. Kept {sites - total:,}.")
    if masked := report.get("masked"):
        lines.append(f"Masked {sum(masked.values()):,} genotypes: {_counts(masked)}.")
    return lines


def _counts(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items())


def _shares(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    parts = [f"{name} ({n / total:.1%})" if n < total else name for name, n in counts.items()]
    return f", using {', '.join(parts)}" if parts else ""
