"""`jhz coalhmm`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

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
from jhz.errors import InputError
from jhz.wording import interval

if TYPE_CHECKING:
    from jhz.coalhmm import CoalHMM


@dataclass(frozen=True)
class CoalHMMOptions:
    """The keyword arguments of `jhz.fit_coalhmm`."""

    model: Annotated[
        str, option("A clean split, or gene flow after it.", "i|im|both", show_default=True)
    ] = "both"
    segment: Annotated[
        float, option("Length of the stretches also fitted alone.", "SITES", show_default=True)
    ] = 10_000_000
    mutation_rate: Annotated[
        float | None, Option(help="Per site and generation; gives effective sizes.")
    ] = None
    generation_time: Annotated[float | None, Option(help="In years; gives times in years.")] = None
    rate_classes: Annotated[
        int, Option(help="Mutation rates along the sequence; 1 is constant.")
    ] = 2
    ancestral_size: Annotated[
        bool, Option("--ancestral-size", help="Give the ancestor a size of its own.")
    ] = False
    asymmetric: Annotated[bool, Option("--asymmetric", help="Fit unequal migration rates.")] = False
    intervals: Annotated[
        str, option("Time intervals in the gene flow and the ancestor.", "N,N", show_default=True)
    ] = "10,10"
    keep_adjacent: Annotated[
        bool, Option("--keep-adjacent", help="Count the site after each difference too.")
    ] = False
    correct: Annotated[bool, Option(help="Remove the HMM's bias by simulation.")] = True
    replicates: Annotated[
        int, Option(help="Most simulations in the test for gene flow; 0 uses AIC.")
    ] = 19
    method: Annotated[
        str, option("How intervals are found.", "sandwich|nuts", show_default=True)
    ] = "sandwich"
    draws: Annotated[int, Option(help="Draws in each of NUTS's four chains.")] = 250
    decode: Annotated[
        str | None,
        option("Write coalescence times as bedGraph.", "posterior|viterbi", show_default=True),
    ] = None
    window: Annotated[int, Option(help="Sites in each decoded window.")] = 100
    level: Level = 0.95
    seed: Seed = 0


@gathering
def command(
    *,
    files: Annotated[list[Path], Argument(help="Aligned FASTA, MAF or VCF; one, or one a contig.")],
    out: Out,
    pair: Annotated[
        str | None, option("The two genomes, if there are more.", "A,B", show_default=True)
    ] = None,
    mask: Annotated[
        Path | None,
        Option("--mask", "--callable", metavar="BED", help="The callable sites; a VCF needs it."),
    ] = None,
    all_callable: Annotated[
        bool, Option("--all-callable", help="Take every site of a VCF's contigs as callable.")
    ] = False,
    own: CoalHMMOptions,
    scheduler: Scheduler = None,
) -> None:
    """Date a split, and test for gene flow, from one genome of each species."""
    options: dict[str, Any] = vars(own) | {"intervals": _intervals(own.intervals)}

    from jhz.coalhmm import CoalHMM, Settings, fit_coalhmm, read_pair

    Settings(**options)
    names = None if pair is None else [name.strip() for name in pair.split(",")]

    def fit() -> tuple[CoalHMM, Iterator[str]]:
        genomes = read_pair(files, pair=names, mask=mask, all_callable=all_callable, seed=own.seed)
        result = fit_coalhmm(genomes, **options)
        return result, _lines(result)

    analyse(CoalHMM, out, own, fit, find_paths(files, mask), scheduler)


def _intervals(text: str) -> tuple[int, int]:
    try:
        flow, ancestor = map(int, text.split(","))
    except ValueError:
        raise InputError(f"--intervals takes two numbers, such as 10,10, not {text!r}.") from None
    return flow, ancestor


def _lines(result: "CoalHMM") -> Iterator[str]:
    summary, table = result.summary, result.parameters
    counts, chosen, settings = summary["counts"], summary["chosen"], summary["settings"]
    yield (
        f"{' and '.join(summary['pair'])} differ at {counts['differences']:,} of "
        f"{counts['sites']:,} callable sites ({counts['differences'] / counts['sites']:.2%})."
    )
    if len(result.models) > 1:
        verdict = (
            "Gene flow after the split is" + (" " if chosen == "im" else " not ") + "supported"
        )
        test = (
            f"; bootstrap p = {summary['flow_test']['p_value']:.2g}"
            if "flow_test" in summary
            else ""
        )
        change = result.models["aic"].diff().iloc[1]
        yield f"{verdict} (it changes AIC by {change:+.1f}{test})."
    level = f"{settings['level'] * 100:g}%"
    yield f"Model {chosen}, with {level} intervals; plain times are in substitutions per site:"
    rows = table[table["model"] == chosen]
    width = rows["parameter"].str.len().max()
    for row in rows.itertuples():
        yield f"  {row.parameter:<{width}}  {interval(row.estimate, row.lo, row.hi)}"
