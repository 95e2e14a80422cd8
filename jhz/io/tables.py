"""The one reader of tables that people type: any usual separator or Excel, and every cell text."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from jhz.errors import InputError, listing, nearest
from jhz.io.files import at
from jhz.io.rows import (
    HEAD,
    NARROW,
    Columns,
    Row,
    count_named,
    first_full_row,
    frame_rows,
    is_comment,
    key,
    read_rows,
    unguarded,
    usual_width,
)

type TableSource = str | os.PathLike[str] | pd.DataFrame

SAMPLE = (
    *("sample", "sample_id", "sample_name", "individual", "individual_id", "ind", "ind_id"),
    *("indv", "indiv", "indlabel", "iid", "id", "samples", "specimen", "name"),
)
POPULATION = (
    *("population", "pop", "pop_id", "population_id", "pop_name", "population_name"),
    *("populations", "pops", "group", "species", "taxon", "site", "locality", "location"),
)
CHROM = ("chrom", "chr", "chromosome", "scaffold", "contig")
POS = ("pos", "position", "bp")
LOCUS = ("id", "locus", "marker", "snp", "locus_id", "snp_id", "rsid")
MISSING = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"})
"""What stands for no value, in lower case."""


@dataclass(frozen=True)
class Table:
    """A table of text.

    Attributes:
        cells: stripped text, "" where empty, indexed by line in the file. Columns that were
            asked for bear the names they were asked under; the rest keep their own.
        name: what messages call the table.
        headers: the file's own header of each column that was asked for and found.
        short: the lines that ended before their last column.
        headerless: whether the file had no header.
    """

    cells: pd.DataFrame
    name: str
    headers: dict[str, str]
    short: Sequence[int] = ()
    headerless: bool = False

    def error(self, line: int, problem: str) -> InputError:
        """A refusal that names the file and a line (a value of `cells.index`)."""
        return at(self.name, line, problem)

    def listed_headers(self) -> str:
        """The file's own headers, for a message."""
        return listing((self.headers.get(name, name)[:40] for name in self.cells), 20)

    def column(self, header: str) -> str:
        """The column of `cells` that a user means by `header`, whatever its case."""
        own = {self.headers.get(name, name): name for name in self.cells}
        if (index := _find(list(own), [header], self.name)) is None:
            raise _no_column(self.name, [header], list(own))
        return list(own.values())[index]

    def check_unique(self, column: str) -> None:
        """Refuse a value that stands twice in a column."""
        cells = self.cells[column]
        if (repeats := cells[cells.duplicated()]).size:
            value, first = repeats.iloc[0], (cells == repeats.iloc[0]).idxmax()
            problem = f"{column} {value!r} is a duplicate of line {first}; keep one row for it."
            raise self.error(repeats.index[0], problem)

    def numbers(
        self,
        column: str,
        *,
        low: float = -np.inf,
        high: float = np.inf,
        whole: bool = False,
        missing: bool = False,
    ) -> np.ndarray:
        """A column as finite float64, with decimal points or commas.

        A cell that is empty or NA is NaN if `missing`, and is otherwise refused by its line, as is
        any other that is not a number from `low` to `high`, or not `whole` when it should be.
        """
        cells = self.cells[column]

        def refuse(bad: np.ndarray | pd.Series, problem: str) -> None:
            if (lines := np.flatnonzero(bad)).size:
                header, cell = self.headers.get(column, column), cells.iloc[lines[0]]
                raise self.error(cells.index[lines[0]], f"{header} is {cell!r}, {problem}.")

        values = _floats(cells)
        unclear = "which may hold thousands or decimals; write all as in 1234.5"
        if (odd := np.isnan(values)).any():
            text = cells[odd].str.translate(NARROW)
            grouped = text.str.fullmatch("[-+]?[1-9]\\d{0,2}([, \xa0\u202f']\\d{3})+")
            if whole:
                text = text.mask(grouped, text.str.replace(r"[^-\d]", "", regex=True))
            elif not (text.str.fullmatch(r"[-+]?\d*,\d+([eE].*)?") & ~grouped).any():
                refuse(grouped.reindex(cells.index, fill_value=False), unclear)
            else:  # Among decimal commas, a point may part thousands.
                refuse(cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}"), unclear)
            values[odd] = _floats(text.str.replace(",", "."))
            absent = cells.str.lower().isin(MISSING).to_numpy() if missing else False
            refuse(np.isnan(values) & np.logical_not(absent), "not a number")
        refuse(np.isinf(values), "not a finite number")
        bounds = f"from {low:g} to {high:g}" if np.isfinite(high) else f"at least {low:g}"
        refuse((values < low) | (values > high), f"but must be {bounds}")
        if whole:
            unclear = "which may hold thousands or decimals; write it in digits alone"
            refuse(cells.str.endswith(".000") & (values > 0) & (values < 1000), unclear)
            refuse((values % 1 > 0) | (abs(values) > 2**53), "not a whole number")
        return values


