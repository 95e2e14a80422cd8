"""`jhz geocline`."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from jhz.cli.ancestry import AncestryOptions
from jhz.cli.common import Out, analyse, find_paths, gathering, option
from jhz.cli.inputs import Inputs, read_lines
from jhz.errors import InputError
from jhz.wording import center_and_width, with_interval

if TYPE_CHECKING:
    from jhz.clines.geographic import Geoclines


@dataclass(frozen=True)
class GeoclineOptions:
    """The keyword arguments of `jhz.fit_geoclines`."""

    model: Annotated[str, option("default (hierarchical), hzar or linear.", "NAME")] = "default"
    hzar_model: Annotated[
        str | None, option("Report this one of hzar's, such as fixed-none.", "ENDS-TAILS")
    ] = None
    traits: Annotated[
        list[str] | None, option("Fit a cline to this column; may be repeated.", "NAME", "--trait")
    ] = None
    distance_column: Annotated[str | None, option("Header of the distances.", "NAME")] = None
    site_column: Annotated[str | None, option("Header of the sites' names.", "NAME")] = None
    sites: Annotated[Path | None, option("Each site's distance or coordinates.", "FILE")] = None
    transect: Annotated[
        tuple[float, float, float, float] | None,
        option("The line to project coordinates on.", "LAT LON LAT LON"),
    ] = None
    tests: Annotated[bool, option("Test for one centre and for one width.")] = True


@gathering
def command(out: Out, own: GeoclineOptions, options: AncestryOptions, inputs: Inputs) -> None:
    """Fit geographic clines to every locus, the hybrid index and traits.

    Give genotypes and --samples with a distance (or latitude and longitude); or one table, of
    locus,site,distance,count,n, in hzar's wide layout, or of individuals with a --trait.
    --parents adds the cline in the hybrid index, which is all that the options from --method to
    --chromosomes affect, but for the sex chromosomes.
    """
    from jhz.clines.geographic.fit import Geoclines, check_models, fit_geoclines

    check_models(own.model, own.hzar_model)
    shared: dict[str, Any] = {"level": options.level, "seed": options.seed}
    of_ancestry = bool(inputs.parents or _changed(options) - shared.keys())

    def fit() -> tuple[Geoclines, list[str]]:
        data = ancestry = None
        if not _is_transect_table(inputs, of_ancestry):
            data, ancestry = options.fit(inputs) if of_ancestry else (inputs.read(), None)
        result = fit_geoclines(data or inputs.files[0], ancestry, **vars(own) | shared)
        return result, [*(read_lines(data) if data else ()), *_lines(result)]

    analyse(Geoclines, out, options, fit, find_paths(inputs, options, own))


def _changed(options: Any) -> set[str]:
    return {f.name for f in fields(options) if getattr(options, f.name) != f.default}


def _is_transect_table(inputs: Inputs, of_ancestry: bool) -> bool:
    from jhz.io.formats import detect

    path = inputs.files[0]
    if inputs.samples or inputs.format or not path.is_file() or detect(path) != "table":
        return False
    if len(inputs.files) > 1 or of_ancestry or _changed(inputs) != {"files"}:
        raise InputError(
            f"{path} is taken as the one table of counts or traits, to which options for "
            "genotypes do not apply; if it holds genotypes, add --samples or --format table."
        )
    return True


def _lines(result: "Geoclines") -> Iterator[str]:
    summary, counts = result.summary, result.summary["counts"]
    if result.clines is not None:
        loci = f"{counts['loci']:,} {'locus' if counts['loci'] == 1 else 'loci'}"
        clinal = counts["loci"] - counts["flat"]
        yield f"{loci} at {counts['sites']:,} sites: {clinal:,} clinal, {counts['flat']:,} flat."
        if 0 < clinal <= 10:
            for _, row in result.clines[~result.clines["flat"]].iterrows():
                yield f"{row['locus']}: {center_and_width(row)}."
    if "center_sd" in summary:
        yield f"The typical locus: {center_and_width(summary)}."
    if "slope_mean" in summary:
        mean, sd = (with_interval(summary, f"slope_{name}") for name in ("mean", "sd"))
        yield f"Slopes: mean {mean}, SD {sd}."
    for name, shared in (("coincidence", "centre"), ("concordance", "width")):
        if test := summary.get(name):
            p = "< 1e-6" if test["p_value"] < 1e-6 else f"= {test['p_value']:.2g}"
            yield f"One {shared} for {test['loci']} loci ({name}): p {p}."
    for _, row in result.traits.iterrows() if result.traits is not None else ():
        yield f"{row['trait']}: {'flat' if row['flat'] else center_and_width(row)}."
