"""`jhz ancestry`, and the options and lines that `jhz run` shares with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from jhz.errors import check_choice

if TYPE_CHECKING:
    from jhz.ancestry import Ancestry
    from jhz.data import Data


@dataclass(frozen=True)
class AncestryOptions:
    """The keyword arguments of `jhz.fit_ancestry`."""

    level: Level = 0.95
    seed: Seed = 0
    method: Annotated[str, option("fast, nuts or vi.", "NAME", show_default=True)] = "fast"
    min_afd: Annotated[
        float, option("Least difference in parental frequency to use.", "D", show_default=True)
    ] = 0.1
    hybrid_index: Annotated[Path | None, option("Known indexes: sample,h.", "FILE")] = None
    frequencies: Annotated[
        Path | None, option("Known parental frequencies: id (or chrom,pos),p0,p1.", "FILE")
    ] = None
    plug_in: Annotated[
        bool, option("Take estimated frequencies as known, as bgchm does.", None, "--plug-in")
    ] = False
    error_rate: Annotated[
        float, option("Chance that a genotype's data are unrelated to it.", "E", show_default=True)
    ] = 0.001
    z_chrom: Annotated[
        list[str] | None, option("Females are haploid here; may be repeated.", "CHROM")
    ] = None
    x_chrom: Annotated[
        list[str] | None, option("Males are haploid here; may be repeated.", "CHROM")
    ] = None
    chromosomes: Annotated[
        int | None, option("How many the species has, for hybrid classes.", "N")
    ] = None

    def fit(self, inputs: Inputs, *, final: bool = False) -> tuple["Data", "Ancestry"]:
        """Read the data and fit its ancestry, which is `final` if its loci are to be reported."""
        from jhz.ancestry import fit_ancestry
        from jhz.infer.engines import METHODS
        from jhz.io.files import check_exists

        check_choice("method", self.method, METHODS)
        for path in (self.hybrid_index, self.frequencies):
            if path is not None:
                check_exists(path)
        data = inputs.read()
        return data, fit_ancestry(data, inputs.parents, sample_frequencies=final, **vars(self))


def ancestry_lines(data: "Data", summary: dict[str, Any]) -> list[str]:
    """What was read and dropped, and who the samples are."""
    counts, parents = summary["counts"], summary["settings"]["parents"]
    lines = read_lines(data, counts["dropped"])
    if parents:
        first, second = (f"{n} {p}" for n, p in zip(counts["references"], parents, strict=True))
        lines.append(f"References: {first} (h = 0) and {second} (h = 1).")
    classes = ", ".join(f"{n:,} {name}" for name, n in counts["classes"].items() if n)
    return [
        *lines,
        f"Possible hybrids: {counts['hybrids']:,}" + (f" ({classes})." if classes else "."),
    ]


@gathering
def command(
    out: Out, inputs: Inputs, options: AncestryOptions, scheduler: Scheduler = None
) -> None:
    """Estimate each sample's hybrid index, Q and hybrid class."""
    from jhz.ancestry import Ancestry

    def fit() -> tuple[Ancestry, list[str]]:
        data, ancestry = options.fit(inputs, final=True)
        return ancestry, ancestry_lines(data, ancestry.summary)

    analyse(Ancestry, out, options, fit, find_paths(inputs, options), scheduler)