def _floats(cells: pd.Series) -> np.ndarray:
    return pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)


def read_table(
    source: TableSource,
    required: Columns | None = None,
    optional: Columns | None = None,
    *,
    headerless: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    values: Collection[str] = (),
    others: bool = True,
) -> Table:
    """Read a table as people save it.

    Args:
        source: a text file (gzipped or not), an Excel or OpenDocument workbook, or a data frame.
        required: columns that must be there. Headers match whatever their case and punctuation.
        optional: columns that are renamed in the same way if they are there.
        headerless: the first columns of a file with no header. If empty, a header is needed.
        options: for a required column, the command-line option that names it, for the message.
        values: cells that are known to be data, so that a row with one is not the header.
        others: keep the columns that were not asked for.
    """
    required = required or {}
    wanted = {**required, **(optional or {})}
    start: int | None = 0
    if isinstance(source, pd.DataFrame):
        if not others and count_named(list(map(str, source)), required) == len(required):
            source = source.loc[:, [count_named([str(name)], wanted) > 0 for name in source]]
        name, rows, separator = "The data frame", iter(frame_rows(source)), "\t"
        head = list(islice(rows, HEAD))
    else:
        name, (rows, separator) = str(source), read_rows(Path(source), wanted)
        head = list(islice(rows, HEAD))
        start = _header_row(head, required, wanted)
        if start is not None and head[start][1][0] in values:
            start = None
    first, bare = first_full_row(head), start is None and bool(headerless)
    if bare:
        head = head[next((i for i in range(first) if head[i][1][0] in values), first) :]
        width = usual_width(head)
        header = [*headerless[:width], *(f"column{n + 1}" for n in range(len(headerless), width))]
        found = {column: index for index, column in enumerate(headerless[:width])}
    else:
        (_, header), *head = head[first if start is None else start :]
        if separator in " \t" and _has_row_names(header, head):
            header = ["", *header]
        found = _find_columns(header, wanted, name)
    for column, aliases in required.items():
        if column not in found:
            raise _no_column(name, aliases, header, (options or {}).get(column))

    def is_data(cells: list[str]) -> bool:
        return cells != header and (cells[0] in values or not is_comment(cells, len(header)))

    needed = max((found[column] + 1 for column in required), default=0)
    kept = {
        n: column
        for n, column in enumerate(_column_names(header, found))
        if others or column in found
    }
    body = (row for row in chain(head, rows) if is_data(row[1]))
    cells, short = _rectangle(name, body, len(header), None if separator == " " else needed, kept)
    blank = [column for index, column in kept.items() if not header[index]]
    cells = cells.drop(columns=[column for column in blank if (cells[column] == "").all()])
    return Table(cells, name, {column: header[n] for column, n in found.items()}, short, bare)


