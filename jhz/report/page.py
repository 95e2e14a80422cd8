"""Put a result's figures and content into the page."""

import os
import warnings
from base64 import b64encode
from hashlib import sha256
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from jhz.checksums import BLANK_SEAL, seal_content
from jhz.errors import InputError
from jhz.overwrite import write_file
from jhz.plot.canvas import is_one_of
from jhz.plot.catalog import figures
from jhz.report.papers import PAPERS
from jhz.report.parts import Content, series, table, words
from jhz.report.reading import reading, shown
from jhz.results import Result

_ANALYSES = {
    "Ancestry": ("ancestry", "Sites read"),
    "Clines": ("clines", "Sites read"),
    "Geoclines": ("geographic", "Sites along the transect"),
    "Admixture": ("admixture", "Sites read"),
    "CoalHMM": ("coalhmm", "Callable sites"),
    "Codivergence": ("sfs", "Sites"),
}
"""For each class of result, its module here and what its count of sites means."""
_DPI = 170
_PIXELS_AN_INCH = 125


class _Picture(NamedTuple):
    name: str
    caption: str
    data: str
    width: int


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a result's report, as one HTML file that needs no network.

    Args:
        result: of any analysis, fresh or from `jhz.load`.
        path: of the file. A failure keeps the earlier one; one whose checksum shows an edit is
            refused.
    """
    if not isinstance(result, Result):
        raise InputError(f"A report is made from a result, not from {type(result).__name__}.")
    write_file(seal_content(_page(result).encode(errors="replace")), Path(path))


def _page(result: Result) -> str:
    summary = result.summary
    content, sites = _content(result)
    pictures, absent = _pictures(result)
    versions = dict(summary["versions"])
    software = f"Analyses used jhz {versions.pop('jhz')}"
    if "seed" in summary.get("settings", {}):
        software += f" with seed {summary['settings']['seed']}"
    software += f" ({series([f'{name} {number}' for name, number in versions.items()])})."
    template, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(template).render(
        **vars(content),
        notes=summary.get("notes", ()),
        source=shown(summary.get("input", {}).get("source", "")),
        read=reading(summary, sites),
        pictures=pictures,
        absent=absent,
        software=software,
        references=sorted({PAPERS[key] for key in content.papers}),
        settings=[(name, shown(value)) for name, value in summary.get("settings", {}).items()],
        seal=BLANK_SEAL,
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _content(result: Result) -> tuple[Content, str]:
    for kind, (module, sites) in _ANALYSES.items():
        if is_one_of(result, (kind,)):
            return import_module(f"jhz.report.{module}").content(result), sites
    frames = {name: getattr(result, name) for name in result.TABLES}
    tables = [table(words(name), frame) for name, frame in frames.items() if frame is not None]
    return Content(words(result.ANALYSIS), tables=tables), "Sites"


def _pictures(result: Result) -> tuple[list[_Picture], list[tuple[str, str]]]:
    """The main figures, and the reason for each that is absent.

    An SVG in an `img` can neither run a script nor clash with the page's names.
    """
    pictures, absent = [], []
    for name, entry in figures(result).items():
        if not entry.main:
            continue
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser sets the text.
                svg = entry.file(result, "svg", _DPI, **dict(entry.brief))
        except InputError as error:
            absent.append((name, str(error)))
        except Exception as error:  # A figure's fault must not cost the analysis that it shows.
            warnings.warn(f"The figure {name} could not be drawn: {error!r}", stacklevel=4)
            absent.append((name, f"It could not be drawn: {error!r}"))
        else:
            points = float(svg.partition(b' width="')[2].partition(b"pt")[0])
            width = round(points / 72 * _PIXELS_AN_INCH)
            pictures.append(_Picture(name, entry.caption, b64encode(svg).decode(), width))
    return pictures, absent
