"""What every analysis command shares: its options, its start and its end."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jhz import progress
from jhz.cli.cache import cache_compiled_code
from jhz.errors import check_seed

if TYPE_CHECKING:
    from jhz.results import Result

REPORT = "report.html"
Out = Annotated[Path, typer.Option("--out", "-o", metavar="FOLDER", help="Where results go.")]
Level = Annotated[float, typer.Option(help="Probability that each interval holds.")]
Seed = Annotated[int, typer.Option(help="Random seed; one seed gives one answer.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")
]


def option(help: str, metavar: str | None = None, *names: str, show_default: bool = False) -> Any:
    """An option's description, for `Annotated`."""
    return typer.Option(*names, help=help, metavar=metavar, show_default=show_default)


def gathering(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take dataclasses, whose fields become its arguments and options."""
    own = inspect.signature(command, eval_str=True).parameters
    kinds = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}  # type: ignore[arg-type]
    flat = [p for name in own for p in members.get(name, {name: own[name]}).values()]

    @wraps(command)
    def gathered(**values: Any) -> None:
        parts = {name: {field: values.pop(field) for field in members[name]} for name in kinds}
        command(**{name: kind(**parts[name]) for name, kind in kinds.items()}, **values)  # type: ignore[operator]

    gathered.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    gathered.__annotations__ = {p.name: p.annotation for p in flat}
    return gathered


def find_paths(*arguments: Any) -> list[Path]:
    """The values that may name a file, among a command's arguments and their lists and fields."""
    paths = []
    for argument in arguments:
        if isinstance(argument, str | Path):
            paths.append(Path(argument))
        elif isinstance(argument, list):
            paths += find_paths(*argument)
        elif is_dataclass(argument):
            paths += find_paths(*vars(argument).values())
    return paths


def analyse(
    kind: type["Result"],
    out: Path,
    options: Any,
    fit: Callable[[], tuple["Result", Iterable[str]]],
    inputs: Iterable[Path],
    scheduler: str | None = None,
) -> None:
    """Run `fit` as `jhz.resumable`, write its result and report, and print its lines and notes.

    Refused before any work: a bad `level` or `seed` among `options`, and an `out` where the result
    would replace an edited file or one of `inputs`.
    """
    from jhz.infer.workers import connected
    from jhz.results import probabilities
    from jhz.scan import resumable

    probabilities(options.level)
    check_seed(options.seed)
    kind.check_folder(out, REPORT, inputs=inputs)
    cache_compiled_code()
    with connected(scheduler) as client, resumable(out, client) as kept, progress.shown():
        result, lines = fit()
        with progress.task("Writing results"):
            from jhz.report import write_report

            files = result.write(out, {REPORT: write_report})
    if kept.reused:
        typer.echo(f"Went on from an interrupted run, and reused {kept.reused:,} of its pieces.")
    notes = (f"Note: {note}" for note in result.summary.get("notes", ()))
    typer.echo("\n".join([*lines, *notes, f"Results are in {out}: {', '.join(files)}."]))
