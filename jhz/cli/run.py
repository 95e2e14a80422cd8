"""`jhz run`: the main job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from jhz.cli.ancestry import AncestryOptions, ancestry_lines
from jhz.cli.common import Out, Scheduler, analyse, find_paths, gathering, option
from jhz.cli.inputs import Inputs
from jhz.wording import with_interval


@dataclass(frozen=True)
class ClineOptions:
    """The keyword arguments of `jhz.fit_clines` that `jhz.fit_ancestry` lacks."""

    groups: Annotated[
        str | None, option("Give groups of loci their own means and SDs.", "chrom|FILE.bed")
    ] = None
    hierarchical: Annotated[bool, option("Let loci share a prior.", show_default=True)] = True
    sigma_gradient: Annotated[float | None, option("Fix the SD of log10 v.", "SD")] = None
    sigma_center: Annotated[float | None, option("Fix the SD of logit c.", "SD")] = None
    estimate_means: Annotated[
        bool | None,
        option(
            "Estimate the means; by default only for groups.", None, "--estimate-means/--zero-means"
        ),
    ] = None
    hyperprior_sd: Annotated[
        float | None, option("Scale of the priors on the SDs and means; usually 2.", "SD")
    ] = None
    subset: Annotated[
        int, option("Most loci to estimate the SDs from.", "N", show_default=True)
    ] = 4096
    sum_to_zero: Annotated[
        bool, option("Centre log10 v and logit c on 0 exactly.", None, "--sum-to-zero")
    ] = False
    joint: Annotated[
        bool | None, option("Fit indexes with clines; by default only for small panels.")
    ] = None
    fdr: Annotated[
        float, option("False discovery rate of outliers.", "RATE", show_default=True)
    ] = 0.05
    keep_draws: Annotated[
        bool, option("Store each locus's draws on the fast path too.", None, "--keep-draws")
    ] = False
    window: Annotated[
        int,
        option("Length of the windows that loci are summarised in.", "BASES", show_default=True),
    ] = 100_000


@gathering
def command(
    out: Out,
    inputs: Inputs,
    options: AncestryOptions,
    of_clines: ClineOptions,
    scheduler: Scheduler = None,
) -> None:
    """Estimate ancestry and genomic clines. An interrupted run goes on where it stopped."""
    from jhz.clines.fit import Clines, check_settings, fit_clines
    from jhz.io.files import check_exists

    def fit() -> tuple[Clines, list[str]]:
        check_settings(options.method, **vars(of_clines))
        if of_clines.groups not in (None, "chrom"):
            check_exists(Path(str(of_clines.groups)))
        data, ancestry = options.fit(inputs)
        clines = fit_clines(data, ancestry, method=options.method, **vars(of_clines))
        return clines, ancestry_lines(data, clines.summary) + _cline_lines(clines.summary)

    analyse(Clines, out, options, fit, find_paths(inputs, options, of_clines), scheduler)


def _cline_lines(summary: dict[str, Any]) -> list[str]:
    counts, settings = summary["counts"], summary["settings"]
    joint = ", jointly with the hybrid indexes" if settings["joint"] else ""
    lines = [f"Fitted {counts['loci']:,} clines{joint}."]
    found = f"{counts['differs_from_average']:,} loci differ from the genome average"
    if not settings["hierarchical"]:
        return [*lines, f"{found}."]
    for name, scale in (("center", "logit c"), ("gradient", "log10 v")):
        lines[0] += f" SD of {scale}: {with_interval(summary, f'sigma_{name}')}."
    n = counts["outliers"]
    outliers = "1 is an outlier" if n == 1 else f"{n:,} are outliers"
    rate = f"at a false discovery rate of {settings['fdr']:g}"
    return [*lines, f"{found}; {outliers} {rate}."]
