"""The sample table, and how it is matched to the samples that have genotypes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from jhz.errors import InputError, listing, nearest
from jhz.io.source import Source
from jhz.io.tables import POPULATION, SAMPLE, Table, TableSource, read_table, respelled

type Samples = TableSource | Mapping[str, str] | pd.Series | list[str] | np.ndarray
SEX = ("sex", "gender", "sexo", "sexe", "sex_id", "genetic_sex")
UNASSIGNED = "unassigned"
"""The population of a sample for which none is given."""


@dataclass
class Match:
    """The samples to read: their rows of `Data.samples`, and their indexes in the source."""

    table: pd.DataFrame
    indexes: np.ndarray
    notes: list[str] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)


def read_samples(
    samples: Samples,
    names: Sequence[str],
    sample_column: str | None = None,
    population_column: str | None = None,
) -> Table:
    """The user's table. Its sample column is the one that holds `names`, whatever its header."""
    if isinstance(samples, Mapping | pd.Series):
        samples = pd.DataFrame(list(samples.items()), columns=["sample", "population"])
    elif isinstance(samples, list | tuple | np.ndarray):
        samples = pd.DataFrame({"population": samples})
    elif isinstance(samples, pd.DataFrame) and samples.index.name is None:
        samples = samples.rename_axis("name") if samples.index.isin(names).any() else samples
    wanted = {
        "sample": [sample_column] if sample_column else SAMPLE,
        "population": [population_column] if population_column else POPULATION,
        "sex": SEX,
    }
    table = read_table(samples, None, wanted, headerless=("column1", "column2"), values=set(names))
    cells, headless = table.cells, table.headerless
    chosen = {column: column for column in wanted if column in table.headers}
    for column, header in (("sample", sample_column), ("population", population_column)):
        if header and column not in chosen:
            chosen[column] = table.column(
                f"column{header}" if headless and header.isdigit() else header
            )
    if not sample_column:
        matches = cells.apply(lambda column: column[column.isin(names)].nunique())
        if matches.max() > 2 * matches.get("sample", 0):
            chosen = {k: v for k, v in chosen.items() if v != matches.idxmax()}
            chosen["sample"] = matches.idxmax()
    for column in ("sample", "population") if headless else ():
        if free := [name for name in cells if name not in chosen.values()]:
            chosen.setdefault(column, free[0])
    headers = {column: table.headers.get(name, name) for column, name in chosen.items()}
    renamed = {name: f"{name}_column" for name in wanted if name in cells}
    renamed |= {name: own for name, own in table.headers.items() if own not in wanted}
    cells = cells.rename(columns=renamed | {name: column for column, name in chosen.items()})
    return Table(cells, table.name, headers, table.short)


def match_samples(source: Source, table: Table | None, in_order: bool) -> Match:
    """Match by name, or row by row if asked to or if the source has no names."""
    own = pd.DataFrame({"sample": source.samples, **source.columns}, dtype=str)
    if table is None:
        return _finished(Match(own, np.arange(len(own))))
    by_name = source.named or (
        "sample" in table.cells and table.cells["sample"].isin(source.samples).all()
    )
    in_order = in_order or not by_name
    if not in_order and "sample" not in table.cells:
        raise _no_column(table, "sample")
    if "population" not in table.cells and "population" not in own:
        others = table.cells.columns.difference(["sample", "sex"])
        if len(others) != 1:
            raise _no_column(table, "population")
        headers = table.headers | {"population": others[0]}
        table = replace(
            table, cells=table.cells.rename(columns={others[0]: "population"}), headers=headers
        )
    match = _by_order(source, table) if in_order else _by_name(source, table)
    if "population" in table.cells:
        cut = match.table.index.isin(table.short) & (match.table["population"] == "")
        if cut.any():
            raise table.error(cut.idxmax(), "the row ends before its population; add one.")
        absent = set(table.cells["population"]) - set(match.table["population"])
        match.report["empty_populations"] = sorted(absent)
    for column in own.columns.difference(match.table.columns, sort=False):
        match.table[column] = own[column].to_numpy()[match.indexes]
    match.report["columns"] = table.headers
    return _finished(match)


def _no_column(table: Table, column: str) -> InputError:
    return InputError(
        f"{table.name} has no {column} column; it has {table.listed_headers()}. "
        f"Add one, or name it with --{column}-column."
    )


