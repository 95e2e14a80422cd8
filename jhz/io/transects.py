"""Tables along a transect: allele counts by site, long or wide, and individuals with traits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from jhz.data import Data
from jhz.errors import InputError, listing
from jhz.io.places import Layout, locate
from jhz.io.tables import MISSING, Table, TableSource, key, read_table

MOST_SITES = 2_000
MOST_CELLS = 2 * 10**8
"""Loci × sites."""

_LONG = {
    "locus": ("locus", "marker", "snp", "locus_id", "snp_id", "gene"),
    "count": ("count", "allele_count", "alt_count", "counts", "ac", "k"),
    "frequency": ("frequency", "freq", "allele_frequency", "allele_freq", "af", "p", "pObs"),
    "n": ("n", "nSamples", "n_alleles", "nEff", "sample_size", "total", "an"),
}
_SIZE = re.compile(r"(?i)(.+?)[._ -]+(?:n|n[._ ]?samples|n[._ ]?alleles|n[._ ]?eff)")
_ALLELE = re.compile(r"(.+)[._ -]([^._ -]+)")
_FREQUENCY = re.compile(r"0|0?[.,]\d+|1([.,]0*)?|[\d.,]+[eE]-\d+")
_TOTALS = ("total", "totals", "grand total")
_ONE_SITE = 0.02  # A population that spans less of the transect than this is one site.


@dataclass
class Transect:
    """What was sampled along a line.

    Attributes:
        sites: `site` and `distance`, in order of distance.
        site: each row's or sample's index into `sites`, or −1 if it has no place.
        ends: latitude and longitude of both ends, if coordinates were projected.
        loci: `locus`, and whatever else names it.
        count: float32 `[locus, site]` copies of one allele.
        n: alleles sampled; 0 where there are no data.
        traits: each individual's value, or NaN.
        notes: sentences for the user.
        report: the `source` and `format` that were read.
    """

    sites: pd.DataFrame
    site: np.ndarray
    ends: list[float] | None
    loci: pd.DataFrame = field(default_factory=pd.DataFrame)
    count: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    n: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    traits: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)


def read_transect(source: TableSource, layout: Layout, traits: Sequence[str] = ()) -> Transect:
    """A table of individuals if `traits` are named, and otherwise one of allele counts."""
    table = read_table(source, None, {**layout.columns(), **({} if traits else _LONG)})
    if any(cell.casefold().rstrip(":") in _TOTALS for cell in table.cells.iloc[-1]):
        raise table.error(table.cells.index[-1], "this is a row of totals; remove it.")
    if traits:
        return _individuals(table, layout, traits, "line " + table.cells.index.astype(str))
    has = table.headers.keys()
    long = "n" in has and bool(has & {"count", "frequency"})
    if not long and "locus" in has:
        lack = "count (or frequency)" if "n" in has else "n (alleles sampled)"
        raise InputError(f"{table.name} has no column {lack}; it has {table.listed_headers()}.")
    if not long and "n" not in has and not any(map(_SIZE.fullmatch, table.cells)):
        raise InputError(
            f"{table.name} has no sample sizes; it has {table.listed_headers()}. Give locus, "
            "site, distance, count and n; or --trait for individuals; or --samples for genotypes."
        )
    found = _sites(table, layout)
    (_read_long if long else _read_wide)(table, found)
    return found


def place_samples(data: Data, layout: Layout, traits: Sequence[str]) -> Transect:
    """The sites and traits of the samples."""
    renamed = data.report.get("columns", {}).get("population", "")
    if layout.site_column and key(layout.site_column) == key(renamed):
        layout = replace(layout, site_column="population")
    table = read_table(data.samples, None, layout.columns())
    names = pd.Index(data.samples["sample"])
    table = _Samples(table.cells.set_axis(names), "The sample table", table.headers)
    found = _individuals(table, layout, traits, names)
    _check_size(len(data.loci), len(found.sites))
    found.report = dict(data.report)
    found.notes[:0] = found.report.pop("notes", ())
    return found


class _Samples(Table):
    def error(self, line: object, problem: str) -> InputError:
        return InputError(f"{self.name}, sample {line}: {problem}")


def _check_size(n_loci: int, n_sites: int) -> None:
    if n_sites > MOST_SITES or n_loci * n_sites > MOST_CELLS:
        raise InputError(
            f"{n_loci:,} loci at {n_sites:,} sites is past the limit of {MOST_SITES:,} sites and "
            f"{MOST_CELLS:,} loci × sites; pool nearby sites or thin the loci."
        )


def _group(
    table: Table, names: pd.Series, distance: np.ndarray, ends: list[float] | None
) -> Transect:
    """A site for each pair of name (in any case or spacing) and distance."""
    codes, distinct = pd.factorize(names)
    folded = pd.Series([" ".join(normalize("NFKC", n).casefold().split()) for n in distinct])
    spelling = pd.Series(distinct).groupby(folded).transform("first").to_numpy()
    pairs = pd.DataFrame({"distance": distance, "site": spelling[codes]})
    groups = pairs.groupby(["distance", "site"])
    sites = groups.size().index.to_frame(index=False)[["site", "distance"]]
    if sites["distance"].nunique() < 3:
        raise InputError(
            f"{table.name} has {sites['distance'].nunique()} different distances; "
            "a cline needs at least three."
        )
    _check_size(1, len(sites))
    unnamed = sites["site"] == ""
    sites.loc[unnamed, "site"] = sites["distance"][unnamed].map("{:.10g}".format).astype(str)
    report = {"source": table.name, "format": "table"}
    found = Transect(sites, groups.ngroup().fillna(-1).to_numpy(int), ends, report=report)
    if ends is not None:
        line = "{:.2f}, {:.2f} to {:.2f}, {:.2f}".format(*ends)
        found.notes.append(
            f"Distances are km along the line from {line} (latitude, longitude). It must cross the "
            "zone; --transect gives another."
        )
    return found


def _names(table: Table) -> pd.Series:
    return table.cells.get("site", pd.Series("", table.cells.index))


def _individuals(table: Table, layout: Layout, traits: Sequence[str], labels: pd.Index) -> Transect:
    distance, ends = locate(table, layout)
    names, along = _names(table), pd.Series(distance, table.cells.index)
    by_name = along.groupby(names.mask(names == ""))
    spread = by_name.transform("max") - by_name.transform("min")
    compact = (spread > 0) & (spread < _ONE_SITE * (along.max() - along.min()))
    distance = along.mask(compact & along.notna(), by_name.transform("mean")).to_numpy()
    found = _group(table, names, distance, ends)
    if (lost := found.site < 0).any():
        found.notes.append(f"Left out {lost.sum():,} with no place: {listing(labels[lost])}.")
    for header in traits:
        values = table.numbers(table.column(header), missing=True)
        found.traits[header] = np.where(lost, np.nan, values)
    return found


def _sites(table: Table, layout: Layout) -> Transect:
    """Of a table of counts, in which every row needs a place and every site has just one."""
    distance, ends = locate(table, layout)
    names = _names(table)
    if (lost := np.flatnonzero(np.isnan(distance))).size:
        cure = "give one" if layout.sites is None else f"add {names.iloc[lost[0]]!r} to the sites"
        raise table.error(names.index[lost[0]], f"the site has no distance; {cure}.")
    first = pd.Series(distance, names.index).groupby(names).transform("first")
    if (moved := (first != distance) & (names != "")).any():
        line = moved.idxmax()
        problem = f"site {names[line]!r} lies at {first[line]:g} above; give it one distance."
        raise table.error(line, problem)
    return _group(table, names, distance, ends)


def _fill(
    table: Table, found: Transect, locus: np.ndarray, count: np.ndarray, n: np.ndarray
) -> None:
    """Set the counts, from `[row]` or `[locus, row]` values in which NaN is no data."""
    _check_size(len(found.loci), len(found.sites))
    cells = pd.Series(np.atleast_2d(locus)[0] * len(found.sites) + found.site, table.cells.index)
    if (repeated := cells.duplicated()).any():
        line = repeated.idxmax()
        problem = f"it repeats the locus and site of line {(cells == cells[line]).idxmax()}"
        raise table.error(line, f"{problem}; keep one row, or give the sites different names.")
    known = np.isfinite(count) & np.isfinite(n)
    found.count, found.n = np.zeros((2, len(found.loci), len(found.sites)), np.float32)
    found.count[locus, found.site] = np.where(known, count, 0)
    found.n[locus, found.site] = np.where(known, n, 0)


def _sizes(table: Table, column: str) -> np.ndarray:
    return table.numbers(column, low=0, high=1e9, missing=True)


def _read_long(table: Table, found: Transect) -> None:
    names = table.cells.get("locus", pd.Series("locus", table.cells.index))
    if (blank := names == "").any():
        raise table.error(blank.idxmax(), "the locus has no name; give one on every row.")
    locus, distinct = pd.factorize(names)
    found.loci = pd.DataFrame({"locus": distinct})
    n = _sizes(table, "n")
    if "count" in table.headers:
        count = _sizes(table, "count")
        if (over := np.flatnonzero(count > n)).size:
            problem = f"the count, {count[over[0]]:g}, exceeds n, {n[over[0]]:g}"
            raise table.error(names.index[over[0]], f"{problem}; n counts alleles, two a diploid.")
        if not (count > 1).any() and (count % 1 > 0).any() and (n > 2).any():
            raise InputError(
                f"{table.name}: the counts look like frequencies; call them frequency."
            )
    else:
        count = n * table.numbers("frequency", low=0, high=1, missing=True)
    _fill(table, found, locus, count, n)


def _read_wide(table: Table, found: Transect) -> None:
    """`ada.A` is a frequency with the sample size `ada.nSamples`, or else the table's one `n`."""
    columns = [name for name in table.cells if name not in table.headers]
    sizes = {  # An allele may be called N.
        match[1].casefold(): name
        for name in columns
        if (match := _SIZE.fullmatch(name))
        and not (name[-2:-1] in "._ -" and _holds_frequencies(table.cells[name]))
    }
    taken = set(sizes.values())
    groups: dict[tuple[str, str], list[str]] = {}
    unused = []
    for name in columns:
        match = _ALLELE.fullmatch(name)
        stem = match[1] if match and name.casefold() not in sizes else name
        if name in taken:
            continue
        if name.casefold().endswith("count"):
            unused.append(name)
        elif stem.casefold() in sizes:
            groups.setdefault((stem, sizes[stem.casefold()]), []).append(name)
        elif "n" in table.headers and _holds_frequencies(table.cells[name]):
            groups.setdefault((stem, "n"), []).append(name)
        else:
            unused.append(name)
    if not groups:
        raise InputError(
            f"{table.name} has sample sizes but no frequencies; it has {table.listed_headers()}."
        )

    rows = []
    for (stem, size), names in groups.items():
        n = _sizes(table, size)
        p = np.array([table.numbers(name, low=0, high=1, missing=True) for name in names])
        total = p.sum(0)[n > 0]
        deviation = np.abs(total - 1)
        if len(names) > 1 and (total > 0).any() and np.nanmedian(deviation) < 0.02:
            # They are one locus's alleles. Of more than two, the most variable stands for it.
            best = 0 if len(names) == 2 else int(np.nanvar(p[:, n > 0], axis=1).argmax())
            rows.append((stem, names[best], p[best] * n, n))
        else:
            alone = len(names) == 1 and size != "n"
            rows += [(stem if alone else c, c, row * n, n) for c, row in zip(names, p, strict=True)]
    locus, column, counts, samples = zip(*rows, strict=True)
    found.loci = pd.DataFrame({"locus": locus, "column": column})
    _fill(table, found, np.arange(len(rows))[:, None], np.array(counts), np.array(samples))
    if unused:
        found.notes.append(f"These are not frequencies with a sample size: {listing(unused)}.")


def _holds_frequencies(cells: pd.Series) -> bool:
    """Most cells decide, so that a slip in one is refused and does not hide its column."""
    given = [cell for cell in cells.tolist() if cell.lower() not in MISSING]
    return 2 * sum(bool(_FREQUENCY.fullmatch(cell)) for cell in given) > len(given)