def respelled(names: pd.Series) -> pd.Series:
    """Give names that differ only in case or a full stop, as West and west, the commonest spelling.

    Codes of one or two letters, as A and a, are left apart.
    """
    counts, best = Counter(names.tolist()), dict[str, str]()
    spelling = {}
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.isupper(), name)):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        spelling[name] = best.setdefault(plain, name) if len(plain) > 2 else name
    return names.map(spelling)


def _header_row(rows: Sequence[Row], required: Columns, wanted: Columns) -> int | None:
    first = first_full_row(rows)
    if required:
        named = [
            i for i, (_, cells) in enumerate(rows) if count_named(cells, required) == len(required)
        ]
        if named:  # A title may use the same words, but seldom has the table's width.
            return next((i for i in named if first <= i <= first + 2), named[0])
    counts = [count_named(cells, wanted) for _, cells in rows[: first + 2]]
    best = max(range(len(counts)), key=lambda index: (counts[index], index == first))
    return best if counts[best] > (best != first) else None


def _has_row_names(header: Sequence[str], rows: Sequence[Row]) -> bool:
    """R's write.table gives the row names no header."""
    longer = all(len(cells) == len(header) + 1 and cells[-1] for _, cells in rows)
    return longer and 1 < len({cells[0] for _, cells in rows if cells[0].isdigit()}) == len(rows)


def _find_columns(header: Sequence[str], wanted: Columns, name: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for column, aliases in wanted.items():
        free = ["" if index in found.values() else cell for index, cell in enumerate(header)]
        if (index := _find(free, aliases, name)) is not None:
            found[column] = index
    return found


def _find(header: Sequence[str], aliases: Sequence[str], name: str) -> int | None:
    keys = [key(cell) for cell in header]
    for alias in aliases:
        exact = [index for index, cell in enumerate(header) if cell == alias]
        matches = exact or [index for index, cell in enumerate(keys) if cell == key(alias) != ""]
        if len(matches) > 1:
            raise InputError(f"{name} has two columns called {alias!r}; rename one of them.")
        if matches:
            return matches[0]
    return None


def _no_column(
    name: str, aliases: Sequence[str], header: Sequence[str], option: str | None = None
) -> InputError:
    match = nearest(aliases[0], header)
    hint = f" Did you mean {match!r}?" if match else ""
    cure = f" Name the right one with {option}." if option else ""
    shown = listing((cell[:40] for cell in header if cell), 20)
    return InputError(f"{name} has no column {aliases[0]!r}; it has {shown}.{hint}{cure}")


def _rectangle(
    name: str, rows: Iterable[Row], width: int, needed: int | None, kept: dict[int, str]
) -> tuple[pd.DataFrame, list[int]]:
    """The `kept` columns, and the lines that end early. Without `needed`, none may."""
    lines, short, values = [], [], []
    for line, cells in rows:
        if len(cells) < (width if needed is None else needed) or any(cells[width:]):
            cure = "put quotes round a value that holds the separator, and fill every column"
            if needed is None:
                cure = "use commas or tabs between columns if values hold spaces or are empty"
            count = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
            raise at(name, line, f"{count} where {width} are expected; {cure}.")
        if len(cells) < width:
            short.append(line)
            cells += [""] * (width - len(cells))
        lines.append(line)
        values += [cells[index] for index in kept]
    if not lines:
        raise InputError(f"{name} has a header but no rows.")
    grid = np.array(list(map(unguarded, values)), object).reshape(len(lines), len(kept))
    return pd.DataFrame(grid, lines, list(kept.values()), dtype=str), short


def _column_names(header: Sequence[str], found: Mapping[str, int]) -> list[str]:
    names = {index: column for column, index in found.items()}
    taken = set(found)
    for index, cell in enumerate(header):
        if index not in names:
            name = unguarded(cell) or f"column{index + 1}"
            names[index] = f"{name}_{index + 1}" if name in taken else name
            taken.add(names[index])
    return [names[index] for index in range(len(header))]