def _by_order(source: Source, table: Table) -> Match:
    cells, n_samples = table.cells.copy(), len(source.samples)
    sizes = Counter(source.columns.get("population", ()))
    if len(sizes) > 1 and list(sizes.values()).count(len(cells)) == 1 and not source.named:
        return _one_population(source, table)
    if len(cells) != n_samples:
        raise InputError(
            f"{table.name} has {len(cells):,} samples and {source.name} has {n_samples:,}; to be "
            "matched in order, the table needs one row for each."
        )
    notes = [f"The rows of {table.name} were matched to the samples in order, not by name."]
    if "sample" in cells and not (cells["sample"].is_unique and (cells["sample"] != "").all()):
        notes.append("Its first names repeat or are blank, so they are kept as `label`.")
        cells["label"] = cells.pop("sample")
    if "sample" not in cells:
        cells["sample"] = source.samples
    return Match(cells, np.arange(n_samples), notes)


def _one_population(source: Source, table: Table) -> Match:
    """Where each file is a population, the table may describe one of them, such as the hybrids."""
    cells = pd.DataFrame({"sample": source.samples, **source.columns}, dtype=str)
    members = cells.groupby("population")["sample"].transform("size") == len(table.cells)
    notes = [
        f"The rows of {table.name} were matched in order to the samples of "
        f"{cells['population'][members.idxmax()]}."
    ]
    for column, values in table.cells.items():
        cells.loc[members, column] = values.to_numpy()
    if not cells["sample"].is_unique:
        table.check_unique("sample")
    return Match(cells.fillna("").set_axis(-1 - cells.index), np.arange(len(cells)), notes)


def _by_name(source: Source, table: Table) -> Match:
    cells = table.cells[table.cells["sample"] != ""]
    rows = dict(zip(cells["sample"], cells.index, strict=True))
    indexes = [index for index, name in enumerate(source.samples) if name in rows]
    unlisted = [name for name in source.samples if name not in rows]
    absent = cells["sample"][~cells["sample"].isin(source.samples)].tolist()
    if not indexes:
        placeholders = all(re.fullmatch(r"(?i)ind_?\d+", name) for name in source.samples)
        cure = "make the names agree, or name the column with --sample-column"
        if placeholders and len(table.cells) == len(source.samples):
            cure = "if the rows are in the order of the genotypes, add --samples-in-order"
        raise InputError(
            f"No sample of {table.name} ({_with_nearest(absent, unlisted, 3)}) is in "
            f"{source.name} ({listing(unlisted, 3)}); {cure}."
        )
    Table(cells, table.name, table.headers).check_unique("sample")
    match = Match(cells.loc[[rows[source.samples[index]] for index in indexes]], np.array(indexes))
    match.report = {"not_in_table": unlisted, "not_in_genotypes": absent}
    for names, others, here, there in (
        (unlisted, absent, source.name, table.name),
        (absent, unlisted, table.name, source.name),
    ):
        if names:
            match.notes.append(
                f"Left out {len(names):,} sample{'s' * (len(names) > 1)} in {here} but not in "
                f"{there}: {_with_nearest(names, others)}."
            )
    return match


def _with_nearest(names: Sequence[str], others: Sequence[str], most: int = 30) -> str:
    unpadded = {other.lstrip("0"): other for other in others}  # Spreadsheets drop leading zeros.
    shown = []
    for name in names[:most]:
        match = unpadded.get(name.lstrip("0")) or nearest(name, others[:2000])
        shown.append(f"{name} (nearest: {match})" if match else name)
    return listing([*shown, *names[most:]], most)


def _finished(match: Match) -> Match:
    table = match.table.reset_index(drop=True)
    if "population" not in table:
        table["population"] = UNASSIGNED
    if (blank := table["population"] == "").any():
        table.loc[blank, "population"] = UNASSIGNED
        names = listing(table["sample"][blank])
        match.notes.append(f"No population is given for {names}, so they count as {UNASSIGNED!r}.")
    given, table["population"] = table["population"], respelled(table["population"])
    pairs = zip(given, table["population"], strict=True)
    if changes := {f"{old} as {new}": None for old, new in pairs if old != new}:
        match.notes.append(f"Populations were spelled in several ways; read {listing(changes)}.")
    first = ["sample", "population"]
    match.table = table[[*first, *table.columns.difference(first, sort=False)]].astype(str)
    match.report.setdefault("empty_populations", [])
    return match
