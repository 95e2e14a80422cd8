"""`jhz check`: what `jhz run` would find, without fitting or writing anything."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jhz import progress
from jhz.cli.ancestry import AncestryOptions
from jhz.cli.cache import cache_compiled_code
from jhz.cli.common import REPORT, find_paths, gathering, option
from jhz.cli.inputs import Inputs, read_lines
from jhz.cli.run import ClineOptions
from jhz.errors import InputError, check_seed, listing

if TYPE_CHECKING:
    import numpy as np

    from jhz.ancestry.markers import Markers
    from jhz.data import Data

# Seconds of the fast path on two cores; see `python -m benchmarks.reading forecast`.
START, COMPILING = 6, 6
PER_MARKER, PER_ANCESTRY_CELL, PER_CLINE_CELL, PER_HIERARCHY_CELL = 65e-6, 0.2e-6, 0.3e-6, 0.6e-6
_MOST_GROUPS = 30

Out = Annotated[Path | None, option("Checked, but not written to.", "FOLDER", "--out", "-o")]
Unused = Annotated[str | None, option("Accepted, but not used.", "ADDRESS")]


@gathering
def command(
    inputs: Inputs,
    options: AncestryOptions,
    of_clines: ClineOptions,
    out: Out = None,
    scheduler: Unused = None,
) -> None:
    """Say what a run would find and how long it would take."""
    from jhz.ancestry import Choice, find_markers
    from jhz.clines import groups
    from jhz.clines.fit import Clines, check_settings
    from jhz.io import read_hybrid_index
    from jhz.results import probabilities

    probabilities(options.level)
    check_seed(options.seed)
    check_settings(options.method, **vars(of_clines))
    if out is not None:
        Clines.check_folder(out, REPORT, inputs=find_paths(inputs, options, of_clines))
    cache_compiled_code()
    settings = {name: value for name, value in vars(options).items() if value is not None}
    choice = Choice(inputs.parents, **{k: v for k, v in settings.items() if k in Choice._fields})

    started = time.perf_counter()
    with progress.shown():
        data = inputs.read()
    try:
        sourced = inputs.parents or options.frequencies or data.kind == "ancestry"
        with progress.shown():
            markers = find_markers(data, choice) if sourced else None
        if markers is not None:
            groups.assign(markers, of_clines.groups)
        known = options.hybrid_index and read_hybrid_index(options.hybrid_index, data)
    except InputError:  # What was found often shows why.
        _say(_found(data, None), data.report["notes"])
        raise
    elapsed = time.perf_counter() - started

    lines = _found(data, markers)
    if known is not None:
        lines.append(f"Known hybrid indexes: {(known >= 0).sum():,} of {len(known):,} samples.")  # type: ignore[operator, arg-type]
    if markers is None:
        lines.append("Name the two sources with --parents to see how informative the markers are.")
    else:
        lines += [*_information(markers), _forecast(markers, elapsed, options, of_clines)]
    _say(lines, [*data.report["notes"], *(markers.notes if markers else ())])


def _say(lines: list[str], notes: list[str]) -> None:
    typer.echo("\n".join([*lines, *(f"Note: {note}" for note in notes)]))


def _missing(data: "Data", rows: "np.ndarray") -> "np.ndarray":
    """The share of these loci that each sample lacks."""
    import numpy as np

    from jhz.data import observed
    from jhz.io.source import slices

    runs = slices(len(rows), len(data.samples))
    called = [observed(data.likelihoods[rows[run]]).sum(axis=0) for run in runs]
    return 1 - np.sum(called, axis=0) / len(rows)


def _found(data: "Data", markers: "Markers | None") -> list[str]:
    import numpy as np

    lines = read_lines(data, markers.dropped if markers else None)
    missing = _missing(data, np.arange(len(data.loci)))
    table = data.samples[["population"]].assign(
        missing=missing, source=markers.cells.source if markers else -1
    )
    by_group = table.groupby("population", sort=False).agg(
        size=("source", "size"), source=("source", "max"), missing=("missing", "mean")
    )
    by_group = by_group.sort_values("source", key=lambda source: source % 3, kind="stable")
    shown = by_group[:_MOST_GROUPS]
    width = max(map(len, ["population", *shown.index]))
    lines += ["", f"{'population':<{width}}  samples  missing"]
    for name, size, source, share in shown.itertuples():
        role = f"source {source} (h = {source})" if source >= 0 else "possible hybrids"
        row = f"{name:<{width}}  {size:>7,}  {share:>7.1%}"
        lines.append(f"{row}  {role}" if markers else row)
    if rest := len(by_group) - len(shown):
        lines.append(f"and {rest:,} more, with {by_group['size'][_MOST_GROUPS:].sum():,} samples")
    lines.append("")
    if column := data.report.get("columns", {}).get("population"):
        lines.append(f"Populations are from the sample table's {column!r}.")
    depth = data.report["mean_depth"]
    lines.append(
        f"Depth: {depth:.1f} reads a genotype with data." if depth else "Depth: not given."
    )
    worst = (f"{data.samples['sample'][i]} ({missing[i]:.0%})" for i in np.argsort(-missing)[:3])
    most = f"; most in {listing(worst)}" if missing.any() else ""
    return [*lines, f"Missing: {missing.mean():.1%} of genotypes{most}."]


def _precision(markers: "Markers") -> float:
    """The standard error of h = ½, by Fisher information, if loci are unlinked and calls right."""
    import numpy as np

    autosomal = ~markers.sex_linked
    p0, p1 = (np.asarray(p, float)[autosomal] for p in markers.moments[:2])
    mean = np.clip((p0 + p1) / 2, 1e-6, 1 - 1e-6)
    called = 1 - np.median(_missing(markers.cells.data, markers.rows))
    information = 2 * called * np.sum((p1 - p0) ** 2 / (mean * (1 - mean)))
    return float(1 / np.sqrt(max(information, 4)))


def _information(markers: "Markers") -> list[str]:
    import numpy as np

    difference = np.abs(markers.moments.p1 - markers.moments.p0)
    half, most = (np.sum(difference > least) for least in (0.5, 0.9))
    return [
        f"Markers: {len(markers):,} are informative. The sources' frequencies differ by a median "
        f"of {np.median(difference):.2f}, by over 0.5 at {half:,} and by over 0.9 at {most:,}.",
        f"Precision: at best, a hybrid index of 0.5 has an SE of {_precision(markers):.2g}.",
    ]


def seconds(n_markers: int, n_samples: int, n_hybrids: int, subset: int) -> float:
    """How long the fast path takes, once the data are read and the code compiled."""
    each_hybrid = PER_CLINE_CELL * n_markers + PER_HIERARCHY_CELL * min(n_markers, subset)
    each_marker = PER_MARKER + PER_ANCESTRY_CELL * n_samples
    return START + each_marker * n_markers + each_hybrid * n_hybrids


def _forecast(
    markers: "Markers", elapsed: float, options: AncestryOptions, of_clines: ClineOptions
) -> str:
    source = markers.cells.source
    if not (n_hybrids := int((source < 0).sum())):
        return "There are no possible hybrids, so jhz ancestry will run and jhz run will not."
    total = elapsed + seconds(len(markers), len(source), n_hybrids, of_clines.subset)
    line = f"Time: about {_spoken(total)}, and {COMPILING} s more to compile the first time."
    uncertain = not options.hybrid_index and _precision(markers) > 0.04
    if options.method != "fast":
        return f"{line} That is for the fast method; {options.method} takes many times longer."
    if of_clines.joint or (of_clines.joint is None and uncertain):
        return f"{line} A joint fit, which so small a panel may get, adds a minute or more."
    return line


def _spoken(total: float) -> str:
    if total < 100:
        return f"{total:.0f} s"
    return f"{total / 60:.0f} minutes" if total < 6000 else f"{total / 3600:.1f} hours"
