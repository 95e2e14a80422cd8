"""`jhz admixture`."""

from dataclasses import dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from jhz.cli.ancestry import AncestryOptions
from jhz.cli.common import Level, Out, Seed, analyse, find_paths, gathering
from jhz.cli.inputs import Inputs, read_lines
from jhz.errors import InputError
from jhz.wording import interval

if TYPE_CHECKING:
    from jhz.admixture import Admixture

_CHOOSING = ("min_afd", "frequencies", "plug_in", "error_rate", "z_chrom", "x_chrom")
MarkerOptions: Any = make_dataclass(
    "MarkerOptions",
    [(f.name, f.type, f.default) for f in fields(AncestryOptions) if f.name in _CHOOSING],
)
"""Those of `jhz run`'s options that choose and weigh markers."""


@dataclass(frozen=True)
class AdmixtureOptions:
    """The keyword arguments of `jhz.fit_admixture` that any input takes."""

    history: Annotated[str, Option(help="constant, pulse or two-stage.")] = "constant"
    generations: Annotated[
        int | None, Option(help="Since the pulse or the change of stage, if known.")
    ] = None
    method: Annotated[str, Option(help="fast (importance sampling), nuts or two-step.")] = "fast"
    likelihood: Annotated[
        str, Option(help="multinomial, or dirichlet-multinomial to allow for drift.")
    ] = "multinomial"
    recombination: Annotated[bool, Option(help="Whether the counted loci recombine.")] = True
    level: Level = 0.95
    seed: Seed = 0


@gathering
def command(
    *,
    out: Out,
    loci: Annotated[
        int | None,
        Option(metavar="L", help="The file is a sample,count table of A alleles out of 2L."),
    ] = None,
    settings: AdmixtureOptions,
    compare: Annotated[bool, Option(help="Fit the other histories too.")] = True,
    population: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Fit this population, not all but the parents; may repeat."),
    ] = None,
    unmapped: Annotated[bool, Option("--unmapped", help="Ignore chromosome names.")] = False,
    inputs: Inputs,
    choice: MarkerOptions,
) -> None:
    """Estimate how much two sources keep contributing to an admixed population.

    Give a table of counts with --loci, or genotypes with --samples and --parents A B.
    """
    for_genotypes = inputs != Inputs(inputs.files) or choice != MarkerOptions()
    if loci is None and not for_genotypes:
        raise InputError("Give --loci for a table of counts, or --parents for genotypes.")
    if loci is not None and (for_genotypes or population or unmapped or inputs.files[1:]):
        raise InputError("--loci takes one table of counts, and none of the options for genotypes.")

    from jhz.admixture.fit import Admixture, check_settings, fit_admixture

    options: dict[str, Any] = vars(settings) | {"compare": compare}

    def fit() -> tuple[Admixture, list[str]]:
        check_settings(loci is None, **vars(settings))
        if loci is not None:
            result = fit_admixture(inputs.files[0], n_loci=loci, **options)
            return result, _lines(result, None)
        from jhz.ancestry import Choice, find_markers

        data = inputs.read()
        markers = find_markers(data, Choice(inputs.parents, **vars(choice)))
        result = fit_admixture(
            data, markers, populations=population or (), unmapped=unmapped, **options
        )
        known = {"frequencies": choice.frequencies and str(choice.frequencies)}
        result.summary["settings"] |= {"parents": inputs.parents} | vars(choice) | known
        return result, read_lines(data, markers.dropped) + _lines(result, inputs.parents)

    analyse(Admixture, out, settings, fit, find_paths(inputs, choice))


def _lines(result: "Admixture", parents: tuple[str, str] | None) -> list[str]:
    counts, settings = result.summary["counts"], result.summary["settings"]
    used = f"Fitted {counts['individuals']:,} individuals at {counts['loci']:,} loci"
    if "panels" in counts:
        used += f", taken {counts['loci_per_panel']} unlinked loci at a time"
    a, b = parents or ("source A", "source B")
    meanings = {"a": f"parents from {a}", "b": f"parents from {b}", "h": "parents born here"}
    lines = [
        f"{used}.",
        f"History: {settings['history']}, with {100 * settings['level']:g}% intervals.",
    ]
    for name, value, lo, hi in result.parameters.itertuples(index=False):
        meaning = f"  {meanings[name]}" if name in meanings else ""
        lines.append(f"  {name} = {interval(value, lo, hi)}{meaning}")
    if len(result.histories) > 1:
        shares = (f"{row.history} {row.probability:.2f}" for row in result.histories.itertuples())
        lines.append(f"Probability of each history: {', '.join(shares)}.")
    return lines
